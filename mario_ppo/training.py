"""The training loop: collect, update, record.

A console is one running copy of the game. The curriculum decides where its episodes start. A team has more than one
learner, or rank, only under torchrun. docs/how-it-works.md defines our other words.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Protocol

from mario_ppo.base.batch import Episode
from mario_ppo.base.interrupts import Interrupted, Interrupts
from mario_ppo.errors import RunError
from mario_ppo.learning.algorithm import Experience, Learner, Schedule
from mario_ppo.learning.team import Team
from mario_ppo.rollout.collector import Collected
from mario_ppo.rollout.records import RolloutMetrics
from mario_ppo.runs.metrics import UpdateMetrics


class Collects(Protocol[Experience]):
    def collect(self, orders: object) -> Collected[Experience]: ...

    def cancel(self) -> None:
        """Stop any playing that is under way."""


class Curriculum(Protocol):
    def prepare(self) -> bool:
        """Do a little of any work that must come before the next rollout. Gives whether there was some."""

    def orders(self, steps: int) -> object: ...

    def observe(self, episodes: Sequence[Episode]) -> None: ...


class Callback:
    """Logs, saves, scores or shows a run. It may stop the run, but never changes what is learned."""

    def on_update(self, metrics: UpdateMetrics) -> None:
        pass

    def reason_to_stop(self) -> str | None:
        return None


@dataclass
class Runner(Generic[Experience]):
    collector: Collects[Experience]
    algorithm: Learner[Experience]
    schedule: Schedule
    curriculum: Curriculum
    callbacks: Sequence[Callback]
    team: Team
    interrupts: Interrupts
    steps_per_update: int
    steps: int = 0
    """Environment steps trained on so far, summed over ranks."""

    def run(self) -> str:
        """Train until a callback gives a reason to stop, and return that reason."""
        while not (reason := self._reason_to_stop()):
            if not self.curriculum.prepare():
                self.update()
        self.collector.cancel()
        return reason

    def update(self) -> None:
        # Collect: every console plays `rollout_steps` steps with the policy.
        started = time.perf_counter()
        collected = self.collector.collect(self.curriculum.orders(self.steps))
        collected_at = time.perf_counter()

        # Update: the algorithm learns from those steps.
        tensors = self.algorithm.update(collected.experience, self.schedule.plan(self.steps))
        losses = {name: float(tensor) for name, tensor in tensors.items()}
        self.steps += self.steps_per_update
        self._check_finite(losses)
        seconds = collected_at - started, time.perf_counter() - collected_at

        # Record: every rank's curriculum notes how all the episodes went, and the callbacks log and save.
        each_ranks_episodes, rollouts = zip(*self.team.gather((collected.episodes, collected.metrics)), strict=True)
        episodes = [episode for own in each_ranks_episodes for episode in own]
        self.curriculum.observe(episodes)
        metrics = UpdateMetrics(self.steps_per_update, losses, RolloutMetrics.joined(rollouts), episodes, *seconds)
        for callback in self.callbacks:
            callback.on_update(metrics)

    def _reason_to_stop(self) -> str | None:
        """Ranks must stop together, so they share their reasons. A signal on any of them raises Interrupted."""
        own = next(filter(None, (callback.reason_to_stop() for callback in self.callbacks)), None)
        reasons, signals = zip(*self.team.gather((own, self.interrupts.received)), strict=True)
        if received := next(filter(None, signals), None):
            raise Interrupted(received)
        return next(filter(None, reasons), None)

    def _check_finite(self, losses: dict[str, float]) -> None:
        if not (all(map(math.isfinite, losses.values())) and self.algorithm.policy.is_finite()):
            raise RunError(
                f"the loss or the weights became NaN in update {self.steps // self.steps_per_update}: "
                "start a new run from the last checkpoint with --init-from and a lower --lr"
            )
