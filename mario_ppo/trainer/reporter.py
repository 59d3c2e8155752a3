"""What rank 0 does beside learning: it records, shows and evaluates the run, and says when it is over."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable

from mario_ppo.base.interrupts import Interrupts
from mario_ppo.config import Config
from mario_ppo.evaluation.evaluator import Evaluator
from mario_ppo.evaluation.plans import EvaluationPlan, MarioPlan, ReturnPlan
from mario_ppo.game.environment import MarioTask
from mario_ppo.runs.display import Display
from mario_ppo.runs.metrics import METRICS, OnUpdate, UpdateMetrics
from mario_ppo.runs.plotter import Plotter
from mario_ppo.runs.recorder import Recorder, Snapshot, Verdict
from mario_ppo.runs.weights_and_biases import WandbLog
from mario_ppo.viewing.spectator import Spectator

_LAST_EVALUATION_SECONDS = 60.0  # the longest that it may overrun the budget
_LONGEST_TURN_SECONDS = 10.0  # then one update is made, so that the display, the saves and other ranks go on


def _plan(config: Config, mario: MarioTask | None) -> EvaluationPlan:
    if not mario:
        return ReturnPlan(config.other_task, config.evaluation)
    unguided = dataclasses.replace(config.mario, head_starts=mario.head_starts)
    return MarioPlan(unguided, config.evaluation, config.run.render or config.run.video, config.held_out_stages)


def _with_clips_for_wandb(config: Config) -> Config:
    can_film = config.evaluation.eval_share and not config.other_game.env
    return config.updated({"video": True}) if config.run.wandb and can_film else config


class Reporter:
    """`stack` closes everything that it starts."""

    def __init__(
        self,
        config: Config,
        mario: MarioTask | None,
        recorder: Recorder,
        interrupts: Interrupts,
        stack: contextlib.ExitStack,
        on_update: OnUpdate | None = None,
    ) -> None:
        config = _with_clips_for_wandb(config)
        self._on_update, self._was_told_to_stop = on_update, False
        self._config, self._recorder, self._interrupts, self._stack = config, recorder, interrupts, stack
        self._progress, run = recorder.progress, config.run
        self._submitted = dataclasses.replace(self._progress)
        self._plotter = Plotter(recorder.folder.path, config.title)
        self._wandb = WandbLog(recorder.folder)
        recorder.listeners.append(self._wandb.add)
        stack.push(lambda error_type, *_: self._wandb.close(failed=error_type is not None))
        self._spectator = Spectator(recorder.folder, run, self._wandb.add_clip)
        stack.callback(self._spectator.close)
        self._evaluator = None
        if config.evaluation.eval_share:
            self._evaluator = Evaluator(_plan(config, mario), config.network, config.evaluation, run, recorder.weights)
            stack.callback(self._evaluator.close)

    def begin(self, title: str) -> None:
        if project := self._config.run.wandb:
            self._wandb.open(project, self._config.values())
        self._progress.seconds = self._recorder.seconds  # so that starting up is not charged to the first update's rate
        self._display = Display(title, self._config.run)
        self._stack.callback(self._display.close)
        if self._evaluator and self._recorder.start_is_unscored:  # so that `best` is never worse than the start
            self._submit(self._evaluator, every_mode=False)

    def record(self, metrics: UpdateMetrics, snapshot: Snapshot) -> None:
        with self._interrupts.held():
            row = self._recorder.record_update(metrics, snapshot)
        self._take_evaluation(wait=0)
        turn = self._evaluators_turn()
        self._display.show(row, metrics.episodes, awaits_evaluator=turn > 0)
        self._plotter.refresh()
        self._take_evaluation(wait=turn)
        self._spectator.refresh()
        if self._on_update:
            # With NaN for the empty cells, a callback need not check whether any episode has ended.
            self._was_told_to_stop = bool(self._on_update(dict.fromkeys(METRICS, math.nan) | row))
        if self._evaluator and self._evaluator.due and not self._succeeded() and not self._spent():
            self._submit(self._evaluator, every_mode=False)

    def reason_to_stop(self, before_waiting: Callable[[], None]) -> str | None:
        if spent := self._spent():
            before_waiting()
            self._evaluate_last_weights()
        if self._succeeded():
            return "solved" if self._progress.solved else "met the marks with help"
        return spent

    def finish(self, wait: float) -> None:
        """Bring the plots and clips up to date, waiting at most this long for each clip."""
        self._plotter.draw()
        self._spectator.refresh(wait)

    def _spent(self) -> str | None:
        run = self._config.run
        if self._was_told_to_stop:
            return "stopped by on_update"
        if self._progress.steps >= run.total_steps:
            return "out of steps"
        return "out of time" if run.max_seconds and self._recorder.seconds >= run.max_seconds else None

    def _succeeded(self) -> bool:
        return self._progress.met_marks and self._config.run.stop_when_solved

    def _evaluators_turn(self) -> float:
        """The seconds to wait for an evaluation that has outlasted an update. With no core free, turns are quicker."""
        if not (self._evaluator and self._evaluator.busy and self._evaluator.crowds_learner):
            return 0.0
        run = self._config.run
        seconds_left = (run.max_seconds or math.inf) - self._recorder.seconds
        return max(min(_LONGEST_TURN_SECONDS, run.rank_seconds / 4, seconds_left), 0.0)

    def _evaluate_last_weights(self) -> None:
        patience = min(_LAST_EVALUATION_SECONDS, self._config.run.rank_seconds / 2)  # other ranks wait meanwhile
        deadline = time.monotonic() + patience
        self._take_evaluation(patience)
        unscored = self._progress.evaluated_update < self._progress.update
        if self._evaluator and not self._evaluator.busy and unscored and not self._succeeded():
            self._submit(self._evaluator, every_mode=True)
            self._take_evaluation(max(deadline - time.monotonic(), 0))

    def _submit(self, evaluator: Evaluator, every_mode: bool) -> None:
        self._submitted = dataclasses.replace(self._progress, seconds=self._recorder.seconds)
        evaluator.submit(self._progress.update, self._recorder.average.weights, every_mode)

    def _take_evaluation(self, wait: float) -> None:
        if not (self._evaluator and (evaluation := self._evaluator.result(wait))):
            return
        helped, steps = self._config.helped_by_ram, self._submitted.steps
        waited = self._recorder.seconds - self._submitted.seconds
        verdict = Verdict(
            update=evaluation.version,
            steps=steps,
            met_marks=evaluation.met_marks,
            solved=evaluation.met_marks and not helped,
            rank=evaluation.rank,
            figures=evaluation.figures(),
            stage_figures=[vars(score) for score in evaluation.stage_scores],
            held_out_figures=[vars(score) for score in evaluation.held_out],
            sharpness=self._evaluator.sharpness,
            # The bounds hold even if the wall clock was set, or the machine slept, meanwhile.
            greedy_age=min(max(time.time() - evaluation.greedy_ended_at, 0), waited),
        )
        with self._interrupts.held():
            is_best = self._recorder.record_evaluation(verdict, self._evaluator.weights)
        self._display.evaluation = evaluation.description + " (with help from RAM)" * helped
        if evaluation.greedy_replay:
            self._spectator.offer(evaluation.greedy_replay, steps, is_best)
