"""The training loop: collect, update, record.

A console is one running copy of the game. The curriculum decides where its episodes start. A team has more than one
learner, or rank, only under torchrun. docs/how-it-works.md defines our other words.
"""

import dataclasses
import math
import time
from dataclasses import dataclass
from typing import Generic, Protocol

from mario_ppo.base.batch import Episode
from mario_ppo.errors import RunError
from mario_ppo.explore.curriculum import Curriculum
from mario_ppo.learning.algorithm import Algorithm, Experience, Plan
from mario_ppo.learning.networks.policy import Policy
from mario_ppo.learning.on_policy.trials import escapes
from mario_ppo.learning.team import Team
from mario_ppo.learning.terms.imitation import imitation
from mario_ppo.rollout.collector import Collected
from mario_ppo.rollout.pipeline import Pipeline
from mario_ppo.rollout.records import RolloutMetrics
from mario_ppo.runs.metrics import UpdateMetrics
from mario_ppo.schedule import Schedule


class Monitor(Protocol):
    """Logs, saves and evaluates a run. It may stop the run, but never changes what is learned."""

    def record(self, metrics: UpdateMetrics) -> None: ...

    def reason_to_stop(self) -> str | None:
        """Why training should stop, or None."""


@dataclass
class Training(Generic[Experience]):
    algorithm: Algorithm[Experience]
    pipeline: Pipeline[Experience]
    curriculum: Curriculum
    schedule: Schedule
    team: Team
    seed: int
    steps_per_update: int
    steps: int = 0
    """Environment steps trained on so far, summed over ranks. A search's steps are not among them."""

    def run(self, monitor: Monitor) -> str:
        """Train until the monitor gives a reason to stop, and return that reason."""
        while not (reason := monitor.reason_to_stop()):
            # Collect: every console plays `rollout_steps` steps with the policy.
            orders = self.curriculum.orders(self.steps, self.schedule.phase(self.steps))
            started = time.perf_counter()
            collected = self.pipeline.collect(orders)
            collected_at = time.perf_counter()

            # Update: the algorithm learns from those steps.
            tensors = self.algorithm.update(collected.experience, self._plan())
            losses = {name: float(tensor) for name, tensor in tensors.items()}
            self.steps += self.steps_per_update
            check_finite(losses, self.algorithm.policy, update=self.steps // self.steps_per_update)
            waiting, updating = collected_at - started, time.perf_counter() - collected_at

            # Record: the curriculum notes how the episodes went, and the monitor logs and saves.
            episodes, rollout = self._from_all_ranks(collected)
            self.curriculum.observe(episodes)
            monitor.record(UpdateMetrics(self.steps_per_update, losses, rollout, episodes, waiting, updating))
            del collected  # frees this rollout before the next is collected
        return reason

    def _plan(self) -> Plan:
        """This update's learning rate and entropy weight and, while the guide is on, its losses."""
        terms = []
        if shown := self.curriculum.demonstration(self.steps):
            weight, stream = self.schedule.imitation_weight(shown.age), (self.seed, "imitation", self.steps)
            terms.append(imitation(shown.observations, shown.actions, shown.rows, weight, *stream))
        if self.curriculum.holds_trials:
            terms.append(escapes(self.schedule.guide.escape_weight))
        return Plan(self.steps, self.schedule.lr_share(self.steps), self.schedule.entropy_share(self.steps), terms)

    def _from_all_ranks(self, collected: Collected[Experience]) -> tuple[list[Episode], RolloutMetrics]:
        """Every rank sees every episode, so that all their curricula decide alike."""
        own = [dataclasses.replace(episode, last_observation=None) for episode in collected.episodes]
        episodes, metrics = zip(*self.team.gather((own, collected.metrics)), strict=True)
        return [episode for each in episodes for episode in each], RolloutMetrics.joined(metrics)


def check_finite(losses: dict[str, float], policy: Policy, update: int) -> None:
    if not (all(map(math.isfinite, losses.values())) and policy.is_finite()):
        raise RunError(
            f"the loss or the weights became NaN in update {update}: "
            "start a new run from the last checkpoint with --init-from and a lower --lr"
        )
