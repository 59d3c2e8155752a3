"""The replay buffer: a ring of arrays that is allocated once, and holds each observation once.

An entry is an observation, with the step that was taken from it and a link to the entry that this step led to. Links
lead only to newer entries, so overwriting the oldest breaks none. Two kinds of entry have no step: the observation at
which an episode was cut short, and each console's newest observation, which gets its step from the next rollout.
"""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array, Arrays, Spec

if TYPE_CHECKING:
    from mario_ppo.learning.algorithm import Truncation

_ENDED = 0  # the link of a step that ended its episode, and so led nowhere


class Returns(NamedTuple):
    """For each of some entries: what followed it, over at most n steps."""

    rewards: Array
    """Their discounted sum."""

    later: Array
    """The entry that those steps led to."""

    discounts: Array
    """The weight of that entry's value. It is 0 if the episode ended."""


def entry_bytes(spec: Spec) -> int:
    return spec.observation_bytes + 4 * spec.actions + 9


class ReplayBuffer:
    """Entries are numbered from the start of the run. Number n lies in place n % capacity."""

    def __init__(self, spec: Spec, capacity: int, consoles: int) -> None:
        self.capacity, self.consoles = capacity, consoles
        self.observations = spec.allocate(capacity)
        self.actions, self.rewards = np.zeros((capacity, spec.actions), np.float32), np.zeros(capacity, np.float32)
        self.links = np.zeros(capacity, np.int32)
        """How many entries further on the next observation lies."""

        self.has_step = np.zeros(capacity, bool)
        self.count = 0
        """How many entries were ever added."""

        self._continues = False

    def add(self, observations: Arrays, actions: Array, rewards: Array, ended: Array, cuts: "list[Truncation]") -> None:
        """The arrays are steps x consoles, with one more step of observations, as in `Transitions`."""
        first = self.count - self.consoles * self._continues
        numbers = first + np.arange(rewards.size + self.consoles).reshape(-1, self.consoles)
        numbers[-1] += len(cuts)  # the newest observations stay last, where the next rollout begins
        cut_numbers = first + rewards.size + np.arange(len(cuts))
        links = np.where(ended, _ENDED, numbers[1:] - numbers[:-1])
        # The count moves first, so that a save after an interrupt knows which old entries can no longer be trusted.
        self.count, self._continues = int(numbers[-1, -1]) + 1, True

        places, played = numbers % self.capacity, numbers[:-1] % self.capacity
        for name, array in observations.items():
            self.observations[name][places] = array
        for cut, number in zip(cuts, cut_numbers, strict=True):
            links[cut.step, cut.console] = number - numbers[cut.step, cut.console]
            for name, array in cut.observation.items():
                self.observations[name][number % self.capacity] = array
        self.actions[played], self.rewards[played], self.links[played] = actions, rewards, links
        self.has_step[places[-1]] = self.has_step[cut_numbers % self.capacity] = False
        self.has_step[played] = True

    def draw(self, size: int, *stream: int | str) -> Array:
        """The places of `size` entries. All that have a step are equally likely."""
        places, missing = np.zeros(size, np.int64), np.arange(size)
        for attempt in itertools.count():
            uniform = randomness.uniform(randomness.key(*stream, attempt), missing)
            places[missing] = uniform * min(self.count, self.capacity)
            if not len(missing := missing[~self.has_step[places[missing]]]):
                break
        return places

    def returns(self, places: Array, n_steps: int, gamma: float) -> Returns:
        """Follows the links. An ending stops the sum for good; an entry without a step stops it at a value."""
        rewards, discounts = np.zeros(len(places), np.float32), np.ones(len(places), np.float32)
        for _ in range(n_steps):
            goes_on, links = self.has_step[places], self.links[places]
            rewards += discounts * self.rewards[places] * goes_on
            discounts[goes_on] *= gamma * (links[goes_on] != _ENDED)
            places = (places + links * goes_on) % self.capacity
        return Returns(rewards, places, discounts)

    @property
    def oldest(self) -> int:
        return max(self.count - self.capacity, 0)

    def entries(self, numbers: range) -> Arrays:
        places = np.arange(numbers.start, numbers.stop) % self.capacity
        return {name: array[places] for name, array in self._columns().items()}

    def put(self, first: int, entries: Arrays) -> None:
        """Take back what `entries` gave. Call `resume` after the last of them."""
        for name, array in entries.items():
            self._columns()[name][(first + np.arange(len(array))) % self.capacity] = array

    def resume(self, count: int, restored: Sequence[range]) -> int:
        """Drops any step that leads outside the `restored` entries. Gives how many entries are missing."""
        self.count, self._continues = count, False  # the consoles begin new episodes
        numbers = np.arange(self.oldest, count)
        present = np.zeros(len(numbers) + 1, bool)  # the last stands for all that are newer than `count`
        for each in restored:
            present[each.start - self.oldest : each.stop - self.oldest] = True
        places = numbers % self.capacity
        self.has_step[places] &= present[np.minimum(numbers + self.links[places], count) - self.oldest]
        return len(numbers) - int(present.sum())

    def _columns(self) -> Arrays:
        steps = {"actions": self.actions, "rewards": self.rewards, "links": self.links, "has_step": self.has_step}
        return steps | {f"observations.{name}": array for name, array in self.observations.items()}
