"""A3C's processes: actor-learners that never wait for each other, and their parent, which replaces one that fails."""

import collections
import functools
import itertools
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from mario_ppo.base import randomness
from mario_ppo.base.batch import Episode, Task
from mario_ppo.base.heartbeat import heartbeat
from mario_ppo.config import Config
from mario_ppo.learning.algorithm import Plan, Schedule
from mario_ppo.learning.assembly import make_a3c
from mario_ppo.learning.device import set_up_torch
from mario_ppo.learning.networks.actor_critic import ActorCritic, make_policy
from mario_ppo.learning.networks.policy import Policy, as_arrays, as_tensors
from mario_ppo.learning.optimizing.shared_model import LocalCopy, SharedModel
from mario_ppo.learning.state import LearnerState
from mario_ppo.rollout.collector import Collected, Collector, State
from mario_ppo.rollout.records import RolloutMetrics
from mario_ppo.workers.child import ChildFailed, Failures, Helper, start_helper
from mario_ppo.workers.pool import Pool
from mario_ppo.workers.shared import SharedWeights

MemberState = tuple[LearnerState | None, State | None]
Request = tuple[object, ...]
"""The arguments of `ActorLearner.learn`."""

_REQUESTS_AHEAD = 2  # so that an actor-learner has its next request already when it sends a report
_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Report:
    collected: Collected[dict[str, float]]
    """Its experience is used up already, so the update's numbers stand in its place."""

    learner: LearnerState
    rollout: State


class ActorLearner:
    """It plays its own consoles with its own copy of the network, and updates the shared model."""

    def __init__(
        self, config: Config, task: Task, shared: SharedModel, first: SharedWeights, number: int, device: torch.device
    ) -> None:
        """The `first` weights give any parts of the network that are frozen, and so are not in the shared model."""
        set_up_torch(int(config.run.threads))
        consoles, seed = config.rollout.consoles, randomness.key(config.run.seed, "actor-learner", number)
        policy = make_policy(task.spec, config.network, seed)
        assert isinstance(policy, ActorCritic)
        policy.load_weights(first.read()[1])
        self._a3c = make_a3c(policy.to(device), shared, number, config.ppo, consoles)
        self._pool = Pool(task, consoles, seed, workers=0)
        self._collector = Collector(self._pool, self._a3c.actor(), config.rollout.rollout_steps, seed)

    def start(self, learner: LearnerState | None, rollout: State | None) -> None:
        """Start afresh, or from a report."""
        if learner:
            self._a3c.targets.load_state_dict(as_tensors(learner.targets))
        self._collector.start(rollout)

    def learn(self, rollouts: int, orders: object, plan: Plan) -> Report:
        losses: list[dict[str, Tensor]] = []
        played: list[RolloutMetrics] = []
        episodes: list[Episode] = []
        started = time.perf_counter()
        for _ in range(rollouts):
            collected = self._collector.collect(orders)
            losses.append(self._a3c.update(collected.experience, plan))
            played.append(collected.metrics)
            episodes += collected.episodes
            heartbeat()

        means = {name: float(torch.stack([each[name] for each in losses]).mean()) for name in losses[0]}
        rollout = RolloutMetrics.in_turn(played)
        collecting = rollout.emulation_seconds + rollout.inference_seconds
        means |= {"waiting_seconds": collecting, "update_seconds": time.perf_counter() - started - collecting}
        learner = LearnerState(targets=as_arrays(self._a3c.targets.state_dict()))
        return Report(Collected(means, episodes, rollout), learner, self._collector.state())

    def close(self) -> None:
        self._pool.close()


def spread_over_gpus(policy_on: torch.device, asked_for: str, learners: int, gpus: int) -> list[torch.device]:
    """Unless the user has asked for one GPU by its number, the actor-learners take all of them in turn."""
    if policy_on.type != "cuda" or ":" in asked_for:
        return [policy_on] * learners
    return [torch.device("cuda", number % gpus) for number in range(learners)]


