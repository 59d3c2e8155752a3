"""A pull towards the actions of a demonstration."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mario_ppo import randomness
from mario_ppo.batch import Array, Arrays
from mario_ppo.learning.policy import Policy

_STEPS_AT_ONCE = 32


@dataclass(frozen=True)
class Imitation:
    observations: Arrays
    actions: Array
    weight: float
    rows: Array
    """Those to draw from. One that is listed twice is drawn twice as often."""

    def loss(self, policy: Policy, *stream: int | str) -> Tensor:
        """On some random steps. A recurrent policy gets them in a row, after a blank memory."""
        rows = self.rows[randomness.permutation(len(self.rows), *stream)[:_STEPS_AT_ONCE]]
        if (memory := policy.blank_memory(1)) is not None:
            rows = (rows[0] + np.arange(len(rows))) % len(self.actions)

        def taken(array: Array) -> Tensor:
            return torch.from_numpy(array[rows]).to(policy.device)

        output = policy.forward({name: taken(array) for name, array in self.observations.items()}, memory)
        return -output.distribution.log_prob(taken(self.actions)).mean()
