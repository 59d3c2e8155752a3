"""When rollouts are collected: between updates, or during them.

Either way the weights that play a rollout depend only on its number, never on timing. A
pipeline's state is the point where the next rollout began, so a resumed run collects it again.
"""

import copy
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from mario_ppo.batch import Json
from mario_ppo.learning.policy import Policy
from mario_ppo.rollout.collector import Collected, Collector


class Pipeline(Protocol):
    def start(self, state: Json | None) -> None: ...

    def next(self, orders: Json) -> Collected:
        """The orders hold from the next rollout that begins."""

    def state(self) -> Json: ...

    def cancel(self) -> None: ...


class InTurn:
    def __init__(self, collector: Collector, policy: Policy) -> None:
        self._collector, self._policy = collector, policy

    def start(self, state: Json | None) -> None:
        self._collector.load_state(state)

    def next(self, orders: Json) -> Collected:
        self._collector.direct(orders)
        return self._collector.collect(self._policy)

    def state(self) -> Json:
        return self._collector.state()

    def cancel(self) -> None:
        pass


class Overlapped:
    """A thread plays the next rollout with a copy of the weights from before the update."""

    def __init__(self, collector: Collector, policy: Policy) -> None:
        self._collector, self._policy, self._actor = collector, policy, copy.deepcopy(policy)
        self._thread = ThreadPoolExecutor(1, "collector")
        self._pending: Future[Collected] = Future()
        self._origin: Json = {}

    def start(self, state: Json | None) -> None:
        self._collector.load_state(state)
        if state:
            self._actor.load_weights(state["actor"])
        self._begin()

    def next(self, orders: Json) -> Collected:
        collected = self._pending.result()
        self._collector.direct(orders)
        self._actor.load_state_dict(self._policy.state_dict())
        self._begin()
        return collected

    def state(self) -> Json:
        return self._origin

    def cancel(self) -> None:
        self._collector.cancelled.set()
        self._thread.shutdown(wait=False)

    def _begin(self) -> None:
        self._origin = self._collector.state() | {"actor": self._actor.weights()}
        self._pending = self._thread.submit(self._collector.collect, self._actor)
        if self._actor.device.type == "mps":  # which two threads cannot use at once
            self._pending.result()
