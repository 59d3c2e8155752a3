"""A batch of environments, as the workers, the collector and scoring see it. It says nothing of Mario."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Shapes = dict[str, tuple[tuple[int, ...], str]]
"""The shape and dtype of each part of an observation. A part with three dimensions is an image, channels first."""

NOT_FORCED = -1


@dataclass(frozen=True)
class Spec:
    """What a policy reads and what it chooses."""

    observations: Shapes
    actions: int
    """How many actions there are to choose from. If they are continuous, how many numbers make up one action."""

    continuous: bool = False
    resumes_episodes: bool = True
    """Whether loading a state returns to the middle of an episode. If not, it starts the next episode."""

    one_per_process: bool = False
    bounded: bool = True
    """Whether every number of a continuous action has bounds, for which -1 and 1 stand."""

    side_views: tuple[Shapes, ...] = ()
    """Further ways in which the game is shown. They are for a term of the loss, and the policy never sees them."""

    @property
    def views(self) -> tuple[Shapes, ...]:
        return self.observations, *self.side_views

    def allocate(self, count: int) -> Arrays:
        return self.allocate_views(count)[0]

    def allocate_views(self, count: int) -> list[Arrays]:
        return [{name: np.zeros((count, *shape), dtype) for name, (shape, dtype) in v.items()} for v in self.views]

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
    """Each array has an entry for each slot. A game leaves out those that mean nothing in it."""

    rewards: NDArray[np.float32]
    episodes: list[Episode]
    """The episodes that ended. Their slots already show the first observation of the next episode."""

    progress: NDArray[np.float32] | None = None
    """How far the step got, from 0 to 1. This alone sets its discount."""

    forced_actions: NDArray[np.int64] | None = None
    """The action that was played in place of the one given, or NOT_FORCED."""

    levels: NDArray[np.int64] | None = None
    """The number of the level that the step was played in."""

    def arrays(self) -> Arrays:
        return {name: field for name, field in vars(self).items() if isinstance(field, np.ndarray)}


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

    def make(self, slots: range, seed: int, *views: Arrays) -> BatchEnv:
        """An environment that writes into the arrays of its spec's `views`, which have a row for each of `slots`."""
