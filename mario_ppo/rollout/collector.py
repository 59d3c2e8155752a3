"""Gathers transitions: an actor chooses the actions, and the workers play them."""

import threading
import time
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array, Episode
from mario_ppo.errors import RunError
from mario_ppo.learning.algorithm import Actor, Experience, Transitions, Truncation
from mario_ppo.learning.networks.policy import Observations
from mario_ppo.rollout.records import RolloutMetrics, RolloutState
from mario_ppo.workers.pool import Pool

State = RolloutState[Any, Any]


@dataclass(frozen=True)
class Collected(Generic[Experience]):
    experience: Experience
    episodes: list[Episode]
    """The episodes that ended during the rollout."""

    metrics: RolloutMetrics


class Collector(Generic[Experience]):
    def __init__(self, pool: Pool, actor: Actor[Experience], steps: int, seed: int) -> None:
        self.pool, self.actor, self.cancelled = pool, actor, threading.Event()
        self._steps, self._device = steps, actor.policy.device
        self._noise_keys = np.array([randomness.key(seed, "actions", slot) for slot in range(pool.count)], np.uint64)
        self._steps_taken = 0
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
        started, emulating = time.perf_counter(), 0.0
        observations = {name: self._empty(self._steps + 1, like=shown) for name, shown in self._shown.items()}
        noise = self._noise()
        rewards = np.zeros((self._steps, self.pool.count), np.float32)
        ended = np.zeros(rewards.shape, bool)
        actions, episodes, truncations = [], [], []

        for step in range(self._steps):
            if self.cancelled.is_set():
                raise RunError("collecting was cancelled")
            actions.append(self.actor.act(self._observe(observations, step), noise[step]))
            chosen = actions[-1].cpu().numpy()

            before = time.perf_counter()
            result = self.pool.step(chosen)
            emulating += time.perf_counter() - before

            finished = [episode.slot for episode in result.episodes]
            rewards[step], ended[step, finished] = result.rewards, True
            episodes += result.episodes
            truncations += [Truncation(step, e.slot, e.last_observation) for e in result.episodes if e.last_observation]
            self.actor.end_episodes(finished)
        self._observe(observations, self._steps)
        self._steps_taken += self._steps

        experience = self.actor.experience(
            Transitions(
                observations, torch.stack(actions), self._to_device(rewards), self._to_device(ended), truncations
            )
        )
        acting = time.perf_counter() - started - emulating
        metrics = RolloutMetrics(float(rewards.mean()), float(rewards.std()), float(rewards.sum()), emulating, acting)
        return Collected(experience, episodes, metrics)

    def _observe(self, observations: Observations, step: int) -> Observations:
        for name, shown in self._shown.items():
            # The pinned buffer is free again by the next step, since fetching the actions waits for the GPU.
            source = self._pinned[name].copy_(shown) if self._pinned else shown
            observations[name][step].copy_(source, non_blocking=bool(self._pinned) and step < self._steps)
        return {name: tensor[step] for name, tensor in observations.items()}

    def _noise(self) -> Tensor:
        size = self.pool.spec.noise_size
        counters = (self._steps_taken * size + np.arange(self._steps * size)).reshape(-1, 1, size)
        return self._to_device(randomness.uniform(self._noise_keys[:, None], counters).astype(np.float32))

    def _empty(self, steps: int, like: Tensor) -> Tensor:
        return torch.empty((steps, *like.shape), dtype=like.dtype, device=self._device)

    def _to_device(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)
