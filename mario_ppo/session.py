"""The parts of a training run: started, kept in step, and shut down."""

import contextlib
import math
import time

import numpy as np

from mario_ppo.batch import Json
from mario_ppo.config import Config
from mario_ppo.errors import RunError
from mario_ppo.evaluation.evaluator import Evaluator
from mario_ppo.evaluation.spectator import Spectator
from mario_ppo.interrupts import Interrupts
from mario_ppo.learning.policy import Policy
from mario_ppo.learning.ppo import PPO
from mario_ppo.rollout.collector import Collected, Collector
from mario_ppo.rollout.pipeline import InTurn, Overlapped, Pipeline
from mario_ppo.runs.display import Display
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.plotter import Plotter
from mario_ppo.runs.recorder import Recorder
from mario_ppo.workers.pool import Pool

_LAST_EVALUATION_SECONDS = 60.0  # the longest that it may overrun the budget


class Session:
    """Everything that it starts is closed by `stack`."""

    def __init__(
        self,
        config: Config,
        policy: Policy,
        folder: RunFolder,
        recorder: Recorder,
        state: Json,
        interrupts: Interrupts,
        stack: contextlib.ExitStack,
    ) -> None:
        run, rollout = config.run, config.rollout
        self.progress = recorder.progress
        self._submitted_at = 0.0
        self._config, self._policy, self._recorder, self._interrupts = config, policy, recorder, interrupts
        assert isinstance(run.workers, int)

        with interrupts.held():  # so that no process is started without being closed
            pool = stack.enter_context(Pool(config.task, rollout.consoles, run.seed, run.workers, run.hang_seconds))
            self._plotter = Plotter(folder.path, config.title, run.workers == 0, run.hang_seconds)
            stack.callback(self._plotter.close)
            self._spectator = Spectator(folder, run)
            stack.callback(self._spectator.close)
            self._evaluator = None
            if config.evaluation.eval_share:
                self._evaluator = Evaluator(config.task, config.network, config.evaluation, run, recorder.weights)
                stack.callback(self._evaluator.close)

        self.ppo = PPO(policy, config.ppo, run.seed)
        if "learner" in state:
            self.ppo.load_state(state["learner"])
        collector = Collector(pool, rollout.rollout_steps, run.seed, self.ppo.device)
        self.pipeline: Pipeline = (Overlapped if rollout.overlap else InTurn)(collector, policy)
        stack.callback(self.pipeline.cancel)
        self.pipeline.start(state.get("rollout"))
        self.progress.seconds = recorder.seconds  # so that starting up is not charged to the first update's rate
        self._display = Display(f"{config.title} on {self.ppo.device}", run)
        stack.callback(self._display.close)

    def record(self, collected: Collected, measures: Json) -> None:
        weights = self._policy.weights()
        if not all(map(math.isfinite, measures.values())) or not all(np.isfinite(w).all() for w in weights.values()):
            raise RunError(
                f"the loss or the weights became NaN in update {self.progress.update + 1}: "
                "start a new run from the last checkpoint with --init-from and a lower --lr"
            )
        state = {"learner": self.ppo.state(), "rollout": self.pipeline.state()}
        with self._interrupts.held():
            steps = self._config.rollout.steps_per_update
            row = self._recorder.record_update(steps, measures | collected.measures, collected.episodes, weights, state)
        self._display.show(row, collected.episodes)
        self._plotter.refresh()
        self._take_evaluation(wait=0)
        self._spectator.refresh()
        if self._evaluator and self._evaluator.due and not self._stops_as_solved() and not self._spent():
            self._submit(self._evaluator, every_mode=False)

    def reason_to_stop(self) -> str | None:
        if spent := self._spent():
            self.pipeline.cancel()
            self._evaluate_last_weights()
        return "solved" if self._stops_as_solved() else spent

    def finish(self, wait: float) -> None:
        """Bring the plots and clips up to date, waiting at most this long for each."""
        self.pipeline.cancel()
        self._plotter.finish(wait)
        self._spectator.refresh(wait)

    def _spent(self) -> str | None:
        run = self._config.run
        if self.progress.steps >= run.total_steps:
            return "out of steps"
        return "out of time" if run.max_seconds and self._recorder.seconds >= run.max_seconds else None

    def _stops_as_solved(self) -> bool:
        return self.progress.solved and self._config.run.stop_when_solved

    def _evaluate_last_weights(self) -> None:
        deadline = time.monotonic() + _LAST_EVALUATION_SECONDS
        self._take_evaluation(_LAST_EVALUATION_SECONDS)
        unscored = self.progress.evaluated_update < self.progress.update
        if self._evaluator and not self._evaluator.busy and unscored and not self._stops_as_solved():
            self._submit(self._evaluator, every_mode=True)
            self._take_evaluation(max(deadline - time.monotonic(), 0))

    def _submit(self, evaluator: Evaluator, every_mode: bool) -> None:
        self._submitted_at = self._recorder.seconds
        evaluator.submit(self.progress.update, self._recorder.weights, every_mode)

    def _take_evaluation(self, wait: float) -> None:
        if self._evaluator and (evaluation := self._evaluator.result(wait)):
            when = {"update": evaluation.version, "steps": evaluation.version * self._config.rollout.steps_per_update}
            row, weights = when | evaluation.row(), self._evaluator.weights
            # The bounds hold if the wall clock was set, or the machine slept, meanwhile.
            greedy_age = min(
                max(time.time() - evaluation.greedy_ended_at, 0), self._recorder.seconds - self._submitted_at
            )
            with self._interrupts.held():
                is_best = self._recorder.record_evaluation(row, evaluation.rank(), weights, greedy_age)
            self._display.evaluation = evaluation.describe()
            if evaluation.greedy_replay:
                self._spectator.offer(evaluation.greedy_replay, when["steps"], is_best)
