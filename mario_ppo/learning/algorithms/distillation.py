"""Distillation on the student's own episodes: kickstarting (Schmitt et al., 2018).

The student plays, and a teacher says what it would have done at each step. PPO's loss gains a term that pulls the
student towards that advice. As the term's weight falls, the rewards take over.
"""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.algorithms.ppo import PPO
from mario_ppo.learning.forward import Forward
from mario_ppo.learning.networks.actor_critic import ActorCritic, ValuedOutput
from mario_ppo.learning.networks.distributions import Categorical
from mario_ppo.learning.networks.policy import Observations, Policy
from mario_ppo.learning.on_policy.actor import OnPolicyActor
from mario_ppo.learning.on_policy.experience import Batch, Rollout
from mario_ppo.learning.state import LearnerState
from mario_ppo.learning.terms.term import Term


def teacher_loss(_: Forward, batch: Batch, output: ValuedOutput) -> Tensor:
    """The KL divergence from the teachers' probabilities to the student's. It is 0 when they agree."""
    assert isinstance(output.distribution, Categorical)
    student, teacher = output.distribution.log_probs, batch.observations["advice"]
    return functional.kl_div(student, teacher, reduction="batchmean", log_target=True)


def _padded(rows: Tensor) -> Tensor:
    """Repeats the last row up to one of a few sizes, since torch plans a convolution anew for each size of batch."""
    spare = -len(rows) % 2 ** max(len(rows).bit_length() - 3, 0)
    return torch.cat([rows, rows[-1:].expand(spare, -1)])


class Teacher(NamedTuple):
    policy: Policy
    prefix: str
    """What the names of its parts of an observation begin with. It is empty if it sees as the student does."""

    sharpness: float
    """It is undone for the advice. A sharpened policy insists on an action even where any would do."""


@dataclass
class Distillation:
    student: PPO
    teachers: Mapping[int, Teacher]
    chosen_by: str
    """The part of an observation that holds its teacher's number. No policy reads it."""

    weight_at: Callable[[int], float]
    """The weight of the teachers' term, after that many steps."""

    def update(self, rollout: Rollout, plan: Plan) -> dict[str, Tensor]:
        # Kept among the observations, the advice follows its steps into the minibatches.
        advised = rollout.observations | {"advice": self.advice(rollout.observations)}
        terms = *plan.terms, Term("teacher_loss", self.weight_at(plan.steps), teacher_loss)
        return self.student.update(
            dataclasses.replace(rollout, observations=advised), dataclasses.replace(plan, terms=terms)
        )

    @torch.no_grad()
    def advice(self, observations: Observations) -> Tensor:
        """For each step, the log of the probability that its teacher gives to each action."""
        numbers = observations[self.chosen_by][..., 0]
        advice = torch.empty((*numbers.shape, self.policy.spec.actions), device=numbers.device)
        for number in numbers.unique().tolist():  # type: ignore[no-untyped-call]
            teacher, prefix, sharpness = self.teachers[number]
            steps = _padded((numbers == number).nonzero()).unbind(1)
            chosen = teacher.forward({name: observations[prefix + name][steps] for name in teacher.spec.observations})
            assert isinstance(chosen.distribution, Categorical)
            advice[steps] = (chosen.distribution.log_probs / sharpness).log_softmax(-1)
        return advice

    @property
    def policy(self) -> ActorCritic:
        return self.student.policy

    def actor(self) -> OnPolicyActor:
        return self.student.actor()

    def state(self) -> LearnerState:
        return self.student.state()

    def load_state(self, state: LearnerState) -> None:
        self.student.load_state(state)
