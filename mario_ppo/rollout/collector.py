"""Gathers transitions: an actor chooses the actions, and the workers play them."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array, Episode, Step
from mario_ppo.errors import RunError
from mario_ppo.learning.algorithm import Actor, Experience, Transitions, Truncation
from mario_ppo.learning.networks.policy import Observations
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
    """What the workers have reported so far in a rollout."""

    def __init__(self, steps: int, consoles: int) -> None:
        self.rewards, self.ended = np.zeros((steps, consoles), np.float32), np.zeros((steps, consoles), bool)
        self.episodes: list[Episode] = []
        self.truncations: list[Truncation] = []

    def add(self, step: int, group: slice, result: Step) -> list[int]:
        """Gives the consoles whose episodes ended."""
        finished = [episode.slot for episode in result.episodes]
        self.rewards[step, group], self.ended[step, finished] = result.rewards[group], True
        self.episodes += result.episodes
        self.truncations += [
            Truncation(step, e.slot, e.last_observation) for e in result.episodes if e.last_observation
        ]
        return finished


class Collector(Generic[Experience]):
    def __init__(self, pool: Pool, actor: Actor[Experience], steps: int, seed: int, groups: int = 1) -> None:
        self.pool, self.actor, self.cancelled = pool, actor, threading.Event()
        self._steps, self._device = steps, actor.policy.device
        self._noise_keys = np.array([randomness.key(seed, "actions", slot) for slot in range(pool.count)], np.uint64)
        self._groups = [slice(pool.count * i // groups, pool.count * (i + 1) // groups) for i in range(groups)]
        self._steps_taken, self._emulating = 0, 0.0
        self._shown = {name: torch.from_numpy(array) for name, array in pool.observations.items()}
        self._pinned = {name: t.pin_memory() for name, t in self._shown.items()} if self._device.type == "cuda" else {}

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

    @torch.no_grad()
    def collect(self) -> Collected[Experience]:
        """Each group is set going as soon as it has its actions, and is waited for only when it needs the next."""
        started, self._emulating = time.perf_counter(), 0.0
        observations = {name: self._empty(self._steps + 1, like=shown) for name, shown in self._shown.items()}
        played, noise = _Played(self._steps, self.pool.count), self._noise()
        actions: list[Tensor] = []

        for step in range(self._steps + 1):
            if self.cancelled.is_set():
                raise RunError("collecting was cancelled")
            for group in self._groups:
                if step:
                    self.actor.end_episodes(played.add(step - 1, group, self._timed(self.pool.end_step)))
                seen = self._observe(observations, step, group)
                if step < self._steps:
                    actions.append(self.actor.act(seen, noise[step, group], group))
                    self._begin_step(actions[-1].cpu().numpy(), group)
        self._steps_taken += self._steps

        rewards, ended = self._to_device(played.rewards), self._to_device(played.ended)
        chosen = torch.cat(actions).view(*rewards.shape, *actions[0].shape[1:])
        experience = self.actor.experience(Transitions(observations, chosen, rewards, ended, played.truncations))
        paid = float(played.rewards.mean()), float(played.rewards.std()), float(played.rewards.sum())
        seconds = self._emulating, time.perf_counter() - started - self._emulating
        return Collected(experience, played.episodes, RolloutMetrics(*paid, *seconds))

    def _begin_step(self, chosen: Array, group: slice) -> None:
        actions, active = np.zeros((self.pool.count, *chosen.shape[1:]), chosen.dtype), np.zeros(self.pool.count, bool)
        actions[group], active[group] = chosen, True
        self._timed(lambda: self.pool.begin_step(actions, active if len(self._groups) > 1 else None))

    def _timed(self, call: Callable[[], T]) -> T:
        before = time.perf_counter()
        result = call()
        self._emulating += time.perf_counter() - before
        return result

    def _observe(self, observations: Observations, step: int, group: slice) -> Observations:
        for name, shown in self._shown.items():
            # The pinned buffer is free again by the next step, since fetching the actions waits for the GPU.
            source = self._pinned[name][group].copy_(shown[group]) if self._pinned else shown[group]
            observations[name][step, group].copy_(source, non_blocking=bool(self._pinned) and step < self._steps)
        return {name: tensor[step, group] for name, tensor in observations.items()}

    def _noise(self) -> Tensor:
        size = self.pool.spec.noise_size
        counters = (self._steps_taken * size + np.arange(self._steps * size)).reshape(-1, 1, size)
        return self._to_device(randomness.uniform(self._noise_keys[:, None], counters).astype(np.float32))

    def _empty(self, steps: int, like: Tensor) -> Tensor:
        return torch.empty((steps, *like.shape), dtype=like.dtype, device=self._device)

    def _to_device(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)
