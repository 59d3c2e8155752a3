"""The learner's side of the evaluator: when it is given weights, and how much of the machine it may use."""

import functools
import time

from mario_ppo.batch import Arrays
from mario_ppo.evaluation.examiner import Evaluation, Exam, Examiner
from mario_ppo.evaluation.settings import EvaluationSettings
from mario_ppo.evaluation.weights import SharedWeights
from mario_ppo.learning.settings import NetworkSettings
from mario_ppo.machine import usable_cores
from mario_ppo.runs.checkpoint import in_half_precision
from mario_ppo.runs.settings import RunSettings
from mario_ppo.workers.background import Background


class Evaluator:
    def __init__(
        self, exam: Exam, network: NetworkSettings, settings: EvaluationSettings, run: RunSettings, like: Arrays
    ) -> None:
        self.weights = like
        """Those that were last handed over."""

        self._shared = SharedWeights(like)
        build = functools.partial(Examiner, exam, network, run.seed, self._shared, run.workers != 0)
        self._process = Background("evaluator", build, run.workers == 0, run.hang_seconds)
        self._cores_allowed = settings.eval_share * usable_cores(run.max_cores)
        self._halves = settings.eval_half
        self._pause = settings.eval_pause
        self._paid_off_at = self._rested_at = time.monotonic()

    @property
    def due(self) -> bool:
        """Its share is an average over the run: time left unused is saved up for the long evaluations."""
        return not self._process.busy and time.monotonic() >= max(self._paid_off_at, self._rested_at)

    @property
    def busy(self) -> bool:
        return self._process.busy

    def submit(self, version: int, weights: Arrays, every_mode: bool) -> None:
        self.weights = in_half_precision(weights) if self._halves else weights
        self._shared.publish(version, self.weights)
        self._process.submit("evaluate", every_mode)

    def result(self, wait: float = 0.0) -> Evaluation | None:
        evaluation: Evaluation | None = self._process.answer(wait)
        if evaluation:
            self._paid_off_at += evaluation.cpu_seconds / self._cores_allowed
            self._rested_at = time.monotonic() + self._pause
        return evaluation

    def close(self) -> None:
        self._process.close()
