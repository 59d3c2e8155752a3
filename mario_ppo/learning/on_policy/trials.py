"""Learning from trials: steps at which the environment, not the policy, chooses the action.

A policy that is sure of itself never holds an unlikely action for long, so it cannot find out that waiting would have
saved it. The guide holds such an action shortly before a failure. PPO's loss cannot judge an action that the policy did
not draw, so a trial that turns out well is imitated instead (as in Oh et al., 2018).
"""

import torch
from torch import Tensor

from mario_ppo.learning.forward import Forward
from mario_ppo.learning.networks.actor_critic import ValuedOutput
from mario_ppo.learning.networks.policy import Observations
from mario_ppo.learning.on_policy.experience import Batch
from mario_ppo.learning.terms.term import Term

TRIAL = "trial"
"""The part of an observation that holds 0, or 1 plus the action to play. No policy reads it."""

_GAIN = "trial_gain"
_CRITIC_NOISE = 0.3  # a smaller advantage says little


def with_trials(actions: Tensor, observations: Observations) -> Tensor:
    if TRIAL not in observations:
        return actions
    trials = observations[TRIAL][:, 0].long()
    return torch.where(trials > 0, trials - 1, actions)


def precedes_trial(observations: Observations) -> Tensor:
    """Steps x consoles: true for the policy's last step before a trial. What follows is not that step's doing."""
    is_trial = observations[TRIAL][..., 0] > 0
    return torch.cat([is_trial[1:] & ~is_trial[:-1], torch.zeros_like(is_trial[:1])])


def set_aside(batch: Batch) -> Batch:
    """Leaves the actor and the critic nothing to learn from a trial's steps, and keeps their gains for `escapes`."""
    is_trial = batch.observations[TRIAL][:, 0] > 0
    return batch._replace(
        observations=batch.observations | {_GAIN: is_trial * (batch.advantages - _CRITIC_NOISE).clamp(min=0)},
        advantages=batch.advantages * ~is_trial,
        returns=torch.where(is_trial, batch.values, batch.returns),
    )


def escapes(weight: float) -> Term:
    """Makes a trial's action more likely, the more so the better it turned out than the critic expected."""

    def loss(_: Forward, batch: Batch, output: ValuedOutput) -> Tensor:
        return -(batch.observations[_GAIN] * output.distribution.log_prob(batch.actions)).mean()

    return Term("escape_loss", weight, loss)
