"""What a run does beside learning: it is recorded, shown and scored, and it ends."""

import dataclasses
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from mario_ppo.base.interrupts import Interrupts
from mario_ppo.config import Config
from mario_ppo.evaluation.evaluator import Evaluator, crowds_learner
from mario_ppo.evaluation.plans import Terms
from mario_ppo.runs.display import Display, Plotter
from mario_ppo.runs.metrics import METRICS, OnUpdate, UpdateMetrics
from mario_ppo.runs.recorder import Recorder, Snapshot, Verdict
from mario_ppo.runs.settings import RunSettings
from mario_ppo.training import Callback
from mario_ppo.viewing.spectator import Spectator

_LAST_EVALUATION_SECONDS = 60.0
_OVERTIME_SECONDS = 3.0  # for which the last evaluation may go on past max_seconds
_LONGEST_TURN_SECONDS = 10.0  # then one update is made, so that the display, the saves and other ranks go on


@dataclass
class Recording(Callback):
    """Logs and saves. Every rank helps to take the snapshot, and only rank 0 has a recorder."""

    take_snapshot: Callable[[], Snapshot]
    recorder: Recorder | None
    interrupts: Interrupts

    def on_update(self, metrics: UpdateMetrics) -> None:
        snapshot = self.take_snapshot()
        if self.recorder:
            with self.interrupts.held():
                self.recorder.record_update(metrics, snapshot)


@dataclass
class Budget(Callback):
    """Stops the run when its steps or its time are spent, or when the user's function says so."""

    run: RunSettings
    recorder: Recorder
    users_function: OnUpdate | None
    was_told_to_stop: bool = False

    @property
    def seconds_left(self) -> float:
        return (self.run.max_seconds or math.inf) - self.recorder.seconds

    def on_update(self, metrics: UpdateMetrics) -> None:
        if self.users_function:
            # With NaN for the empty cells, it need not check whether any episode has ended.
            self.was_told_to_stop = bool(self.users_function(dict.fromkeys(METRICS, math.nan) | self.recorder.row))

    def reason_to_stop(self) -> str | None:
        if self.was_told_to_stop:
            return "stopped by on_update"
        if self.recorder.progress.steps >= self.run.total_steps:
            return "out of steps"
        return "out of time" if self.seconds_left <= 0 else None


@dataclass
class Evaluating(Callback):
    """Hands the weights to the evaluator whenever it is due, and stops the run once they have met the marks."""

    config: Config
    evaluator: Evaluator | None
    recorder: Recorder
    budget: Budget
    spectator: Spectator
    interrupts: Interrupts
    latest: str = "none yet"

    def on_update(self, metrics: UpdateMetrics) -> None:
        self._take_result(wait=self._evaluators_turn())
        if not self.evaluator or self.reason_to_stop() or self.budget.reason_to_stop():
            return
        every = self.config.evaluation.eval_every
        if every and self.recorder.progress.update * metrics.steps % every < metrics.steps:
            while self.evaluator.busy and self.budget.seconds_left > 0:  # none of these may be left out
                self._take_result(min(_LONGEST_TURN_SECONDS, self.budget.seconds_left))
        elif every or not self.evaluator.due:
            return
        if not self.evaluator.busy:
            self._submit(self.budget.seconds_left)

    def reason_to_stop(self) -> str | None:
        progress, has_goal = self.recorder.progress, self.config.reward.goal != "clear"
        steps_since_best = (progress.evaluated_update - progress.best_update) * self.config.rollout.steps_per_update
        may_improve = has_goal and steps_since_best < self.config.evaluation.goal_patience
        if not (progress.met_marks and self.config.run.stop_when_solved) or may_improve:
            return None
        return "solved" if progress.solved else "met the marks with help"

    def status(self) -> str:
        self._take_result(wait=0)
        return self.latest + " (training waits for the next)" * (self._evaluators_turn() > 0)

    def score_first_weights(self) -> None:
        """If they come from another run, so that `best` is never worse than they are."""
        if self.evaluator and self.recorder.start_is_unscored:
            self._submit(self.budget.seconds_left)

    def score_last_weights(self) -> None:
        """Unless the run has stopped for its marks, so that `best` has been compared with where it ended."""
        allowed, progress = (
            min(_LAST_EVALUATION_SECONDS, self.budget.seconds_left + _OVERTIME_SECONDS),
            self.recorder.progress,
        )
        deadline = time.monotonic() + allowed
        if not self.reason_to_stop():
            self._take_result(allowed)
        is_free = self.evaluator and not self.evaluator.busy
        if is_free and progress.evaluated_update < progress.update and not self.reason_to_stop():
            self._submit(seconds := deadline - time.monotonic(), every_mode=True)
            self._take_result(seconds + 1)

    def _submit(self, seconds: float, every_mode: bool = False) -> None:
        assert self.evaluator
        self._submitted = dataclasses.replace(self.recorder.progress, seconds=self.recorder.seconds)
        terms = Terms(every_mode, time.time() + seconds, self._figure_to_beat(is_last=every_mode))
        self.evaluator.submit(self._submitted.update, self.recorder.average.weights, terms)

    def _figure_to_beat(self, is_last: bool) -> float:
        """Once the marks are met, a policy is confirmed again only if it is nearer to a goal, or is the run's last."""
        if not (self.recorder.progress.met_marks and (best := self.recorder.best_rank)):
            return -math.inf
        return best[1] if self.config.reward.goal != "clear" else -math.inf if is_last else math.inf

    def _evaluators_turn(self) -> float:
        """The seconds to wait for an evaluation that has outlasted an update. With no core free, turns are quicker."""
        if not (self.evaluator and self.evaluator.busy and crowds_learner(self.config.run)):
            return 0.0
        return max(min(_LONGEST_TURN_SECONDS, self.config.run.rank_seconds / 4, self.budget.seconds_left), 0.0)

    def _take_result(self, wait: float) -> None:
        if not (self.evaluator and (evaluation := self.evaluator.result(max(wait, 0)))):
            return
        helped, steps = self.config.helped_by_ram, self._submitted.steps
        waited = self.recorder.seconds - self._submitted.seconds
        verdict = Verdict(
            update=evaluation.version,
            steps=steps,
            met_marks=evaluation.met_marks,
            solved=evaluation.met_marks and not helped,
            rank=evaluation.rank,
            figures=evaluation.figures(),
            stage_figures=[vars(score) for score in evaluation.stage_scores],
            held_out_figures=[vars(score) for score in evaluation.held_out],
            # The bounds hold even if the wall clock was set, or the machine slept, meanwhile.
            greedy_age=min(max(time.time() - evaluation.greedy_ended_at, 0), waited),
        )
        with self.interrupts.held():
            is_best = self.recorder.record_evaluation(verdict, self.evaluator.weights)
        self.latest = evaluation.description + " (with help from RAM)" * helped
        if evaluation.greedy_replay:
            self.spectator.offer(evaluation.greedy_replay, steps, is_best)


@dataclass
class Showing(Callback):
    """Keeps the display, the PDFs, the window and the clips up to date."""

    display: Display
    plotter: Plotter
    spectator: Spectator
    recorder: Recorder
    evaluation: Callable[[], str]

    def on_update(self, metrics: UpdateMetrics) -> None:
        self.display.show(self.recorder.row, metrics.episodes, self.evaluation())
        self.plotter.refresh()
        self.spectator.refresh()

    def finish(self, wait: float) -> None:
        """Waits at most this long for each clip."""
        self.plotter.draw()
        self.spectator.refresh(wait)
