"""A running mean of the weights. Late in a run it plays better than the latest, as it has less of their noise."""

from dataclasses import dataclass

from mario_ppo.base.batch import Arrays
from mario_ppo.runs.checkpoint import Checkpoint

AVERAGE = "average"
"""Its key in a checkpoint's `training`."""


@dataclass
class WeightAverage:
    weights: Arrays
    count: int = 0
    """How many updates have been added."""

    @classmethod
    def stored_in(cls, checkpoint: Checkpoint) -> "WeightAverage":
        """If there is none, it starts from the checkpoint's weights."""
        return cls(**(checkpoint.training or {}).get(AVERAGE, {"weights": checkpoint.weights}))

    def add(self, weights: Arrays, longest: float) -> None:
        """Makes it the mean of about the last `longest` updates."""
        self.count += 1
        span = min(self.count, longest)
        self.weights = {
            name: self.weights[name] + (new - self.weights[name]) / span if span > 1 and new.dtype.kind == "f" else new
            for name, new in weights.items()
        }