class Member:
    """One actor-learner, with its state as of its last report. A replacement starts from that."""

    def __init__(self, role: str, start: Callable[[], Helper]) -> None:
        self.state: MemberState = None, None
        self._start, self._failures = start, Failures(role)
        self._helper = start()
        self._is_set_up = False
        self._unanswered: collections.deque[str] = collections.deque()

    def keep_busy(self, request: Request) -> None:
        if not self._is_set_up:
            self._send("start", *self.state)
            self._is_set_up = True
        while "start" not in self._unanswered and len(self._unanswered) < _REQUESTS_AHEAD:
            self._send("learn", *request)

    def report(self) -> Report | None:
        """Its next report, if that has come."""
        if not (self._unanswered and self._helper.ready()):
            return None
        try:
            report: Report | None = self._helper.receive()
        except ChildFailed as failure:
            self._helper.close()
            self._failures.note(failure)
            self._helper, self._is_set_up = self._start(), False
            self._unanswered.clear()
            return None
        self._unanswered.popleft()
        if report:
            self.state = report.learner, report.rollout
        return report

    def close(self) -> None:
        self._helper.close()

    def _send(self, method: str, *arguments: object) -> None:
        self._unanswered.append(method)
        self._helper.send(method, *arguments)


class Crew:
    """To the training loop it is both the collector and the learner. The actor-learners do those jobs on their own, so
    collecting is waiting for as many reports as there are actor-learners, and updating is copying the shared model.
    """

    def __init__(self, config: Config, task: Task, policy: Policy, schedule: Schedule) -> None:
        self.policy, self._schedule, learners = policy, schedule, config.a3c.actor_learners
        self._shared = SharedModel(policy, config.ppo, optimizers=1 if config.a3c.shared_statistics else learners)
        self._local, first = LocalCopy(policy, self._shared), SharedWeights(policy.weights())
        self._rollouts = math.ceil(config.a3c.report_steps / config.rollout.steps_per_update)  # in each report
        self._steps, self.steps_per_update = 0, learners * self._rollouts * config.rollout.steps_per_update
        self.members: list[Member] = []
        devices = spread_over_gpus(policy.device, config.run.device, learners, torch.cuda.device_count())
        for number, device in enumerate(devices):
            role = f"actor-learner {number + 1}"
            build = functools.partial(ActorLearner, config, task, self._shared, first, number, device)
            start = functools.partial(start_helper, role, build, config.run.workers == 0, config.run.hang_seconds)
            self.members.append(Member(role, start))
        self._turns = itertools.cycle(self.members)

    def start(self, learner: LearnerState | None, members: Mapping[str, MemberState], updates: int) -> None:
        self._steps = updates * self.steps_per_update
        self._shared.load_statistics(learner.optimizer if learner else {})
        for number, state in members.items():
            self.members[int(number)].state = state

    def collect(self, orders: object) -> Collected[list[dict[str, float]]]:
        request = self._rollouts, orders, self._schedule.plan(self._steps)
        reports = [self._next_report(request).collected for _ in self.members]
        self._steps += self.steps_per_update
        episodes, metrics = [e for report in reports for e in report.episodes], [report.metrics for report in reports]
        return Collected([report.experience for report in reports], episodes, RolloutMetrics.joined(metrics))

    def update(self, experience: list[dict[str, float]], plan: Plan) -> dict[str, Tensor]:
        self._local.synchronize()
        means = {name: fmean(own[name] for own in experience) for name in experience[0]}
        return {
            name: torch.tensor(x) for name, x in (means | {"gradient_steps": self._rollouts * len(experience)}).items()
        }

    def state(self) -> LearnerState:
        return LearnerState(self._shared.statistics())

    def cancel(self) -> None:
        while self.members:
            self.members.pop().close()

    def _next_report(self, request: Request) -> Report:
        """From whichever actor-learner has one. Meanwhile each is given `request` whenever it has room for one."""
        while True:
            for member in itertools.islice(self._turns, len(self.members)):
                member.keep_busy(request)
                if report := member.report():
                    return report
            time.sleep(_POLL_SECONDS)
