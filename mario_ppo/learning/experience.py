"""What the update learns from."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from mario_ppo.learning.policy import Observations


@dataclass
class Rollout:
    """Every tensor is steps x consoles, on the learner's device."""

    observations: Observations
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    rewards: Tensor
    ended: Tensor
    """Whether the episode ended with this step, for whatever reason."""

    next_values: Tensor
    """The value of where the step led: 0 after a true ending, that of the last observation after a cut."""


class Batch(NamedTuple):
    """Steps in any order, with their targets."""

    observations: Observations
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor

    def take(self, rows: Tensor) -> "Batch":
        observations = {name: tensor.index_select(0, rows) for name, tensor in self.observations.items()}
        return Batch(observations, *(tensor.index_select(0, rows) for tensor in self[1:]))
