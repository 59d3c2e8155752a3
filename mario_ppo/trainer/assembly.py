"""Builds the parts of a runner from a run's settings and its stored state. Some of them start processes."""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mario_ppo.asynchronous import Crew
from mario_ppo.base import randomness
from mario_ppo.base.batch import Task
from mario_ppo.base.interrupts import Interrupts
from mario_ppo.base.terminal import tell
from mario_ppo.config import Config
from mario_ppo.config.sharing import shared_settings
from mario_ppo.errors import RunError
from mario_ppo.evaluation.evaluator import Evaluator, crowds_learner
from mario_ppo.evaluation.plans import EvaluationPlan, MarioPlan, ReturnPlan, SetPlan
from mario_ppo.explore.curriculum import Curriculum
from mario_ppo.explore.lessons import GuidedTask
from mario_ppo.explore.losses import guide_terms
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.starts import HeadStarts, Opening
from mario_ppo.learning.algorithm import Algorithm, Learner, Schedule
from mario_ppo.learning.algorithms.distillation import Teacher, distillation
from mario_ppo.learning.assembly import make_ppo, make_td3
from mario_ppo.learning.networks.actor_critic import ActorCritic
from mario_ppo.learning.networks.deterministic import DeterministicPolicy
from mario_ppo.learning.networks.policy import Policy
from mario_ppo.learning.state import LearnerState
from mario_ppo.learning.team import Team
from mario_ppo.learning.terms import Term
from mario_ppo.rollout.collector import Collector, Overlapped, WorkersCollector, self_playing
from mario_ppo.runs.buffer_files import BufferFiles
from mario_ppo.runs.checkpoint import Checkpoint
from mario_ppo.runs.dashboards import WandbLog
from mario_ppo.runs.display import Display, Plotter
from mario_ppo.runs.metrics import OnUpdate
from mario_ppo.runs.recorder import Recorder, Snapshot
from mario_ppo.trainer.callbacks import Budget, Evaluating, Recording, Showing
from mario_ppo.trainer.inheritance import read_teachers
from mario_ppo.trainer.state import RankState, TrainingState
from mario_ppo.training import Callback, Runner
from mario_ppo.viewing.run_maps import run_map
from mario_ppo.viewing.spectator import Spectator
from mario_ppo.workers.pool import Pool

_AnyCollector = Collector[Any] | Overlapped[Any] | Crew


