"""A worker that plays whole rollouts by itself, with the learner's weights. Nothing here imports torch."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array, Arrays, Episode, Spec, Task
from mario_ppo.base.heartbeat import heartbeat
from mario_ppo.kernels.network import Blueprint, Network
from mario_ppo.workers.shared import SharedArray


def action_noise(seed: int, slots: range, steps: range, size: int) -> Array:
    """Steps x slots x `size` numbers in [0, 1). Each slot has a stream of its own, whoever plays it."""
    keys = np.array([randomness.key(seed, "actions", slot) for slot in slots], np.uint64)
    counters = np.arange(steps.start * size, steps.stop * size).reshape(-1, 1, size)
    return randomness.uniform(keys[:, None], counters).astype(np.float32)


class Share(NamedTuple):
    """One worker's part of a rollout."""

    arrays: Arrays
    """Steps x its slots: those of each `Step`, and the `actions`, `log_probs` and `values` that were really played."""

    episodes: list[tuple[int, Episode]]
    """Each after the step with which it ended."""

    emulation_seconds: float


@dataclass(frozen=True)
class SelfPlaying:
    """A task whose environments can also `play`. The learner fills `weights`, and finds what was seen in `seen`."""

    task: Task
    blueprint: Blueprint
    weights: dict[str, SharedArray]
    seen: list[dict[str, SharedArray]]
    """For each view: one more than the rollout's steps x all slots."""

    @property
    def spec(self) -> Spec:
        return self.task.spec

    def make(self, slots: range, seed: int, *views: Arrays) -> Any:
        return _Player(self, slots, seed, views)


class _Player:
    def __init__(self, task: SelfPlaying, slots: range, seed: int, views: Sequence[Arrays]) -> None:
        self._env, self._network = task.task.make(slots, seed, *views), Network(task.blueprint)
        self._slots, self._seed = slots, seed
        self._weights = {name: array.view() for name, array in task.weights.items()}
        self._copies = [
            (shown[name], array.view()[:, slots.start : slots.stop : slots.step])
            for shown, kept in zip(views, task.seen, strict=True)
            for name, array in kept.items()
        ]

    def __getattr__(self, method: str) -> Any:
        return getattr(self._env, method)

    def play(self, steps: range) -> Share:
        self._network.load_weights(self._weights)
        rows: list[dict[str, Any]] = []
        episodes, emulating = [], 0.0
        for step, noise in enumerate(action_noise(self._seed, self._slots, steps, 1)):
            self._keep(step)
            actions, log_probs, values, _ = self._network.choose(self._env.observations, noise)
            started = time.perf_counter()
            result = self._env.step(actions)
            emulating += time.perf_counter() - started
            rows.append(result.arrays() | {"actions": actions, "log_probs": log_probs, "values": values})
            episodes += [(step, episode) for episode in result.episodes]
            heartbeat()
        self._keep(len(steps))
        return Share({name: np.stack([row[name] for row in rows]) for name in rows[0]}, episodes, emulating)

    def _keep(self, step: int) -> None:
        for shown, kept in self._copies:
            kept[step] = shown
