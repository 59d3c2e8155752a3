"""The buffer of an on-policy algorithm: one rollout, and the minibatches cut from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from mario_ppo.base import randomness
from mario_ppo.learning.networks.policy import Observations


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
    """The value of the observation that the step led to. It is 0 after a true ending, but not after a truncation."""

    memory: Tensor | None = None
    """A recurrent policy's state before the first step: one row for each console."""


class Batch(NamedTuple):
    """Steps with their targets, a row for each."""

    observations: Observations
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor
    rewards: Tensor
    ended: Tensor
    elapsed: Tensor | None
    """The target of terminal prediction."""

    memory: Tensor | None
    """If given, the rows are sequences, step by step, and this is the state before each of them."""

    def minibatches(self, epochs: int, count: int, *stream: int | str) -> Iterator["Batch"]:
        """`count` minibatches for each epoch. An epoch has every row once, in an order that `stream` fixes."""
        for epoch in range(epochs):
            yield from self.split(count, *stream, epoch)

    def split(self, count: int, *stream: int | str) -> Iterator["Batch"]:
        """Minibatches in a random order: of single steps, or of whole sequences."""
        units = len(self.actions if self.memory is None else self.memory)
        order = torch.from_numpy(randomness.permutation(units, *stream)).to(self.actions.device)
        for chosen in order.tensor_split(count):
            if self.memory is None:
                yield self._take(chosen, None)
            else:
                first_rows = torch.arange(0, len(self.actions), units, device=chosen.device)
                yield self._take((first_rows[:, None] + chosen).flatten(), self.memory[chosen])

    def _take(self, rows: Tensor, memory: Tensor | None) -> "Batch":
        observations = {name: tensor.index_select(0, rows) for name, tensor in self.observations.items()}
        columns: list[Any] = [None if tensor is None else tensor.index_select(0, rows) for tensor in self[1:-1]]
        columns.append(memory)
        return Batch(observations, *columns)
