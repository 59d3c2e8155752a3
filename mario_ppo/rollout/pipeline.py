"""When rollouts are collected: between updates, or during them.

Either way, the weights that play a rollout depend only on its number, never on timing. A
pipeline's state is the point where the next rollout began, so a resumed run collects it again.
"""

import copy
import dataclasses
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic

from mario_ppo.learning.algorithm import Actor, Experience
from mario_ppo.rollout.collector import Collected, Collector, State
from mario_ppo.rollout.settings import RolloutSettings
from mario_ppo.workers.pool import Pool


class Pipeline(Generic[Experience]):
    """Collects each rollout when it is asked for, with the latest weights."""

    def __init__(self, pool: Pool, actor: Actor[Experience], settings: RolloutSettings, seed: int) -> None:
        self._collector = Collector(pool, actor, settings.rollout_steps, seed, settings.groups)

    def start(self, state: State | None) -> None:
        self._collector.start(state)

    def collect(self, orders: object) -> Collected[Experience]:
        """The next rollout. The orders hold from the first rollout that has not begun yet."""
        self._collector.pool.direct(orders)
        return self._collector.collect()

    def state(self) -> State:
        return self._collector.state()

    def cancel(self) -> None:
        """Stop any collecting that is under way."""


class Overlapped(Pipeline[Experience]):
    """During each update, a thread plays the next rollout with a copy of the weights from before that update."""

    def __init__(self, pool: Pool, actor: Actor[Experience], settings: RolloutSettings, seed: int) -> None:
        super().__init__(pool, copy.deepcopy(actor), settings, seed)
        self._learning, self._playing = actor.policy, self._collector.actor.policy
        self._thread = ThreadPoolExecutor(1, "collector")
        self._pending: Future[Collected[Experience]] = Future()

    def start(self, state: State | None) -> None:
        super().start(state)
        if state and state.actor:
            self._playing.load_weights(state.actor)
        self._begin()

    def collect(self, orders: object) -> Collected[Experience]:
        collected = self._pending.result()
        self._collector.pool.direct(orders)
        self._playing.load_state_dict(self._learning.state_dict())
        self._begin()
        return collected

    def state(self) -> State:
        return self._origin

    def cancel(self) -> None:
        self._collector.cancelled.set()
        self._thread.shutdown(wait=False)

    def _begin(self) -> None:
        self._origin = dataclasses.replace(self._collector.state(), actor=self._playing.weights())
        self._pending = self._thread.submit(self._collector.collect)
        if self._playing.device.type == "mps":  # two threads cannot use it at once
            self._pending.result()


def make_pipeline(pool: Pool, actor: Actor[Experience], settings: RolloutSettings, seed: int) -> Pipeline[Experience]:
    return (Overlapped if settings.overlap else Pipeline)(pool, actor, settings, seed)
