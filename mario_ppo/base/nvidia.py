"""The machine's NVIDIA cards as their driver reports them, and the build of torch that suits them.

`scripts/environment.sh` runs this file before anything is installed, so it imports only the standard library.
"""

import contextlib
import math
import subprocess
from dataclasses import dataclass
from typing import NamedTuple

_INDEX = "https://download.pytorch.org/whl/"


class _Build(NamedTuple):
    name: str
    oldest_card: float
    newest_card: float
    """Cards are told apart by their compute capability."""

    oldest_driver: int
    oldest_torch: tuple[int, ...]
    newest_torch: tuple[int, ...]


_BUILDS = _Build("cu130", 7.5, math.inf, 580, (2, 9), (99, 0)), _Build("cu126", 5.0, 9.0, 525, (2, 6), (2, 14))


@dataclass(frozen=True)
class Card:
    name: str
    driver: int
    capability: float = 5.0
    """A driver before 510 cannot say. It is too old for any build, whatever the card."""

    @property
    def build(self) -> str | None:
        """The newest that runs here. None if the card or its driver is too old for every build."""
        return next((build.name for build in self._builds if self.driver >= build.oldest_driver), None)

    @property
    def driver_needed(self) -> int | None:
        return min((build.oldest_driver for build in self._builds), default=None)

    @property
    def _builds(self) -> list[_Build]:
        return [build for build in _BUILDS if build.oldest_card <= self.capability <= build.newest_card]


def find_cards() -> list[Card]:
    for fields in "name,driver_version,compute_cap", "name,driver_version":
        query = "nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"
        with contextlib.suppress(OSError, subprocess.SubprocessError, ValueError):
            answer = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30).stdout
            rows = (line.split(",") for line in answer.splitlines())
            return [Card(name, int(driver.partition(".")[0]), *map(float, rest)) for name, driver, *rest in rows]
    return []


def pip_arguments(name: str, installed: str) -> list[str]:
    """What pip needs to get this build: of the installed version of torch, or else of the nearest one that has it."""
    build, version = next(build for build in _BUILDS if build.name == name), installed.partition("+")[0]
    wanted = tuple(map(int, version.split(".")[:2]))
    major, minor = nearest = min(max(wanted, build.oldest_torch), build.newest_torch)
    return [
        f"torch=={version}+{name}" if nearest == wanted else f"torch=={major}.{minor}.*",
        "--index-url",
        _INDEX + name,
    ]


if __name__ == "__main__":
    print(next((card.build for card in find_cards() if card.build), "cpu"))
