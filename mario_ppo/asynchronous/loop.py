"""A3C's loop. It only watches: the actor-learners collect and update on their own, and report now and then."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from mario_ppo.asynchronous.crew import Crew
from mario_ppo.explore.curriculum import Curriculum
from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.networks.policy import Policy
from mario_ppo.learning.optimizing.shared_model import LocalCopy
from mario_ppo.rollout.records import RolloutMetrics
from mario_ppo.runs.metrics import UpdateMetrics
from mario_ppo.schedule import Schedule
from mario_ppo.training import Monitor, check_finite


@dataclass
class AsynchronousTraining:
    crew: Crew
    policy: Policy
    """The shared model as it was at the last update. This is what is scored and saved."""

    local: LocalCopy
    curriculum: Curriculum
    schedule: Schedule
    rollouts: int
    """In each report."""

    steps: int = 0

    def run(self, monitor: Monitor) -> str:
        """Train until the monitor gives a reason to stop. An update is as many reports as there are actor-learners."""
        while not (reason := monitor.reason_to_stop()):
            orders = self.curriculum.orders(self.steps, self.schedule.phase(self.steps))
            plan = Plan(self.steps, self.schedule.lr_share(self.steps), self.schedule.entropy_share(self.steps))
            reports = [self.crew.next_report((self.rollouts, orders, plan)).metrics for _ in self.crew.members]
            metrics = self._joined(reports)
            self.steps += metrics.steps

            self.local.synchronize()
            check_finite(metrics.losses, self.policy, update=self.steps // metrics.steps)
            self.curriculum.observe(metrics.episodes)
            monitor.record(metrics)
        return reason

    def _joined(self, reports: Sequence[UpdateMetrics]) -> UpdateMetrics:
        losses = {name: fmean(report.losses[name] for report in reports) for name in reports[0].losses}
        return UpdateMetrics(
            sum(report.steps for report in reports),
            losses | {"gradient_steps": self.rollouts * len(reports)},
            RolloutMetrics.joined([report.rollout for report in reports]),
            [episode for report in reports for episode in report.episodes],
            fmean(report.waiting_seconds for report in reports),
            fmean(report.update_seconds for report in reports),
        )
