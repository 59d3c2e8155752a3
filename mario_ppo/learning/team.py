"""The learners that share one run. This team is a single learner; `trainer/ranks.py` has the one of many ranks."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")


class Team:
    """Every rank must make the same calls in the same order."""

    rank = 0
    size = 1

    def mean(self, tensor: "Tensor") -> "Tensor":
        return tensor

    def average_gradients(self, parameters: Iterable["Tensor"]) -> None:
        pass

    def gather(self, value: T) -> list[T]:
        """Each rank's value, in the order of the ranks."""
        return [value]

    def set_patience(self, seconds: float) -> None:
        """How long a call waits for a silent rank from now on."""


ALONE = Team()
