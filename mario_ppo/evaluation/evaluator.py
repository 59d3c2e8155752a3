"""The evaluator: a process that scores the learner's weights, within its share of the machine."""

import dataclasses
import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from mario_ppo.base import randomness
from mario_ppo.base.batch import Arrays, Spec
from mario_ppo.base.machine import usable_cores
from mario_ppo.evaluation.plans import Evaluation, EvaluationPlan, Terms
from mario_ppo.evaluation.settings import EvaluationSettings
from mario_ppo.kernels.network import Chooser, Network
from mario_ppo.learning.settings import NetworkSettings
from mario_ppo.runs.checkpoint import Checkpoint, rounded
from mario_ppo.runs.settings import RunSettings
from mario_ppo.workers.background import Background
from mario_ppo.workers.shared import SharedWeights

if TYPE_CHECKING:
    from mario_ppo.learning.networks.policy import Policy

# Where a pass would stop the run, it may spend its share of this much time in advance. Otherwise one near miss would
# leave a short run unscored for a minute.
_ADVANCE_SECONDS = 180.0


def crowds_learner(run: RunSettings) -> bool:
    """Whether the learner has a thread on every core. They wait for each other, so sharing one core slows them all."""
    return isinstance(run.threads, int) and run.threads >= usable_cores(run.max_cores)


def _in_torch(spec: Spec, network: NetworkSettings, own_process: bool) -> Chooser:
    """For a policy that has no blueprint."""
    from mario_ppo.learning.device import set_up_torch
    from mario_ppo.learning.networks.actor_critic import make_policy

    if own_process:
        set_up_torch(threads=1)
    return make_policy(spec, network, 0)


class _Scorer:
    """What runs in the evaluator's process."""

    def __init__(
        self,
        plan: EvaluationPlan,
        make_policy: Callable[[], Chooser],
        temperature: float,
        seed: int,
        weights: SharedWeights,
        own_process: bool,
    ) -> None:
        self._plan, self._policy, self._seed, self._weights = plan, make_policy(), seed, weights
        self._policy.temperature = temperature
        self._charged = 0.0 if own_process else None

    def evaluate(self, terms: Terms) -> Evaluation | None:
        started = time.process_time() if self._charged is None else self._charged  # the first pays for the start-up
        version, weights = self._weights.read()
        self._policy.load_weights(weights)
        evaluation = self._plan.evaluate(self._policy, randomness.key(self._seed, "selection", version), terms)
        now = time.process_time()
        self._charged = None if self._charged is None else now
        return evaluation and dataclasses.replace(evaluation, version=version, cpu_seconds=now - started)


class Evaluator:
    def __init__(
        self,
        plan: EvaluationPlan,
        policy: "Policy",
        settings: EvaluationSettings,
        run: RunSettings,
        start: Checkpoint,
    ) -> None:
        self.weights = start.weights
        """The weights that were last handed over."""

        self._shared = SharedWeights(start.weights)
        blueprint, in_torch = (
            policy.blueprint(),
            functools.partial(_in_torch, policy.spec, policy.settings, run.workers != 0),
        )
        make_policy = functools.partial(Network, blueprint) if blueprint else in_torch
        build = functools.partial(
            _Scorer, plan, make_policy, start.temperature, run.seed, self._shared, run.workers != 0
        )
        self._process = Background("evaluator", build, run.workers == 0, run.hang_seconds)
        self._cores_allowed = settings.eval_share * usable_cores(run.max_cores)
        self._settings = settings
        self._rested_at = time.monotonic()
        self._paid_off_at = self._rested_at - _ADVANCE_SECONDS * run.stop_when_solved

    @property
    def due(self) -> bool:
        """Whether it may start again. Its share is an average, so unused time is saved up for long evaluations."""
        return not self._process.busy and time.monotonic() >= max(self._paid_off_at, self._rested_at)

    @property
    def busy(self) -> bool:
        return self._process.busy

    def submit(self, version: int, weights: Arrays, terms: Terms) -> None:
        self.weights = rounded(weights, self._settings.byte_weights) if self._settings.eval_half else weights
        self._shared.publish(version, self.weights)
        self._process.submit("evaluate", terms)

    def result(self, wait: float = 0.0) -> Evaluation | None:
        evaluation: Evaluation | None = self._process.answer(wait)
        if evaluation:
            self._paid_off_at += evaluation.cpu_seconds / self._cores_allowed
            self._rested_at = time.monotonic() + self._settings.eval_pause
        return evaluation

    def close(self) -> None:
        self._process.close()
