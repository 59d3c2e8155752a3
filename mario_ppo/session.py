"""The parts of a training run that every rank has: started, kept in step, and shut down."""

import contextlib
import dataclasses
import math

import numpy as np

from mario_ppo import randomness
from mario_ppo.batch import Episode, Json, Task
from mario_ppo.config import Config
from mario_ppo.errors import RunError
from mario_ppo.explore.coach import Coach
from mario_ppo.explore.environment import GuidedTask
from mario_ppo.interrupts import Interrupted, Interrupts
from mario_ppo.learning.imitation import Imitation
from mario_ppo.learning.policy import Policy
from mario_ppo.learning.ppo import PPO
from mario_ppo.reporter import Reporter
from mario_ppo.rollout.collector import Collected, Collector, joined_measures
from mario_ppo.rollout.pipeline import InTurn, Overlapped, Pipeline
from mario_ppo.runs.checkpoint import Checkpoint
from mario_ppo.runs.recorder import Recorder
from mario_ppo.team import Team
from mario_ppo.terminal import tell
from mario_ppo.workers.pool import Pool

_SAME_ON_EVERY_RANK = "optimizer", "actor"


class Session:
    """Everything that it starts is closed by `stack`. Only rank 0 has a `recorder`."""

    def __init__(
        self,
        config: Config,
        policy: Policy,
        start: Checkpoint,
        recorder: Recorder | None,
        team: Team,
        interrupts: Interrupts,
        stack: contextlib.ExitStack,
    ) -> None:
        run, rollout, state = config.run, config.rollout, _state_of(team.rank, start.training or {})
        self._policy, self._team, self._interrupts = policy, team, interrupts
        self._head_starts = state.get("head_starts", [])
        self._steps_per_update = rollout.steps_per_update * team.size
        self.steps: int = start.progress.get("update", 0) * self._steps_per_update
        """Those learned from, on all ranks. Schedules go by them, so a search does not move those on."""

        mario = None
        if not config.other_game.env:
            head_starts = tuple(map(bytes.fromhex, self._head_starts))
            mario = dataclasses.replace(GuidedTask(**vars(config.mario)), head_starts=head_starts)
        task: Task = mario or config.task
        seed = randomness.key(run.seed, "rank", team.rank) if team.rank else run.seed
        assert isinstance(run.workers, int)
        with interrupts.held():  # so that no process is started without being closed
            pool = stack.enter_context(Pool(task, rollout.consoles, seed, run.workers, run.hang_seconds))
            self.reporter = Reporter(config, mario, recorder, interrupts, stack) if recorder else None

        self.coach = Coach(
            mario, config.guidance, run.seed, state.get("coach", {}), tell if recorder else lambda _: None
        )
        self.ppo = PPO(policy, config.ppo, rollout.consoles, seed, team)
        if "learner" in state:
            self.ppo.load_state(state["learner"])
        collector = Collector(pool, rollout.rollout_steps, seed, policy.device)
        self.pipeline: Pipeline = (Overlapped if rollout.overlap else InTurn)(collector, policy)
        stack.callback(self.pipeline.cancel)
        self.pipeline.start(state.get("rollout"))
        if len(set(team.gather(run.backend))) > 1:  # only some could search
            raise RunError("the native emulator is built on only some nodes: build it on all, or use --backend nes-py")
        team.set_patience(run.rank_seconds)
        if self.reporter:
            self.reporter.begin(f"{config.title} on {policy.device}")

    def imitation(self) -> Imitation | None:
        demonstration = self.coach.demonstration(self.steps)
        return Imitation(*demonstration) if demonstration else None

    def record(self, collected: Collected, measures: Json) -> None:
        weights = self._policy.weights()
        self.steps += self._steps_per_update
        if not all(map(math.isfinite, measures.values())) or not all(np.isfinite(w).all() for w in weights.values()):
            raise RunError(
                f"the loss or the weights became NaN in update {self.steps // self._steps_per_update}: "
                "start a new run from the last checkpoint with --init-from and a lower --lr"
            )
        state: Json = {"learner": self.ppo.state(), "rollout": self.pipeline.state()}
        own_episodes = [dataclasses.replace(episode, last_observation=None) for episode in collected.episodes]
        states, played, measured = zip(*self._team.gather((_own(state), own_episodes, collected.measures)), strict=True)
        episodes: list[Episode] = [episode for each in played for episode in each]
        self.coach.observe(episodes)
        if self.reporter:
            state |= {"coach": self.coach.state(), "head_starts": self._head_starts}
            state["other_ranks"] = {str(rank): each for rank, each in enumerate(states) if rank}
            guidance = {"guided_stages": len(self.coach.routes), "search_steps": self.coach.search_steps}
            measures = measures | joined_measures(measured) | guidance
            self.reporter.record(self._steps_per_update, measures, episodes, weights, state)

    def reason_to_stop(self) -> str | None:
        """Rank 0's, unless any rank has had a signal."""
        own = self.reporter.reason_to_stop(before_waiting=self.pipeline.cancel) if self.reporter else None
        reasons, signals = zip(*self._team.gather((own, self._interrupts.received)), strict=True)
        if received := next(filter(None, signals), None):
            raise Interrupted(received)
        reason: str | None = reasons[0]
        return reason

    def finish(self, wait: float) -> None:
        self.pipeline.cancel()
        if self.reporter:
            self.reporter.finish(wait)


def _own(state: Json) -> Json:
    return {part: {k: v for k, v in each.items() if k not in _SAME_ON_EVERY_RANK} for part, each in state.items()}


def _state_of(rank: int, state: Json) -> Json:
    own = state.get("other_ranks", {}).get(str(rank), {})
    return state | {part: state[part] | each for part, each in own.items()}
