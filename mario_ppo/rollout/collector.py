"""Gathers rollouts: step by step, with the learner choosing every action, or with the workers playing by themselves.

The weights that play a rollout depend only on its number, never on timing. A collector's state is the point at which
the next rollout began, so a resumed run collects that one again.
"""

import copy
import dataclasses
import itertools
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from mario_ppo.base.batch import NOT_FORCED, Array, Arrays, Episode, Task
from mario_ppo.errors import RunError
from mario_ppo.kernels.network import Blueprint
from mario_ppo.learning.algorithm import Actor, Experience, Transitions, Truncation
from mario_ppo.learning.device import pin_in_place
from mario_ppo.learning.experience import OnPolicyActor, Rollout
from mario_ppo.learning.networks.policy import Observations, Policy
from mario_ppo.rollout.playing import SelfPlaying, action_noise
from mario_ppo.rollout.records import RolloutMetrics, RolloutState
from mario_ppo.workers.pool import Pool
from mario_ppo.workers.shared import SharedArray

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
        self.arrays: Arrays = {}
        self.episodes: list[Episode] = []
        self.truncations: list[Truncation] = []
        self.emulation_seconds = 0.0

    def put(self, steps: int | slice, consoles: slice, arrays: Arrays) -> None:
        for name, part in arrays.items():
            if name not in self.arrays:
                self.arrays[name] = np.zeros(self.ended.shape + part.shape[self.ended[steps].ndim :], part.dtype)
            self.arrays[name][steps, consoles] = part

    def end(self, step: int, episode: Episode) -> None:
        self.ended[step, episode.slot] = True
        self.episodes.append(dataclasses.replace(episode, last_observation=None))
        if episode.last_observation:
            self.truncations.append(Truncation(step, episode.slot, episode.last_observation))

    def transitions(self, views: list[Observations], device: torch.device) -> Transitions:
        reported = {name: torch.from_numpy(array).to(device) for name, array in self.arrays.items()}
        actions, was_forced, ended = reported["actions"], None, torch.from_numpy(self.ended).to(device)
        if (forced := reported.get("forced_actions")) is not None:
            actions = torch.where(was_forced := forced != NOT_FORCED, forced, actions)
        rewards, progress, levels = reported["rewards"], reported.get("progress"), reported.get("levels")
        return Transitions(views[0], actions, rewards, ended, self.truncations, progress, was_forced, levels, views[1:])


