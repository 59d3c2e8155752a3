"""A3C's one model, in memory that every actor-learner reads and writes without a lock."""

import copy

import torch
from torch import Tensor

from mario_ppo.base.batch import Arrays
from mario_ppo.learning.networks.policy import Policy, as_arrays
from mario_ppo.learning.optimizing.optimizer import Flat, FlatOptimizer
from mario_ppo.learning.optimizing.update_rules import blank_state
from mario_ppo.learning.settings import PPOSettings
from mario_ppo.workers.shared import SharedArray


def _shared(tensor: Tensor) -> SharedArray:
    array = SharedArray(tuple(tensor.shape), "float32")
    array.view()[...] = tensor.cpu().numpy()
    return array


def _tensor(array: SharedArray) -> Tensor:
    return torch.from_numpy(array.view())


class SharedModel:
    """Hand it to a process as that starts. It begins with the weights of `policy`."""

    def __init__(self, policy: Policy, settings: PPOSettings, optimizers: int) -> None:
        """With 1 for `optimizers`, all actor-learners share the optimiser's statistics. Otherwise each has its own."""
        policy = copy.deepcopy(policy).cpu()
        weights = Flat.of_weights(policy).vector
        self.weights, self.normalizers = _shared(weights), _shared(Flat(policy.normalizers.buffers()).vector)
        self._settings, blank = settings, blank_state(settings.optimizer, weights)
        # Even a process's own statistics lie here, so that they can be saved and outlive it.
        self._statistics = [{name: _shared(tensor) for name, tensor in blank.items()} for _ in range(optimizers)]

    def optimizer(self, learner: int) -> FlatOptimizer:
        """What that actor-learner changes the shared weights with."""
        ours = self._settings
        optimizer = FlatOptimizer(_tensor(self.weights), ours.optimizer, ours.adam_epsilon, **ours.for_actor)
        statistics = self._statistics[learner % len(self._statistics)]
        optimizer.state = {name: _tensor(array) for name, array in statistics.items()}
        return optimizer

    def statistics(self) -> dict[str, Arrays]:
        return {str(number): as_arrays(self.optimizer(number).state) for number in range(len(self._statistics))}

    def load_statistics(self, stored: dict[str, Arrays]) -> None:
        for number, arrays in stored.items():
            for name, array in arrays.items():
                self._statistics[int(number)][name].view()[...] = array


class LocalCopy:
    """Ties one process's own network, on any device, to the shared model."""

    def __init__(self, policy: Policy, shared: SharedModel) -> None:
        self.weights, self._normalizers = Flat.of_weights(policy), Flat(policy.normalizers.buffers())
        self._shared_weights, self._shared_normalizers = _tensor(shared.weights), _tensor(shared.normalizers)
        self.synchronize()

    def synchronize(self) -> None:
        self.weights.vector.copy_(self._shared_weights)
        self._normalizers.vector.copy_(self._shared_normalizers)

    def publish_normalizers(self) -> None:
        self._shared_normalizers.copy_(self._normalizers.vector)
