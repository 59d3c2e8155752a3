"""The actor-learners' processes, as their parent sees them. One that fails is replaced."""

import collections
import functools
import itertools
import time
from collections.abc import Callable, Sequence

import torch

from mario_ppo.asynchronous.actor_learner import ActorLearner, Report
from mario_ppo.base.batch import Arrays, Task
from mario_ppo.config import Config
from mario_ppo.evaluation.weights import SharedWeights
from mario_ppo.learning.optimizing.shared_model import SharedModel
from mario_ppo.learning.state import LearnerState
from mario_ppo.rollout.collector import State
from mario_ppo.workers.child import ChildFailed, Failures, Helper, start_helper

Request = tuple[object, ...]
"""The arguments of `ActorLearner.learn`."""

_REQUESTS_AHEAD = 2  # so that an actor-learner has its next request already when it sends a report
_POLL_SECONDS = 0.01


def spread_over_gpus(device: torch.device, learners: int, gpus: int) -> list[torch.device]:
    """A CUDA device without a number stands for all of them, which the actor-learners take in turn."""
    if device.type != "cuda" or device.index is not None:
        return [device] * learners
    return [torch.device("cuda", number % gpus) for number in range(learners)]


class Member:
    """One actor-learner, with its state as of its last report. A replacement starts from that."""

    def __init__(self, role: str, start: Callable[[], Helper]) -> None:
        self.learner: LearnerState | None = None
        self.rollout: State | None = None
        self._start, self._failures = start, Failures(role)
        self._helper = start()
        self._is_set_up = False
        self._unanswered: collections.deque[str] = collections.deque()

    def keep_busy(self, request: Request) -> None:
        if not self._is_set_up:
            self._send("start", self.learner, self.rollout)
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
            self.learner, self.rollout = report.learner, report.rollout
        return report

    def close(self) -> None:
        self._helper.close()

    def _send(self, method: str, *arguments: object) -> None:
        self._unanswered.append(method)
        self._helper.send(method, *arguments)


class Crew:
    def __init__(
        self, config: Config, task: Task, shared: SharedModel, weights: Arrays, devices: Sequence[torch.device]
    ) -> None:
        self.members: list[Member] = []
        first = SharedWeights(weights)
        for number, device in enumerate(devices):
            role = f"actor-learner {number + 1}"
            build = functools.partial(ActorLearner, config, task, shared, first, number, device)
            start = functools.partial(start_helper, role, build, config.run.workers == 0, config.run.hang_seconds)
            self.members.append(Member(role, start))
        self._turns = itertools.cycle(self.members)

    def next_report(self, request: Request) -> Report:
        """From whichever actor-learner has one. Meanwhile each is given `request` whenever it has room for one."""
        while True:
            for member in itertools.islice(self._turns, len(self.members)):
                member.keep_busy(request)
                if report := member.report():
                    return report
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        for member in self.members:
            member.close()
