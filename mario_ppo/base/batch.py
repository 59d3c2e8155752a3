"""A batch of environments, as the workers, the collector and scoring see it. It says nothing of Mario."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]


@dataclass(frozen=True)
class Spec:
    """What a policy reads and what it chooses."""

    observations: dict[str, tuple[tuple[int, ...], str]]
    """The shape and dtype of each part, by name. A part with three dimensions is an image, channels first."""

    actions: int
    """How many actions there are to choose from. If they are continuous, how many numbers make up one action."""

    continuous: bool = False
    resumes_episodes: bool = True
    """Whether loading a state returns to the middle of an episode. If not, it starts the next episode."""

    one_per_process: bool = False
    bounded: bool = True
    """Whether every number of a continuous action has bounds, for which -1 and 1 stand."""

    def allocate(self, count: int) -> Arrays:
        return {name: np.zeros((count, *shape), dtype) for name, (shape, dtype) in self.observations.items()}

    @property
    def noise_size(self) -> int:
        """How many random numbers it takes to sample one action."""
        return self.actions if self.continuous else 1

    @property
    def observation_bytes(self) -> int:
        return sum(int(np.prod(shape)) * np.dtype(dtype).itemsize for shape, dtype in self.observations.values())


@dataclass(frozen=True)
class Episode:
    """One that has ended. A game may say more about it in a subclass."""

    slot: int
    steps: int
    reward: float
    last_observation: Arrays | None = None
    """Given only if the episode was truncated, so that the critic can estimate what would have followed."""

    cut_short: bool = False
    """Whether our step limit ended it, and not the game or the game's own limit."""

    @property
    def cleared(self) -> bool:
        return False

    @property
    def is_whole(self) -> bool:
        """Whether it was played from the game's usual start."""
        return True


@dataclass(frozen=True)
class Step:
    rewards: NDArray[np.float32]
    episodes: list[Episode]
    """The episodes that ended. Their slots already show the first observation of the next episode."""


class BatchEnv(Protocol):
    """Some slots of a batch, each playing episode after episode. A slot's play depends on no other slot.

    States and orders are records of the environment's own type. Callers only carry them.
    """

    observations: Arrays

    def load(self, states: Sequence[Any] | None = None) -> None:
        """Start the slots: afresh, or from what `states` gave."""

    def step(self, actions: Array, active: NDArray[np.bool_] | None = None) -> Step:
        """Play one action in every slot, or only in the active ones."""

    def direct(self, orders: Any) -> None:
        """Take the curriculum's orders on how episodes start from now on."""

    def states(self) -> Sequence[Any]: ...

    def screen(self, index: int) -> NDArray[np.uint8]: ...

    def close(self) -> None: ...


class Task(Protocol):
    """A recipe for environments, small enough to send to a worker."""

    @property
    def spec(self) -> Spec: ...

    def make(self, slots: range, seed: int, observations: Arrays) -> BatchEnv:
        """An environment that writes into `observations`, which has a row for each of `slots`."""
