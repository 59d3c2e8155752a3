"""Plays for an on-policy algorithm, and notes each action's probability and each observation's value."""

import numpy as np
import torch
from torch import Tensor

from mario_ppo.learning.algorithm import Transitions, Truncation
from mario_ppo.learning.networks.actor_critic import ActorCritic, ValuedOutput
from mario_ppo.learning.networks.policy import Observations
from mario_ppo.learning.on_policy.experience import Rollout


class OnPolicyActor:
    def __init__(self, policy: ActorCritic) -> None:
        self.policy = policy
        self.memory: Tensor | None = None
        self._first_memory: Tensor | None = None
        self._outputs: list[ValuedOutput] = []

    def act(self, observations: Observations, noise: Tensor) -> Tensor:
        if not self._outputs:
            self._first_memory = self.memory
        output = self.policy.forward(observations, self.memory)
        self._outputs.append(output)
        self.memory = output.memory
        return output.distribution.sample(noise)

    def end_episodes(self, consoles: list[int]) -> None:
        if self.memory is not None and consoles:
            self.memory = self.memory.index_fill(0, torch.tensor(consoles, device=self.memory.device), 0)

    def experience(self, transitions: Transitions) -> Rollout:
        pairs = zip(self._outputs, transitions.actions, strict=True)
        log_probs = torch.stack([output.distribution.log_prob(actions) for output, actions in pairs])
        last = self.policy.forward({name: seen[-1] for name, seen in transitions.observations.items()}, self.memory)
        values = torch.stack([output.values for output in (*self._outputs, last)])

        # After an ending, the next observation belongs to a new episode, whose value must not count.
        next_values = values[1:].masked_fill(transitions.ended, 0)
        if cuts := transitions.truncations:
            next_values[[cut.step for cut in cuts], [cut.console for cut in cuts]] = self._values_after(cuts)
        self._outputs = []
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
        rows = [memory[cut.console] for cut in cuts if (memory := self._outputs[cut.step].memory) is not None]
        return self.policy.forward(seen, torch.stack(rows) if rows else None).values
