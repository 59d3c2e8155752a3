"""Gathers rollouts: an actor chooses the actions, and the workers play them.

The weights that play a rollout depend only on its number, never on timing. A collector's state is the point at which
the next rollout began, so a resumed run collects that one again.
"""

import dataclasses
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from mario_ppo.base import randomness
from mario_ppo.base.batch import NOT_FORCED, Array, Episode, Step
from mario_ppo.errors import RunError
from mario_ppo.learning.algorithm import Actor, Experience, Transitions, Truncation
from mario_ppo.learning.networks.policy import Observations, Policy
from mario_ppo.rollout.records import RolloutMetrics, RolloutState
from mario_ppo.workers.pool import Pool

T = TypeVar("T")
State = RolloutState[Any, Any]


@dataclass(frozen=True)
class Collected(Generic[Experience]):
    experience: Experience
    episodes: list[Episode]
    """The episodes that ended during the rollout."""

    metrics: RolloutMetrics


class _Played:
    """What the workers have reported so far in a rollout. Its arrays are steps x consoles."""

    def __init__(self, steps: int, consoles: int) -> None:
        self.ended = np.zeros((steps, consoles), bool)
        self.arrays: dict[str, Array] = {}
        self.episodes: list[Episode] = []
        self.truncations: list[Truncation] = []

    def add(self, step: int, group: slice, result: Step) -> list[int]:
        """Gives the consoles whose episodes ended."""
        self.arrays = self.arrays or {n: np.zeros_like(self.ended, part.dtype) for n, part in result.arrays().items()}
        for name, part in result.arrays().items():
            self.arrays[name][step, group] = part[group]
        self.ended[step, finished := [episode.slot for episode in result.episodes]] = True
        self.episodes += [dataclasses.replace(episode, last_observation=None) for episode in result.episodes]
        self.truncations += [Truncation(step, e.slot, seen) for e in result.episodes if (seen := e.last_observation)]
        return finished

    def transitions(self, views: list[Observations], actions: Tensor) -> Transitions:
        reported = {name: torch.from_numpy(array).to(actions.device) for name, array in self.arrays.items()}
        was_forced, ended = None, torch.from_numpy(self.ended).to(actions.device)
        if (forced := reported.get("forced_actions")) is not None:
            actions = torch.where(was_forced := forced != NOT_FORCED, forced, actions)
        rewards, progress, levels = reported["rewards"], reported.get("progress"), reported.get("levels")
        return Transitions(views[0], actions, rewards, ended, self.truncations, progress, was_forced, levels, views[1:])


