"""A running mean of the weights. Late in a run it plays better than the latest, as it has less of their noise."""

from mario_ppo.base.batch import Arrays


class WeightAverage:
    """The mean over about the last `share` of the updates. It is not stored, so it starts afresh on resuming."""

    def __init__(self, weights: Arrays, share: float) -> None:
        self.weights, self._share, self._count = weights, share, 0

    def add(self, update: int, weights: Arrays) -> None:
        self._count += 1
        span = min(self._count, self._share * update)
        self.weights = {
            name: self.weights[name] + (new - self.weights[name]) / span if span > 1 and new.dtype.kind == "f" else new
            for name, new in weights.items()
        }
