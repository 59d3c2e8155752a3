"""Distillation on the student's own episodes: kickstarting (Schmitt et al., 2018).

The student plays, and a teacher says what it would have done at each step. PPO's loss gains a term that pulls the
student towards that advice. As the term's weight falls, the rewards take over.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mario_ppo.learning.experience import Batch, Rollout
from mario_ppo.learning.networks.actor_critic import Forward, ValuedOutput
from mario_ppo.learning.networks.distributions import Categorical
from mario_ppo.learning.networks.policy import Policy
from mario_ppo.learning.terms import Term


class Teacher(NamedTuple):
    policy: Policy
    side_view: int | None
    """Which of a rollout's side views it reads. None if it sees as the student does."""


def distillation(teachers: Sequence[Teacher], weight: float) -> Term:
    """There is a teacher for each level, in the order of their numbers."""
    return Term("teacher_loss", weight, teacher_loss, functools.partial(advice, teachers))


def teacher_loss(_: Forward, batch: Batch, output: ValuedOutput) -> Tensor:
    """The KL divergence from the teachers' probabilities to the student's. It is 0 when they agree."""
    assert isinstance(output.distribution, Categorical)
    student, teacher = output.distribution.log_probs, batch.targets["teacher_loss"]
    return functional.kl_div(student, teacher, reduction="batchmean", log_target=True)


@torch.no_grad()
def advice(teachers: Sequence[Teacher], rollout: Rollout, _: Tensor) -> Tensor:
    """For each step, the log of the probability that its level's teacher gives to each action."""
    levels = rollout.levels
    assert levels is not None
    log_probs = torch.empty((*levels.shape, teachers[0].policy.spec.actions), device=levels.device)
    for level in set(levels.flatten().tolist()):
        (teacher, side_view), steps = teachers[level], _padded((levels == level).nonzero()).unbind(1)
        seen = rollout.observations if side_view is None else rollout.side_views[side_view]
        chosen = teacher.forward({name: part[steps] for name, part in seen.items()}).distribution
        assert isinstance(chosen, Categorical)
        log_probs[steps] = chosen.log_probs
    return log_probs


def _padded(rows: Tensor) -> Tensor:
    """Repeats the last row up to one of a few sizes, since torch plans a convolution anew for each size of batch."""
    spare = -len(rows) % 2 ** max(len(rows).bit_length() - 3, 0)
    return torch.cat([rows, rows[-1:].expand(spare, -1)])
