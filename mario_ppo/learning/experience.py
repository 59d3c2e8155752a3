"""What an on-policy algorithm learns from: an actor plays a rollout, and minibatches are cut from that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from mario_ppo.base import randomness
from mario_ppo.learning.algorithm import Transitions, Truncation
from mario_ppo.learning.networks.actor_critic import ActorCritic
from mario_ppo.learning.networks.distributions import Categorical, Distribution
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

    progress: Tensor | None = None
    was_forced: Tensor | None = None
    levels: Tensor | None = None
    side_views: Sequence[Observations] = ()
    """These four are as in `Transitions`."""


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
    targets: dict[str, Tensor]
    """Those that further terms of the loss have asked for, by each term's name."""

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

    def tensors(self) -> Iterator[Tensor]:
        for column in self:
            if isinstance(column, dict):
                yield from column.values()
            elif column is not None:
                yield column

    def _take(self, rows: Tensor, memory: Tensor | None) -> "Batch":
        def taken(column: Any) -> Any:
            is_named = isinstance(column, dict)
            return {name: taken(part) for name, part in column.items()} if is_named else column.index_select(0, rows)

        return Batch._make([*map(taken, self[:-1]), memory])


class _Note(NamedTuple):
    distribution: Distribution
    values: Tensor
    memory: Tensor | None
    """A recurrent policy's state after the step."""


class OnPolicyActor:
    """Draws actions from the policy, and notes each action's probability and each observation's value."""

    def __init__(self, policy: ActorCritic) -> None:
        self.policy = policy
        self.memory: Tensor | None = None
        self._first_memory: Tensor | None = None
        self._notes: list[_Note] = []

    def act(self, observations: Observations, noise: Tensor, consoles: slice) -> Tensor:
        if self.memory is not None and not self._notes:
            self._first_memory = self.memory.clone()
        output = self.policy.forward(observations, None if self.memory is None else self.memory[consoles])
        if self.memory is not None and output.memory is not None:
            self.memory[consoles] = output.memory
        self._notes.append(_Note(output.distribution, output.values, output.memory))
        return output.distribution.sample(noise)

    def note_played(self, log_probs: Tensor, values: Tensor) -> None:
        """In place of `act`, for a whole rollout that a copy of the policy has played elsewhere."""
        self._notes.append(_Note(Categorical(log_probs.flatten(0, 1)), values.flatten(), None))

    def end_episodes(self, consoles: list[int]) -> None:
        if self.memory is not None and consoles:
            self.memory[consoles] = 0

    def experience(self, transitions: Transitions) -> Rollout:
        shape = transitions.rewards.shape
        actions = transitions.actions.flatten(0, 1).split_with_sizes([len(note.values) for note in self._notes])
        pairs = zip(self._notes, actions, strict=True)
        log_probs = torch.cat([note.distribution.log_prob(played) for note, played in pairs]).view(shape)
        last = self.policy.forward({name: seen[-1] for name, seen in transitions.observations.items()}, self.memory)
        values = torch.cat([*(note.values for note in self._notes), last.values]).view(-1, shape[1])

        # After an ending, the next observation belongs to a new episode, whose value must not count.
        next_values = values[1:].masked_fill(transitions.ended, 0)
        if cuts := transitions.truncations:
            next_values[[cut.step for cut in cuts], [cut.console for cut in cuts]] = self._values_after(cuts)
        self._notes = []
        return Rollout(
            {name: seen[:-1] for name, seen in transitions.observations.items()},
            transitions.actions,
            log_probs,
            values[:-1],
            transitions.rewards,
            transitions.ended,
            next_values,
            self._first_memory,
            transitions.progress,
            transitions.was_forced,
            transitions.levels,
            transitions.side_views,
        )

    def _values_after(self, cuts: list[Truncation]) -> Tensor:
        stacked = {name: np.stack([cut.observation[name] for cut in cuts]) for name in cuts[0].observation}
        seen = {name: torch.from_numpy(array).to(self.policy.device) for name, array in stacked.items()}
        if self.memory is None:
            return self.policy.forward(seen).values
        memories = torch.cat([note.memory for note in self._notes if note.memory is not None])
        return self.policy.forward(seen, memories[[cut.step * len(self.memory) + cut.console for cut in cuts]]).values
