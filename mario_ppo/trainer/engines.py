"""The parts of a run that differ between algorithms: what plays, what learns, and what is saved of them."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from mario_ppo.agents.model import Model
from mario_ppo.asynchronous.crew import Crew, spread_over_gpus
from mario_ppo.asynchronous.loop import AsynchronousTraining
from mario_ppo.base import randomness
from mario_ppo.base.batch import Task
from mario_ppo.config import Config
from mario_ppo.explore.curriculum import Curriculum
from mario_ppo.game.observations import prefix_of
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.learning.algorithm import Algorithm
from mario_ppo.learning.algorithms.distillation import Distillation, Teacher
from mario_ppo.learning.assembly import make_ppo, make_td3
from mario_ppo.learning.networks.actor_critic import ActorCritic
from mario_ppo.learning.networks.deterministic import DeterministicPolicy
from mario_ppo.learning.networks.policy import Policy
from mario_ppo.learning.optimizing.shared_model import LocalCopy, SharedModel
from mario_ppo.learning.state import LearnerState
from mario_ppo.learning.team import Team
from mario_ppo.rollout.pipeline import make_pipeline
from mario_ppo.runs.buffer_files import BufferFiles
from mario_ppo.runs.recorder import Recorder
from mario_ppo.schedule import Schedule
from mario_ppo.trainer.state import RankState, TrainingState
from mario_ppo.training import Monitor, Training
from mario_ppo.workers.pool import Pool


class Loop(Protocol):
    def run(self, monitor: Monitor) -> str: ...


class Engine(Protocol):
    """Making one starts its processes, and `stack` closes them."""

    def start(self, stored: TrainingState, updates: int, curriculum: Curriculum, schedule: Schedule) -> Loop:
        """Go on from `stored`, which is the state after that many updates."""

    def state(self) -> TrainingState:
        """With only the engine's own parts filled in."""

    def cancel(self) -> None:
        """Stop any playing that is under way."""


@dataclass(frozen=True)
class Parts:
    """What every engine is made from."""

    config: Config
    task: Task
    policy: Policy
    teachers: Mapping[Stage, Model]
    team: Team
    recorder: Recorder | None
    stack: contextlib.ExitStack


class Synchronous:
    """For PPO, DDPG and TD3: workers play, and this process learns."""

    def __init__(self, parts: Parts) -> None:
        run, rank = parts.config.run, parts.team.rank
        self._parts, self._seed = parts, randomness.key(run.seed, "rank", rank) if rank else run.seed
        assert isinstance(run.workers, int)
        self._pool = Pool(parts.task, parts.config.rollout.consoles, self._seed, run.workers, run.hang_seconds)
        parts.stack.enter_context(self._pool)

    def start(self, stored: TrainingState, updates: int, curriculum: Curriculum, schedule: Schedule) -> Loop:
        rollout, team = self._parts.config.rollout, self._parts.team
        own = stored.of_rank(team.rank)
        self._algorithm = self._make_algorithm(own.learner, schedule)
        if own.learner:
            self._algorithm.load_state(own.learner)
        self._pipeline = make_pipeline(self._pool, self._algorithm.actor(), rollout, self._seed)
        self._parts.stack.callback(self.cancel)
        self._pipeline.start(own.rollout)
        size = rollout.steps_per_update * team.size
        return Training(self._algorithm, self._pipeline, curriculum, schedule, team, self._seed, size, updates * size)

    def state(self) -> TrainingState:
        own = RankState(self._algorithm.state(), self._pipeline.state())
        ranks = self._parts.team.gather(own.without_shared_parts())
        others = {str(rank): each for rank, each in enumerate(ranks) if rank}
        return TrainingState(own.learner, own.rollout, other_ranks=others)

    def cancel(self) -> None:
        self._pipeline.cancel()

    def _make_algorithm(self, stored: LearnerState | None, schedule: Schedule) -> Algorithm[Any]:
        config, policy, recorder = self._parts.config, self._parts.policy, self._parts.recorder
        if isinstance(policy, ActorCritic):
            ppo = make_ppo(policy, config.ppo, config.rollout.consoles, self._seed, self._parts.team, config.full_pay)
            teachers = {
                ALL_STAGES.index(stage): Teacher(
                    model.policy.to(policy.device),
                    prefix_of(model.config.observation, config.observation),
                    model.sharpness,
                )
                for stage, model in self._parts.teachers.items()
            }
            return Distillation(ppo, teachers, "stage", schedule.teacher_weight) if teachers else ppo
        assert isinstance(policy, DeterministicPolicy) and recorder
        td3 = make_td3(policy, config.ppo, config.off_policy, config.rollout.consoles, self._seed)
        recorder.buffer_files = BufferFiles(recorder.folder.buffer, td3.replay.buffer)
        recorder.buffer_files.load(stored.off_policy.buffer_count if stored and stored.off_policy else 0)
        return td3


class Asynchronous:
    """For A3C: actor-learners play and learn, and this process records."""

    def __init__(self, parts: Parts) -> None:
        config, policy, learners = parts.config, parts.policy, parts.config.a3c.actor_learners
        self._parts = parts
        self._shared = SharedModel(policy, config.ppo, optimizers=1 if config.a3c.shared_statistics else learners)
        devices = spread_over_gpus(policy.device, learners, torch.cuda.device_count())
        self._crew = Crew(config, parts.task, self._shared, policy.weights(), devices)
        parts.stack.callback(self.cancel)
        self._is_cancelled = False

    def start(self, stored: TrainingState, updates: int, curriculum: Curriculum, schedule: Schedule) -> Loop:
        config, policy, members = self._parts.config, self._parts.policy, self._crew.members
        if stored.learner:
            self._shared.load_statistics(stored.learner.optimizer)
        for number, own in (stored.actor_learners or {}).items():
            members[int(number)].learner, members[int(number)].rollout = own.learner, own.rollout
        rollouts = math.ceil(config.a3c.report_steps / config.rollout.steps_per_update)
        steps = updates * len(members) * rollouts * config.rollout.steps_per_update
        local = LocalCopy(policy, self._shared)
        return AsynchronousTraining(self._crew, policy, local, curriculum, schedule, rollouts, steps)

    def state(self) -> TrainingState:
        members = enumerate(self._crew.members)
        reported = {str(number): RankState(each.learner, each.rollout) for number, each in members if each.rollout}
        return TrainingState(LearnerState(self._shared.statistics()), actor_learners=reported)

    def cancel(self) -> None:
        if not self._is_cancelled:
            self._is_cancelled = True
            self._crew.close()


def make_engine(parts: Parts) -> Engine:
    return Asynchronous(parts) if parts.config.network.algorithm == "a3c" else Synchronous(parts)
