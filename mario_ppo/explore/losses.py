"""The guide's terms of the loss. Only the learner imports this file, since it needs torch."""

import itertools

import numpy as np
import torch
from torch import Tensor

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array
from mario_ppo.explore.curriculum import Curriculum, Demonstration
from mario_ppo.learning.experience import Batch, Rollout
from mario_ppo.learning.networks.actor_critic import Forward, ValuedOutput
from mario_ppo.learning.terms import Term

_IMITATED_AT_ONCE = 32  # steps
_CRITIC_NOISE = 0.3  # a smaller advantage says little


def guide_terms(curriculum: Curriculum, seed: int, steps: int) -> list[Term]:
    """For the update that follows this many steps. There are none until the guide is on."""
    terms, settings = [], curriculum.settings
    if shown := curriculum.demonstration(steps):
        weight = settings.imitation_weight * (1 - shown.age / settings.imitation_steps)
        terms.append(imitation(shown, weight, seed, "imitation", steps))
    if settings.trial_chance and curriculum.is_guiding:
        terms.append(escapes(settings.escape_weight))
    return terms


def imitation(shown: Demonstration, weight: float, *stream: int | str) -> Term:
    """Makes the route's actions more likely. Each minibatch draws a few of its steps, by the random `stream`."""
    minibatches = itertools.count()

    def loss(forward: Forward, *_: object) -> Tensor:
        drawn = shown.rows[randomness.permutation(len(shown.rows), *stream, next(minibatches))[:_IMITATED_AT_ONCE]]
        if (memory := forward.policy.blank_memory(1)) is not None:  # a recurrent policy needs its steps in a row
            drawn = (drawn[0] + np.arange(len(drawn))) % len(shown.actions)

        def taken(array: Array) -> Tensor:
            return torch.from_numpy(array[drawn]).to(forward.policy.device)

        output = forward({name: taken(array) for name, array in shown.observations.items()}, memory)
        return -output.distribution.log_prob(taken(shown.actions)).mean()

    return Term("imitation_loss", weight, loss, stays_on_device=False)


def escapes(weight: float) -> Term:
    """Makes a trial's action more likely, the more so the better it turned out than the critic expected.

    A policy that is sure of itself never holds an unlikely action for long, so it cannot find out that waiting would
    have saved it. A trial forces such an action. PPO's loss cannot judge an action that the policy did not draw, so a
    trial that turns out well is imitated instead (as in Oh et al., 2018).
    """

    def gains(rollout: Rollout, advantages: Tensor) -> Tensor:
        assert rollout.was_forced is not None
        return rollout.was_forced * (advantages - _CRITIC_NOISE).clamp(min=0)

    def loss(_: Forward, batch: Batch, output: ValuedOutput) -> Tensor:
        return -(batch.targets["escape_loss"] * output.distribution.log_prob(batch.actions)).mean()

    return Term("escape_loss", weight, loss, gains)
