"""Plays a policy in the pool for one rollout at a time."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mario_ppo import randomness
from mario_ppo.batch import Arrays, Episode, Json
from mario_ppo.errors import RunError
from mario_ppo.learning.experience import Rollout
from mario_ppo.learning.policy import Observations, Policy
from mario_ppo.workers.pool import Pool


@dataclass(frozen=True)
class Collected:
    rollout: Rollout
    episodes: list[Episode]
    measures: dict[str, float]


def joined_measures(ranks: Sequence[dict[str, float]]) -> dict[str, float]:
    """The measures of the ranks' rollouts, which are of one size, as those of a single rollout."""
    joined = {name: fmean(rank[name] for rank in ranks) for name in ranks[0]}
    spreads = (rank["reward_std"] ** 2 + (rank["reward_mean"] - joined["reward_mean"]) ** 2 for rank in ranks)
    return joined | {"reward_std": fmean(spreads) ** 0.5, "reward_total": joined["reward_total"] * len(ranks)}


class _Ending(NamedTuple):
    step: int
    episode: Episode
    memory: Tensor | None
    """Every console's, after that step."""


def _wiped(memory: Tensor | None, ended: list[Episode]) -> Tensor | None:
    if memory is None or not ended:
        return memory
    return memory.index_fill(0, torch.tensor([episode.slot for episode in ended], device=memory.device), 0)


class Collector:
    def __init__(self, pool: Pool, steps: int, seed: int, device: torch.device) -> None:
        self.cancelled = threading.Event()
        self._pool, self._steps, self._device = pool, steps, device
        self._noise_keys = np.array([randomness.key(seed, "actions", slot) for slot in range(pool.count)], np.uint64)
        self._steps_taken = 0
        self._memory: Tensor | None = None
        self._shown = {name: torch.from_numpy(array) for name, array in pool.observations.items()}
        self._pinned = {name: t.pin_memory() for name, t in self._shown.items()} if device.type == "cuda" else {}

    def state(self) -> Json:
        state = {"steps_taken": self._steps_taken, "orders": self._pool.orders, "consoles": self._pool.states()}
        return state if self._memory is None else state | {"memory": self._memory.to("cpu", copy=True).numpy()}

    def load_state(self, state: Json | None) -> None:
        state = state or {}
        self._steps_taken = state.get("steps_taken", 0)
        if "memory" in state and self._pool.spec.resumes_episodes:
            self._memory = torch.tensor(state["memory"], device=self._device)
        self.direct(state.get("orders", {}))
        self._pool.load(state.get("consoles"))

    def direct(self, orders: Json) -> None:
        self._pool.direct(orders)

    @torch.no_grad()
    def collect(self, policy: Policy) -> Collected:
        started, emulating = time.perf_counter(), 0.0
        observations = {name: self._empty(self._steps + 1, like=shown) for name, shown in self._shown.items()}
        noise = self._noise()
        rewards = np.zeros((self._steps, self._pool.count), np.float32)
        decisions, endings = [], []
        first_memory = memory = policy.blank_memory(self._pool.count) if self._memory is None else self._memory

        for step in range(self._steps):
            if self.cancelled.is_set():
                raise RunError("collecting was cancelled")
            output = policy(self._observe(observations, step), memory)
            actions = output.distribution.sample(noise[step])
            decisions.append((actions, output.distribution.log_prob(actions), output.values))
            chosen = actions.cpu().numpy()

            before = time.perf_counter()
            result = self._pool.step(chosen)
            emulating += time.perf_counter() - before
            rewards[step] = result.rewards
            endings += [_Ending(step, episode, output.memory) for episode in result.episodes]
            memory = _wiped(output.memory, result.episodes)
        self._steps_taken, self._memory = self._steps_taken + self._steps, memory

        actions, log_probs, values = (torch.stack(column) for column in zip(*decisions, strict=True))
        last_values = policy(self._observe(observations, self._steps), memory).values
        ended, next_values = self._apply_endings(policy, endings, torch.cat([values[1:], last_values[None]]))
        seen = {name: tensor[:-1] for name, tensor in observations.items()}
        rollout = Rollout(seen, actions, log_probs, values, self._to_device(rewards), ended, next_values, first_memory)
        measures = {
            "reward_mean": float(rewards.mean()),
            "reward_std": float(rewards.std()),
            "reward_total": float(rewards.sum()),
            "emulation_seconds": emulating,
            "inference_seconds": time.perf_counter() - started - emulating,
        }
        return Collected(rollout, [ending.episode for ending in endings], measures)

    def _apply_endings(self, policy: Policy, endings: list[_Ending], next_values: Tensor) -> tuple[Tensor, Tensor]:
        """After an ending the pool shows the next episode, whose value must not count."""
        marks = np.zeros(next_values.shape, bool)
        for step, episode, _ in endings:
            marks[step, episode.slot] = True
        ended = self._to_device(marks)
        next_values = next_values.masked_fill(ended, 0)
        if cuts := [(step, e.slot, e.last_observation, memory) for step, e, memory in endings if e.last_observation]:
            steps, slots, last, memories = zip(*cuts, strict=True)
            own = [memory[slot] for memory, slot in zip(memories, slots, strict=True) if memory is not None]
            next_values[list(steps), list(slots)] = policy(
                self._stacked(last), torch.stack(own) if own else None
            ).values
        return ended, next_values

    def _observe(self, observations: Observations, step: int) -> Observations:
        for name, shown in self._shown.items():
            # The pinned buffer is free again by the next step, since fetching the actions waits for the GPU.
            source = self._pinned[name].copy_(shown) if self._pinned else shown
            observations[name][step].copy_(source, non_blocking=bool(self._pinned) and step < self._steps)
        return {name: tensor[step] for name, tensor in observations.items()}

    def _noise(self) -> Tensor:
        size = self._pool.spec.noise_size
        counters = (self._steps_taken * size + np.arange(self._steps * size)).reshape(-1, 1, size)
        return self._to_device(randomness.uniform(self._noise_keys[:, None], counters).astype(np.float32))

    def _stacked(self, observations: tuple[Arrays, ...]) -> Observations:
        return {name: self._to_device(np.stack([each[name] for each in observations])) for name in self._shown}

    def _empty(self, steps: int, like: Tensor) -> Tensor:
        return torch.empty((steps, *like.shape), dtype=like.dtype, device=self._device)

    def _to_device(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)
