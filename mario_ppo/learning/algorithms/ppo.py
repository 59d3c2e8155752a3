"""Proximal policy optimisation (Schulman et al., 2017). docs/algorithm.md explains each formula.

Equation numbers are those of the paper.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.cuda_graphs import StepRecorder
from mario_ppo.learning.experience import Batch, OnPolicyActor, Rollout
from mario_ppo.learning.networks.actor_critic import ActorCritic, Forward
from mario_ppo.learning.networks.policy import as_arrays, as_tensors
from mario_ppo.learning.optimizing.optimizer import Optimizer
from mario_ppo.learning.settings import PPOSettings
from mario_ppo.learning.state import LearnerState
from mario_ppo.learning.targets import Targets
from mario_ppo.learning.team import Team
from mario_ppo.learning.terms import Term
from mario_ppo.learning.trust_region import Loss, Metrics, TrustRegion, approximate_kl


def estimate_advantages(rollout: Rollout, gamma: Tensor | float, gae_lambda: Tensor | float) -> Tensor:
    """How much better each step turned out than the critic expected (GAE: equations 11 and 12)."""
    td_errors = rollout.rewards + gamma * rollout.next_values - rollout.values
    carried = gamma * gae_lambda * ~rollout.ended  # nothing carries over the end of an episode
    advantages = torch.empty_like(td_errors)
    later = torch.zeros_like(td_errors[0])
    for step in reversed(range(len(td_errors))):
        later = advantages[step] = td_errors[step] + carried[step] * later
    return advantages


def clipped_policy_loss(ratios: Tensor, advantages: Tensor, clip_range: Tensor | float) -> Tensor:
    """Makes good actions more likely, but gains nothing once a ratio has left the clip range (equation 7)."""
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)  # type: ignore[arg-type]
    return -torch.minimum(ratios * advantages, clipped * advantages).mean()


def penalised_policy_loss(log_ratios: Tensor, advantages: Tensor, kl_weight: Tensor) -> Tensor:
    """The paper's alternative to clipping: a charge for moving away from the policy that played (equation 8)."""
    return kl_weight * approximate_kl(log_ratios) - (log_ratios.exp() * advantages).mean()


def critic_loss(values: Tensor, batch: Batch, settings: PPOSettings) -> Tensor:
    """How far the critic's values are from the returns. By default it is the mean squared error."""
    if settings.value_loss == "clipped":  # gains nothing from moving a value further than the clip range
        clipped = batch.values + (values - batch.values).clamp(-settings.clip_range, settings.clip_range)
        return torch.maximum((values - batch.returns).square(), (clipped - batch.returns).square()).mean()
    loss = functional.mse_loss if settings.value_loss == "mse" else functional.smooth_l1_loss
    return loss(values, batch.returns)


@dataclass
class PPO:
    """`learning/assembly.py` makes these parts from the settings."""

    policy: ActorCritic
    settings: PPOSettings
    forward: Forward
    optimizer: Optimizer
    trust_region: TrustRegion
    targets: Targets
    terms: Sequence[Term]
    metrics: Metrics
    seed: int
    team: Team
    recorder: StepRecorder | None = None

    def update(self, rollout: Rollout, plan: Plan) -> dict[str, Tensor]:
        """Learn from one rollout: a few passes over it, with a gradient step for each minibatch."""
        settings, batch = self.settings, self.batch(rollout, plan.terms, plan.steps)
        minibatches = batch.minibatches(settings.epochs, settings.minibatches, self.seed, "minibatches", plan.steps)
        if self.recorder and all(term.stays_on_device for term in (*self.terms, *plan.terms)):  # only with compile
            self.recorder.repeat(lambda minibatch: self.descend(self.loss(minibatch, plan), plan), minibatches)
        else:
            for number, minibatch in enumerate(minibatches):
                loss = self.loss(minibatch, plan)
                if number and self.trust_region.is_exceeded(loss.log_ratios):  # only with stop_kl
                    break
                self.descend(loss, plan)

        means = self.metrics.means(batch, settings.lr * plan.lr_share)
        # The rest does nothing unless an adaptive objective or normalize_observations is on.
        self.trust_region.adapt(means["kl"])
        self.policy.update_normalizers(batch.observations, self.team)
        return means | self.trust_region.adapted

    def batch(self, rollout: Rollout, terms: Sequence[Term] = (), steps: int = 0) -> Batch:
        """Gives each step its two targets: an advantage for the actor, and a return for the critic."""
        gamma, gae_lambda = self.targets.discounts(rollout, steps), self.targets.lambdas(rollout)
        rollout = self.targets.with_scaled_rewards(rollout)
        advantages = estimate_advantages(rollout, gamma, gae_lambda)
        returns = advantages + rollout.values
        return self.targets.batch(rollout, advantages, returns, terms)

    def loss(self, batch: Batch, plan: Plan) -> Loss:
        """The policy loss, plus the value loss, less a bonus for entropy (equation 9), plus any further terms."""
        output = self.forward(batch.observations, batch.memory, batch.ended)  # the last two are for an LSTM
        log_ratios = output.distribution.log_prob(batch.actions) - batch.log_probs

        if self.trust_region.kl_weight is None:
            policy_loss = clipped_policy_loss(log_ratios.exp(), batch.advantages, self.trust_region.clip_range)
        else:
            policy_loss = penalised_policy_loss(log_ratios, batch.advantages, self.trust_region.kl_weight)
        value_loss = critic_loss(output.values, batch, self.settings)
        entropy = output.distribution.entropy().mean()
        entropy_weight = self.settings.entropy_weight * plan.entropy_share
        total = policy_loss + self.settings.value_weight * value_loss - entropy_weight * entropy

        parts = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        for term in (*self.terms, *plan.terms):
            parts[term.name] = term.loss(self.forward, batch, output)
            total = total + term.weight * parts[term.name]
        return Loss(total, parts, log_ratios.detach())

    def descend(self, loss: Loss, plan: Plan) -> None:
        """One gradient step."""
        gradient_norm = self.optimizer.step(loss.total, plan.lr_share)
        self.metrics.add(loss, gradient_norm)

    def actor(self) -> OnPolicyActor:
        return OnPolicyActor(self.policy)

    def state(self) -> LearnerState:
        adapted, statistics = as_arrays(self.trust_region.adapted), as_arrays(self.targets.state_dict())
        return LearnerState(self.optimizer.state(), adapted, statistics)

    def load_state(self, state: LearnerState) -> None:
        self.optimizer.load_state(state.optimizer)
        self.targets.load_state_dict(as_tensors(state.targets))
        for name, value in as_tensors(state.objective).items():
            self.trust_region.adapted[name].copy_(value)
