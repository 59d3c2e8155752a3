"""Plays for an on-policy algorithm, and notes each action's probability and each observation's value."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mario_ppo.learning.algorithm import Transitions, Truncation
from mario_ppo.learning.networks.actor_critic import ActorCritic
from mario_ppo.learning.networks.policy import Observations
from mario_ppo.learning.on_policy.experience import Rollout
from mario_ppo.learning.on_policy.trials import with_trials


class _Note(NamedTuple):
    log_probs: Tensor
    values: Tensor
    memory: Tensor | None
    """A recurrent policy's state after the step."""


class OnPolicyActor:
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
        actions = with_trials(output.distribution.sample(noise), observations)
        self._notes.append(_Note(output.distribution.log_prob(actions), output.values, output.memory))
        return actions

    def end_episodes(self, consoles: list[int]) -> None:
        if self.memory is not None and consoles:
            self.memory[consoles] = 0

    def experience(self, transitions: Transitions) -> Rollout:
        shape = transitions.rewards.shape
        log_probs = torch.cat([note.log_probs for note in self._notes]).view(shape)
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
        )

    def _values_after(self, cuts: list[Truncation]) -> Tensor:
        stacked = {name: np.stack([cut.observation[name] for cut in cuts]) for name in cuts[0].observation}
        seen = {name: torch.from_numpy(array).to(self.policy.device) for name, array in stacked.items()}
        if self.memory is None:
            return self.policy.forward(seen).values
        memories = torch.cat([note.memory for note in self._notes if note.memory is not None])
        return self.policy.forward(seen, memories[[cut.step * len(self.memory) + cut.console for cut in cuts]]).values