@dataclass
class Assembly:
    """For one rank. Only rank 0 has a `recorder`. `stack` closes every process that is started."""

    config: Config
    policy: Policy
    start: Checkpoint
    recorder: Recorder | None
    team: Team
    interrupts: Interrupts
    stack: contextlib.ExitStack

    def __post_init__(self) -> None:
        config, rank = self.config, self.team.rank
        self._stored = TrainingState.from_json(self.start.training, config.game.rom)
        self._seed = randomness.key(config.run.seed, "rank", rank) if rank else config.run.seed
        openings = tuple(Opening(buttons=buttons) for buttons in self._stored.head_starts)
        self._mario = dataclasses.replace(config.mario, starts=HeadStarts(openings) if openings else None)

    def runner(self, callbacks: list[Callback]) -> Runner[Any]:
        config, team, recorder = self.config, self.team, self.recorder
        mario, advice = self._taught_task()
        task = config.task if config.other_game.env else GuidedTask(mario, config.guidance.trial_chance)
        curriculum = Curriculum(
            None if config.other_game.env else mario,
            config.guidance,
            config.run.seed,
            self._stored.coach,
            tell if recorder else lambda _: None,
            self._count_search_steps,
        )
        schedule = Schedule(config.ppo, [functools.partial(guide_terms, curriculum, self._seed), advice])
        updates, size = self.start.progress.get("update", 0), config.rollout.steps_per_update * team.size

        collector: _AnyCollector
        algorithm: Learner[Any]
        if config.network.algorithm == "a3c":  # its actor-learners both collect and update
            with self.interrupts.held():
                collector = algorithm = Crew(config, task, self.policy, schedule)
                self.stack.callback(collector.cancel)
            members = {name: (own.learner, own.rollout) for name, own in (self._stored.actor_learners or {}).items()}
            collector.start(self._stored.learner, members, updates)
            size = collector.steps_per_update
        else:
            algorithm = self._algorithm()
            collector = self._collector(task, algorithm)

        if len(set(team.gather(config.run.backend))) > 1:  # only some ranks could search
            raise RunError("the native emulator is built on only some nodes: build it on all, or use --backend nes-py")
        team.set_patience(config.run.rank_seconds)
        recording = Recording(lambda: self._snapshot(algorithm, collector, curriculum), recorder, self.interrupts)
        callbacks = [recording, *callbacks]
        return Runner(
            collector, algorithm, schedule, curriculum, callbacks, team, self.interrupts, size, updates * size
        )

    def watchers(self, recorder: Recorder, on_update: OnUpdate | None) -> tuple[Showing, Budget, Evaluating]:
        """Rank 0's callbacks, in the order in which they are called."""
        config, stack = self.config, self.stack
        if config.run.wandb and config.evaluation.eval_share and not config.other_game.env:
            config = config.updated({"video": True})
        run, wandb, evaluator = config.run, WandbLog(recorder.folder), None
        with self.interrupts.held():  # so that no process is started without being closed
            spectator = stack.enter_context(contextlib.closing(Spectator(recorder.folder, run, wandb.add_clip)))
            if config.evaluation.eval_share:
                evaluator = Evaluator(self._evaluation_plan(config), self.policy, config.evaluation, run, self.start)
                stack.callback(evaluator.close)
        if run.wandb:
            stack.push(lambda error_type, *_: wandb.close(failed=error_type is not None))
            wandb.open(run.wandb, shared_settings(config.values()))
            recorder.listeners.append(wandb.add)
        display = stack.enter_context(contextlib.closing(Display(f"{config.title} on {self.policy.device}", run)))
        budget = Budget(run, recorder, on_update)
        evaluating = Evaluating(config, evaluator, recorder, budget, spectator, self.interrupts)
        maps = functools.partial(run_map, config.game.rom, run.backend)
        plotter = Plotter(recorder.folder.path, config.title, config.reward.goal, maps)
        return Showing(display, plotter, spectator, recorder, evaluating.status), budget, evaluating

    def _evaluation_plan(self, config: Config) -> EvaluationPlan:
        if config.other_game.env:
            return ReturnPlan(config.other_task, config.evaluation)
        run = config.run
        # The learner waits for an evaluator that crowds it, which leaves its cores free.
        threads = int(run.threads) if run.workers and crowds_learner(run) else 1
        kind = SetPlan if config.game.played_stages[0].is_set else MarioPlan
        return kind(self._mario, config.evaluation, run.render or run.video, config.held_out_stages, threads)

    def _taught_task(self) -> tuple[MarioTask, Callable[[int], list[Term]]]:
        """Mario with a side view for each teacher who sees otherwise, and the source of their term of the loss."""
        config, models = self.config, read_teachers(self.config)
        views = [view for view in dict.fromkeys(m.config.observation for m in models) if view != config.observation]
        teachers = []
        for model in models:
            model.policy.temperature = 1  # at a lower one it would insist on an action even where any would do
            view = model.config.observation
            teachers.append(Teacher(model.policy.to(self.policy.device), views.index(view) if view in views else None))

        def advice(steps: int) -> list[Term]:
            weight = config.guidance.teacher_weight * config.ppo.annealed(config.guidance.teacher_floor, steps)
            return [distillation(teachers, weight)] if teachers else []

        return dataclasses.replace(self._mario, side_views=tuple(views)), advice

    def _algorithm(self) -> Algorithm[Any]:
        config, stored = self.config, self._stored.of_rank(self.team.rank).learner
        algorithm: Algorithm[Any]
        if isinstance(self.policy, ActorCritic):
            algorithm = make_ppo(self.policy, config.ppo, config.rollout.consoles, self._seed, self.team)
        else:
            assert isinstance(self.policy, DeterministicPolicy) and self.recorder
            algorithm = td3 = make_td3(self.policy, config.ppo, config.off_policy, config.rollout.consoles, self._seed)
            self.recorder.buffer_files = BufferFiles(self.recorder.folder.buffer, td3.replay.buffer)
            self.recorder.buffer_files.load(_buffer_count(stored))
        if stored:
            algorithm.load_state(stored)
        return algorithm

    def _collector(self, task: Task, algorithm: Algorithm[Any]) -> Collector[Any] | Overlapped[Any]:
        run, rollout = self.config.run, self.config.rollout
        assert isinstance(run.workers, int)
        kind: type[Collector[Any]] = Collector
        if self.policy.device.type == "cpu" and (blueprint := self.policy.blueprint()):
            kind, task = (
                WorkersCollector,
                self_playing(task, self.policy, blueprint, rollout.consoles, rollout.rollout_steps),
            )
        with self.interrupts.held():
            pool = self.stack.enter_context(Pool(task, rollout.consoles, self._seed, run.workers, run.hang_seconds))
        actor = copy.deepcopy(algorithm.actor()) if rollout.overlap else algorithm.actor()
        plain = kind(pool, actor, rollout.rollout_steps, self._seed, rollout.groups)
        collector = Overlapped(plain, algorithm.policy) if rollout.overlap else plain
        self.stack.callback(collector.cancel)
        collector.start(self._stored.of_rank(self.team.rank).rollout)
        return collector

    def _count_search_steps(self, steps: int) -> None:
        if self.recorder:
            with self.interrupts.held():
                self.recorder.record_search(steps)

    def _snapshot(self, algorithm: Learner[Any], collector: _AnyCollector, curriculum: Curriculum) -> Snapshot:
        state = TrainingState(algorithm.state(), coach=curriculum.state(), head_starts=self._stored.head_starts)
        if isinstance(collector, Crew):
            members = {str(number): RankState(*member.state) for number, member in enumerate(collector.members)}
            state = dataclasses.replace(state, actor_learners=members)
        else:
            own = RankState(state.learner, collector.state())
            others = {str(rank): each for rank, each in enumerate(self.team.gather(own.without_shared_parts())) if rank}
            state = dataclasses.replace(state, rollout=own.rollout, other_ranks=others)
        counts = state.coach.search_steps, len(state.coach.routes), _buffer_count(state.learner)
        return Snapshot(self.policy.weights(), state.to_json, *counts)


def _buffer_count(learner: LearnerState | None) -> int:
    return learner.off_policy.buffer_count if learner and learner.off_policy else 0
