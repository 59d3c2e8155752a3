"""Starts the parts of a run that every rank has, and joins them into the training loop."""

import contextlib
import dataclasses

from mario_ppo.base.interrupts import Interrupted, Interrupts
from mario_ppo.base.terminal import tell
from mario_ppo.config import Config
from mario_ppo.errors import RunError
from mario_ppo.explore.curriculum import Curriculum
from mario_ppo.explore.environment import GuidedTask
from mario_ppo.learning.networks.policy import Policy
from mario_ppo.learning.team import Team
from mario_ppo.runs.checkpoint import Checkpoint
from mario_ppo.runs.metrics import OnUpdate, UpdateMetrics
from mario_ppo.runs.recorder import Recorder
from mario_ppo.schedule import Schedule
from mario_ppo.trainer.engines import Parts, make_engine
from mario_ppo.trainer.reporter import Reporter
from mario_ppo.trainer.state import Snapshot, TrainingState
from mario_ppo.trainer.teachers import read_teachers


class _StoppedInSearch(Exception):
    """Carries the reason for stopping out of the training loop."""


class Session:
    """One rank's side of a run, and the loop's monitor. `stack` closes everything that it starts.

    Only rank 0 is given a `recorder` and `on_update`.
    """

    def __init__(
        self,
        config: Config,
        policy: Policy,
        start: Checkpoint,
        recorder: Recorder | None,
        team: Team,
        interrupts: Interrupts,
        stack: contextlib.ExitStack,
        on_update: OnUpdate | None = None,
    ) -> None:
        run, stored = config.run, TrainingState.from_json(start.training)
        self._team, self._interrupts, self._head_starts = team, interrupts, stored.head_starts
        self._recorder, self._policy = recorder, policy
        mario, teachers = None, read_teachers(config)
        if not config.other_game.env:
            guide, views = config.guidance, tuple(teacher.config.observation for teacher in teachers.values())
            guided = GuidedTask(**vars(config.mario), trial_chance=guide.trial_chance * guide.has_trials)
            mario = dataclasses.replace(guided, head_starts=tuple(stored.head_starts), teachers_views=views)
        with interrupts.held():  # so that no process is started without being closed
            self._engine = make_engine(Parts(config, mario or config.task, policy, teachers, team, recorder, stack))
            self._reporter = Reporter(config, mario, recorder, interrupts, stack, on_update) if recorder else None

        announce = tell if recorder else lambda _: None
        self._curriculum = Curriculum(mario, config.guidance, run.seed, stored.coach, announce, self._during_search)
        schedule = Schedule(config.ppo, config.guidance)
        self._loop = self._engine.start(stored, start.progress.get("update", 0), self._curriculum, schedule)

        if len(set(team.gather(run.backend))) > 1:  # only some ranks could search
            raise RunError("the native emulator is built on only some nodes: build it on all, or use --backend nes-py")
        team.set_patience(run.rank_seconds)
        if self._reporter:
            self._reporter.begin(f"{config.title} on {policy.device}")

    def train(self) -> str:
        """Gives the reason for stopping."""
        try:
            return self._loop.run(self)
        except _StoppedInSearch as stop:
            return str(stop)

    def record(self, metrics: UpdateMetrics) -> None:
        snapshot = self._snapshot()
        if self._reporter:
            self._reporter.record(metrics, snapshot)

    def reason_to_stop(self) -> str | None:
        """Why training should stop, or None. Rank 0 decides; a signal on any rank raises Interrupted."""
        own = self._reporter.reason_to_stop(before_waiting=self._engine.cancel) if self._reporter else None
        reasons, signals = zip(*self._team.gather((own, self._interrupts.received)), strict=True)
        if received := next(filter(None, signals), None):
            raise Interrupted(received)
        reason: str | None = reasons[0]
        return reason

    def finish(self, wait: float) -> None:
        self._engine.cancel()
        if self._reporter:
            self._reporter.finish(wait)

    def _during_search(self, search_steps: int) -> None:
        """A budget also ends a search. The run is saved as of its last update, so resuming makes the same search."""
        if self._recorder:
            with self._interrupts.held():
                self._recorder.record_search(search_steps)
        if reason := self.reason_to_stop():
            raise _StoppedInSearch(reason)

    def _snapshot(self) -> Snapshot:
        state = dataclasses.replace(self._engine.state(), coach=self._curriculum.state(), head_starts=self._head_starts)
        return Snapshot(self._policy.weights(), state)
