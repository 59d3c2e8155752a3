"""What workers, the collector and the scorer ask of an environment. It says nothing of Mario."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Json = dict[str, Any]


@dataclass(frozen=True)
class Spec:
    observations: dict[str, tuple[tuple[int, ...], str]]
    """Shape and dtype by name. Three dimensions are an image, channels first."""

    actions: int
    """How many there are to choose from or, if continuous, how many numbers make one."""

    continuous: bool = False
    resumes_episodes: bool = True
    """Whether loading a state returns to the middle of an episode. If not, it starts the next."""

    one_per_process: bool = False

    def allocate(self, count: int) -> Arrays:
        return {name: np.zeros((count, *shape), dtype) for name, (shape, dtype) in self.observations.items()}

    @property
    def noise_size(self) -> int:
        """The random numbers that it takes to sample an action."""
        return self.actions if self.continuous else 1

    @property
    def observation_bytes(self) -> int:
        return sum(int(np.prod(shape)) * np.dtype(dtype).itemsize for shape, dtype in self.observations.values())


@dataclass(frozen=True)
class Episode:
    slot: int
    steps: int
    reward: float
    details: Json = field(default_factory=dict)
    last_observation: Arrays | None = None
    """Given if the episode was cut short, so that the value of what would have followed can be counted."""


@dataclass(frozen=True)
class Step:
    rewards: NDArray[np.float32]
    episodes: list[Episode]
    """Those that ended. Their slots already show the first observation of the next."""


class BatchEnv(Protocol):
    """Some slots of a batch, each playing episode after episode. A slot's play depends on no other slot."""

    observations: Arrays

    def load(self, states: list[Json] | None, alive: Callable[[], None]) -> None:
        """Start the slots, afresh or from `states()`. Call `alive` now and then if it takes long."""

    def step(self, actions: Array, active: NDArray[np.bool_] | None = None) -> Step:
        """Play one action in every slot, or in the active ones."""

    def direct(self, orders: Json) -> None:
        """Take the learner's orders on how episodes start from now on."""

    def states(self) -> list[Json]: ...

    def screen(self, index: int) -> NDArray[np.uint8]: ...

    def close(self) -> None: ...


class Task(Protocol):
    """A recipe for environments, small enough to send to a worker."""

    @property
    def spec(self) -> Spec: ...

    def make(self, slots: range, seed: int, observations: Arrays) -> BatchEnv:
        """An environment that writes into `observations`, which has a row for each of `slots`."""
