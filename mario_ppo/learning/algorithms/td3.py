"""DDPG (Lillicrap et al., 2015) and TD3 (Fujimoto et al., 2018). The steps follow algorithm 1 of the TD3 paper.

TD3 is DDPG with three changes, each marked below: twin critics, target smoothing and delayed actor updates.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from mario_ppo.learning.algorithm import Plan, Transitions
from mario_ppo.learning.networks.deterministic import DeterministicPolicy
from mario_ppo.learning.networks.policy import as_arrays, as_tensors
from mario_ppo.learning.off_policy.exploration import ExploringActor, Networks, ParameterNoise
from mario_ppo.learning.off_policy.replay import Minibatch, Replay
from mario_ppo.learning.optimizing.optimizer import FlatOptimizer
from mario_ppo.learning.settings import OffPolicySettings
from mario_ppo.learning.state import LearnerState, OffPolicyState


@dataclass
class TD3:
    """`learning/assembly.py` makes these parts from the settings."""

    online: Networks
    target: Networks
    """Copies that follow the online networks slowly, so that the critics' targets hold still."""

    actor_optimizer: FlatOptimizer
    critic_optimizer: FlatOptimizer
    replay: Replay
    parameter_noise: ParameterNoise | None
    settings: OffPolicySettings
    seed: int
    gradient_steps: int = 0

    def update(self, transitions: Transitions, plan: Plan) -> dict[str, Tensor]:
        """Store one rollout, and then learn from minibatches of all that is stored."""
        self.replay.add(transitions)
        if self.replay.steps <= self.settings.warmup_steps:
            return {}
        count = max(round(self.settings.replay_ratio * transitions.rewards.numel()), 1)
        logged: dict[str, list[Tensor]] = {}
        for batch in self.replay.minibatches(count, self.seed, "replay", plan.steps):
            for name, number in self.gradient_step(batch, plan.lr_share).items():
                logged.setdefault(name, []).append(number)

        means = {name: torch.stack(numbers).mean() for name, numbers in logged.items()}
        if self.parameter_noise:
            means |= self.parameter_noise.adapt(batch.observations, self.seed, "adaptation", plan.steps)
        lr = self.actor_optimizer.lr * plan.lr_share
        return means | {"lr": torch.tensor(lr), "gradient_steps": torch.tensor(count)}

    def gradient_step(self, batch: Minibatch, lr_share: float) -> dict[str, Tensor]:
        online, settings = self.online, self.settings
        self.gradient_steps += 1

        # The critics, and the picture encoder with them, learn to predict the targets.
        targets, states = self.targets(batch), online.policy.trunk.encode(batch.observations)
        values = online.critics(states, batch.actions)
        value_loss = functional.mse_loss(values, targets.expand_as(values))
        gradient_norm = self.critic_optimizer.step(online.critic_weights.gradient(value_loss), lr_share)
        logged = {"value_loss": value_loss.detach(), "gradient_norm": gradient_norm, "mean_return": targets}

        # The actor learns to choose what the first critic values most. TD3: only after every few of its steps.
        if self.gradient_steps % settings.actor_delay == 0:
            states = states.detach()
            policy_loss = -online.critics.first(states, online.policy.act(states)).mean()
            self.actor_optimizer.step(online.actor_weights.gradient(policy_loss), lr_share)
            logged["policy_loss"] = policy_loss.detach()
            if not settings.target_period:
                self.target.move_towards(online, settings.target_rate)
        if settings.target_period and self.gradient_steps % settings.target_period == 0:
            self.target.move_towards(online, 1)
        return logged

    @torch.no_grad()
    def targets(self, batch: Minibatch) -> Tensor:
        """The rewards of the next n steps, plus the discounted value of where they led."""
        states = self.target.policy.trunk.encode(batch.later_observations)
        actions = self.target.policy.act(states)
        if self.settings.target_noise:  # TD3: value nearby actions, so that a narrow false peak of a critic is no use
            limit = self.settings.target_noise_clip
            actions = (actions + (self.settings.target_noise * batch.noise).clamp(-limit, limit)).clamp(-1, 1)
        # TD3: believe the lower of two critics, since the actor seeks out whatever one of them overrates.
        values: Tensor = self.target.critics(states, actions).amin(0)
        return batch.rewards + batch.discounts * values

    @property
    def policy(self) -> DeterministicPolicy:
        return self.online.policy

    def actor(self) -> ExploringActor:
        return ExploringActor(self.policy, self.settings, self.replay, self.parameter_noise, self.seed)

    def state(self) -> LearnerState:
        optimizers = {"actor": as_arrays(self.actor_optimizer.state), "critic": as_arrays(self.critic_optimizer.state)}
        scale = self.parameter_noise.scale if self.parameter_noise else 0.0
        counts = self.gradient_steps, self.replay.steps, self.replay.buffer.count
        return LearnerState(optimizers, off_policy=OffPolicyState(as_arrays(self._vectors()), *counts, scale))

    def load_state(self, state: LearnerState) -> None:
        """The buffer's entries are not part of the state. They have files of their own."""
        stored = state.off_policy
        assert stored
        for name, optimizer in ("actor", self.actor_optimizer), ("critic", self.critic_optimizer):
            optimizer.state = as_tensors(state.optimizer[name], self.policy.device)
        for name, vector in as_tensors(stored.networks).items():
            self._vectors()[name].copy_(vector)
        self.gradient_steps, self.replay.steps = stored.gradient_steps, stored.steps
        if self.parameter_noise:
            self.parameter_noise.scale = stored.parameter_noise

    def _vectors(self) -> dict[str, Tensor]:
        """The weights that are not all in the policy."""
        return {
            "critics": self.online.critic_weights.vector,
            "target_critics": self.target.critic_weights.vector,
            "target_actor": self.target.actor_weights.vector,
        }