class Collector(Generic[Experience]):
    """The actor chooses each step's actions, on any device, and the workers play them."""

    def __init__(self, pool: Pool, actor: Actor[Experience], steps: int, seed: int, groups: int = 1) -> None:
        self.pool, self.actor, self._cancelled = pool, actor, threading.Event()
        self._steps, self._steps_taken, self._seed, self._device = steps, 0, seed, actor.policy.device
        self._groups = [slice(pool.count * i // groups, pool.count * (i + 1) // groups) for i in range(groups)]
        self._shown = [{name: torch.from_numpy(array) for name, array in view.items()} for view in pool.views]
        if self._device.type == "cuda":
            for view in self._shown:
                for shown in view.values():
                    pin_in_place(shown, self._device, owner=self)

    @torch.no_grad()
    def collect(self, orders: object = None) -> Collected[Experience]:
        self.pool.direct(orders or self.pool.orders)
        started, played = time.perf_counter(), _Played(self._steps, self.pool.count)
        views = self._play(range(self._steps_taken, self._steps_taken + self._steps), played)
        self._steps_taken += self._steps
        experience, rewards = self.actor.experience(played.transitions(views, self._device)), played.arrays["rewards"]
        paid = float(rewards.mean()), float(rewards.std()), float(rewards.sum())
        seconds = played.emulation_seconds, time.perf_counter() - started - played.emulation_seconds
        return Collected(experience, played.episodes, RolloutMetrics(*paid, *seconds))

    def _play(self, steps: range, played: _Played) -> list[Observations]:
        """Gives what was seen. Each group is set going once it has its actions, and waited for when it needs more."""
        views = [{name: self._for_each_step(shown) for name, shown in view.items()} for view in self._shown]
        noise = action_noise(self._seed, range(self.pool.count), steps, self.pool.spec.noise_size)
        noise_there = torch.from_numpy(noise).to(self._device)
        for step, group in itertools.product(range(self._steps + 1), self._groups):
            if self._cancelled.is_set():
                raise RunError("collecting was cancelled")
            if step:
                self._end_step(step - 1, group, played)
            seen = self._observe(views, step, group)
            if step < self._steps:
                self._begin_step(
                    step, group, self.actor.act(seen, noise_there[step, group], group).cpu().numpy(), played
                )
        return views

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

    def kept(self, collected: Collected[Experience]) -> Collected[Experience]:
        """In a form that the next rollout leaves alone."""
        return collected

    def cancel(self) -> None:
        """Stop any collecting that another thread has under way."""
        self._cancelled.set()

    def _begin_step(self, step: int, group: slice, actions: Array, played: _Played) -> None:
        started, active = time.perf_counter(), np.zeros(self.pool.count, bool)
        played.put(step, group, {"actions": actions})
        active[group] = True
        self.pool.begin_step(played.arrays["actions"][step], active if len(self._groups) > 1 else None)
        played.emulation_seconds += time.perf_counter() - started

    def _end_step(self, step: int, group: slice, played: _Played) -> None:
        started, result = time.perf_counter(), self.pool.end_step()
        played.emulation_seconds += time.perf_counter() - started
        played.put(step, group, {name: array[group] for name, array in result.arrays().items()})
        for episode in result.episodes:
            played.end(step, episode)
        self.actor.end_episodes([episode.slot for episode in result.episodes])

    def _observe(self, views: list[Observations], step: int, group: slice) -> Observations:
        """Copy what the group's consoles show into `views`. Gives the policy's own part of that."""
        # A copy has ended before the workers write again, since fetching the actions waits for the GPU.
        need_not_wait = self._device.type == "cuda" and step < self._steps
        for kept, shown in zip(views, self._shown, strict=True):
            for name in shown:
                kept[name][step, group].copy_(shown[name][group], non_blocking=need_not_wait)
        return {name: tensor[step, group] for name, tensor in views[0].items()}

    def _for_each_step(self, like: Tensor) -> Tensor:
        return torch.empty((self._steps + 1, *like.shape), dtype=like.dtype, device=self._device)


def self_playing(task: Task, policy: Policy, blueprint: Blueprint, consoles: int, steps: int) -> SelfPlaying:
    weights = {name: SharedArray(tuple(tensor.shape), "float32") for name, tensor in policy.state_dict().items()}
    seen = [{n: SharedArray((steps + 1, consoles, *s), dtype) for n, (s, dtype) in v.items()} for v in task.spec.views]
    return SelfPlaying(task, blueprint, weights, seen)


class WorkersCollector(Collector[Rollout]):
    """On a CPU, each worker plays its whole share of a rollout, so none waits for another until the end.

    The pool's task is a `SelfPlaying`. What was seen lies in memory that the next rollout fills again.
    """

    def _play(self, steps: range, played: _Played) -> list[Observations]:
        task, actor = self.pool.task, self.actor
        assert isinstance(task, SelfPlaying) and isinstance(actor, OnPolicyActor)
        for name, tensor in actor.policy.state_dict().items():
            task.weights[name].view()[...] = tensor.numpy()
        shares = self.pool.call_each("play", steps)
        for consoles, share in shares:
            played.put(slice(None), consoles, share.arrays)
            played.emulation_seconds += share.emulation_seconds / len(shares)
        for step, episode in sorted(
            (e for _, share in shares for e in share.episodes), key=lambda e: (e[0], e[1].slot)
        ):
            played.end(step, episode)
        actor.note_played(*(torch.from_numpy(played.arrays.pop(name)) for name in ("log_probs", "values")))
        return [{name: torch.from_numpy(array.view()) for name, array in view.items()} for view in task.seen]

    def kept(self, collected: Collected[Rollout]) -> Collected[Rollout]:
        return copy.deepcopy(collected)


class Overlapped(Generic[Experience]):
    """During each update, a thread plays the next rollout with the weights from before that update."""

    def __init__(self, collector: Collector[Experience], learning: Policy) -> None:
        """The collector's actor has a copy of `learning`."""
        self._collector, self._learning, self._playing = collector, learning, collector.actor.policy
        self._thread = ThreadPoolExecutor(1, "collector")
        device = learning.device
        self._stream = torch.cuda.Stream(device, priority=-1) if device.type == "cuda" else None  # type: ignore[no-untyped-call]
        self._pending: Future[Collected[Experience]] = Future()

    def collect(self, orders: object) -> Collected[Experience]:
        """The orders hold from the first rollout that has not begun yet."""
        collected = self._collector.kept(self._pending.result())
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
        self._pending = self._thread.submit(self._play)
        if self._playing.device.type == "mps":  # two threads cannot use it at once
            self._pending.result()

    def _play(self) -> Collected[Experience]:
        if not self._stream:
            return self._collector.collect()
        with torch.cuda.stream(self._stream):  # so that no action waits behind the update's work
            collected = self._collector.collect()
        self._stream.synchronize()
        return collected
