"""Asynchronous advantage actor-critic (Mnih et al., 2016), as one actor-learner sees it: the paper's algorithm S3.

Several of these run at once, each in its own process. None waits for another, so a gradient is often applied to
weights that have changed since it was worked out. `asynchronous.py` starts the processes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.algorithms.ppo import estimate_advantages
from mario_ppo.learning.experience import Batch, OnPolicyActor, Rollout
from mario_ppo.learning.networks.actor_critic import ActorCritic, Forward
from mario_ppo.learning.optimizing.optimizer import FlatOptimizer
from mario_ppo.learning.optimizing.shared_model import LocalCopy
from mario_ppo.learning.settings import PPOSettings
from mario_ppo.learning.targets import Targets
from mario_ppo.learning.team import ALONE
from mario_ppo.learning.terms import Term
from mario_ppo.learning.trust_region import explained_variance


@dataclass
class A3C:
    """`learning/assembly.py` makes these parts from the settings."""

    policy: ActorCritic
    """This process's own copy of the network."""

    local: LocalCopy
    shared_optimizer: FlatOptimizer
    settings: PPOSettings
    targets: Targets
    terms: Sequence[Term]

    def update(self, rollout: Rollout, plan: Plan) -> dict[str, Tensor]:
        """Work out one gradient on the local copy, apply it to the shared model, and copy that model back."""
        batch = self.batch(rollout)
        total, parts = self.loss(batch, plan)
        gradient = self.local.weights.gradient(total)
        gradient_norm = self.shared_optimizer.step(gradient.cpu(), plan.lr_share)  # with no lock
        self.local.synchronize()

        if self.policy.normalizers:
            self.policy.update_normalizers(batch.observations, ALONE)
            self.local.publish_normalizers()
        return {name: part.detach() for name, part in parts.items()} | {
            "gradient_norm": gradient_norm,
            "explained_variance": explained_variance(batch.values, batch.returns),
            "mean_return": batch.returns.mean(),
            "lr": torch.tensor(self.settings.lr * plan.lr_share),
        }

    def batch(self, rollout: Rollout) -> Batch:
        """With a `gae_lambda` of 1, the returns are the paper's: the rewards to the rollout's end, then a value."""
        rollout = self.targets.with_scaled_rewards(rollout)
        advantages = estimate_advantages(rollout, self.settings.gamma, self.settings.gae_lambda)
        return self.targets.batch(rollout, advantages, returns=advantages + rollout.values)

    def loss(self, batch: Batch, plan: Plan) -> tuple[Tensor, dict[str, Tensor]]:
        """The policy gradient, plus the critic's error, less a bonus for entropy. Gives the total and its parts."""
        forward = Forward(self.policy)
        output = forward(batch.observations, batch.memory, batch.ended)  # the last two are for an LSTM
        policy_loss = -(output.distribution.log_prob(batch.actions) * batch.advantages).mean()
        value_loss = functional.mse_loss(output.values, batch.returns)
        entropy = output.distribution.entropy().mean()
        entropy_weight = self.settings.entropy_weight * plan.entropy_share
        total = policy_loss + self.settings.value_weight * value_loss - entropy_weight * entropy

        parts = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        for term in self.terms:
            parts[term.name] = term.loss(forward, batch, output)
            total = total + term.weight * parts[term.name]
        return total, parts

    def actor(self) -> OnPolicyActor:
        return OnPolicyActor(self.policy)