class Collector(Generic[Experience]):
    def __init__(self, pool: Pool, actor: Actor[Experience], steps: int, seed: int, groups: int = 1) -> None:
        self.pool, self.actor, self._cancelled = pool, actor, threading.Event()
        self._steps, self._device = steps, actor.policy.device
        self._noise_keys = np.array([randomness.key(seed, "actions", slot) for slot in range(pool.count)], np.uint64)
        self._groups = [slice(pool.count * i // groups, pool.count * (i + 1) // groups) for i in range(groups)]
        self._steps_taken, self._emulating = 0, 0.0
        self._shown = [{name: torch.from_numpy(array) for name, array in view.items()} for view in pool.views]
        on_gpu = self._device.type == "cuda"
        self._pinned = [{name: t.pin_memory() for name, t in view.items() if on_gpu} for view in self._shown]

    @torch.no_grad()
    def collect(self, orders: object = None) -> Collected[Experience]:
        """Each group is set going as soon as it has its actions, and is waited for only when it needs the next."""
        self.pool.direct(orders or self.pool.orders)
        started, self._emulating = time.perf_counter(), 0.0
        views = [{name: self._for_each_step(shown) for name, shown in view.items()} for view in self._shown]
        played, noise = _Played(self._steps, self.pool.count), self._noise()
        actions: list[Tensor] = []

        for step in range(self._steps + 1):
            if self._cancelled.is_set():
                raise RunError("collecting was cancelled")
            for group in self._groups:
                if step:
                    self.actor.end_episodes(played.add(step - 1, group, self._timed(self.pool.end_step)))
                seen = self._observe(views, step, group)
                if step < self._steps:
                    actions.append(self.actor.act(seen, noise[step, group], group))
                    self._begin_step(actions[-1].cpu().numpy(), group)
        self._steps_taken += self._steps

        chosen, rewards = torch.unflatten(torch.cat(actions), 0, played.ended.shape), played.arrays["rewards"]
        experience = self.actor.experience(played.transitions(views, chosen))
        paid = float(rewards.mean()), float(rewards.std()), float(rewards.sum())
        seconds = self._emulating, time.perf_counter() - started - self._emulating
        return Collected(experience, played.episodes, RolloutMetrics(*paid, *seconds))

    def start(self, state: State | None = None) -> None:
        """Start the consoles: afresh, or from what `state` gave."""
        self.actor.memory = self.actor.policy.blank_memory(self.pool.count)
        if state:
            self._steps_taken = state.steps_taken
            self.pool.direct(state.orders)
            if state.memory is not None and self.pool.spec.resumes_episodes:
                self.actor.memory = torch.tensor(state.memory, device=self._device)
        self.pool.load(state.consoles if state else None)

    def state(self) -> State:
        memory = None if self.actor.memory is None else self.actor.memory.to("cpu", copy=True).numpy()
        return RolloutState(self._steps_taken, self.pool.orders, self.pool.states(), memory)

    def cancel(self) -> None:
        """Stop any collecting that another thread has under way."""
        self._cancelled.set()

    def _begin_step(self, chosen: Array, group: slice) -> None:
        actions, active = np.zeros((self.pool.count, *chosen.shape[1:]), chosen.dtype), np.zeros(self.pool.count, bool)
        actions[group], active[group] = chosen, True
        self._timed(lambda: self.pool.begin_step(actions, active if len(self._groups) > 1 else None))

    def _timed(self, call: Callable[[], T]) -> T:
        before = time.perf_counter()
        result = call()
        self._emulating += time.perf_counter() - before
        return result

    def _observe(self, views: list[Observations], step: int, group: slice) -> Observations:
        """Copy what the group's consoles show into `views`. Gives the policy's own part of that."""
        for kept, shown, pinned in zip(views, self._shown, self._pinned, strict=True):
            for name in shown:
                # The pinned buffer is free again by the next step, since fetching the actions waits for the GPU.
                source = pinned[name][group].copy_(shown[name][group]) if pinned else shown[name][group]
                kept[name][step, group].copy_(source, non_blocking=bool(pinned) and step < self._steps)
        return {name: tensor[step, group] for name, tensor in views[0].items()}

    def _noise(self) -> Tensor:
        size = self.pool.spec.noise_size
        counters = (self._steps_taken * size + np.arange(self._steps * size)).reshape(-1, 1, size)
        noise = randomness.uniform(self._noise_keys[:, None], counters).astype(np.float32)
        return torch.from_numpy(noise).to(self._device)

    def _for_each_step(self, like: Tensor) -> Tensor:
        return torch.empty((self._steps + 1, *like.shape), dtype=like.dtype, device=self._device)


class Overlapped(Generic[Experience]):
    """During each update, a thread plays the next rollout with the weights from before that update."""

    def __init__(self, collector: Collector[Experience], learning: Policy) -> None:
        """The collector's actor has a copy of `learning`."""
        self._collector, self._learning, self._playing = collector, learning, collector.actor.policy
        self._thread = ThreadPoolExecutor(1, "collector")
        self._pending: Future[Collected[Experience]] = Future()

    def collect(self, orders: object) -> Collected[Experience]:
        """The orders hold from the first rollout that has not begun yet."""
        collected = self._pending.result()
        self._collector.pool.direct(orders)
        self._playing.load_state_dict(self._learning.state_dict())
        self._begin()
        return collected

    def start(self, state: State | None) -> None:
        self._collector.start(state)
        if state and state.actor:
            self._playing.load_weights(state.actor)
        self._begin()

    def state(self) -> State:
        return self._origin

    def cancel(self) -> None:
        self._collector.cancel()
        self._thread.shutdown(wait=False)

    def _begin(self) -> None:
        self._origin = dataclasses.replace(self._collector.state(), actor=self._playing.weights())
        self._pending = self._thread.submit(self._collector.collect)
        if self._playing.device.type == "mps":  # two threads cannot use it at once
            self._pending.result()
