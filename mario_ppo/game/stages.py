"""The stages of both games, their names, and the level source that plays them."""

import bisect
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from mario_ppo.emulator.interface import Rom
from mario_ppo.errors import InputError

_WORLDS_WITH_PIPE_INTRO = {"smb": (1, 2, 4, 7), "lost-levels": (1, 3)}
_WORLDS = {"smb": 8, "lost-levels": 4}  # gym-super-mario-bros 7 cannot start the later worlds of The Lost Levels


class Stage(NamedTuple):
    world: int
    number: int
    rom: Rom = "smb"

    def __str__(self) -> str:
        return f"{self.world}-{self.number}"

    @property
    def area(self) -> int:
        """The game counts the walk to the pipe before some second stages as an area of its own."""
        return self.number + (self.world in _WORLDS_WITH_PIPE_INTRO[self.rom] and self.number >= 2)


ALL_STAGES = tuple(Stage(world, number) for world in range(1, 9) for number in range(1, 5))
"""Those of the first game."""


def parse_stage(name: object, rom: Rom = "smb") -> Stage:
    match = re.fullmatch(r"\s*([1-8])\s*[-_\u2013]\s*([1-4])\s*", str(name))
    if not match:
        raise InputError(f"there is no stage {repr(name)[:40]}: give one from 1-1 to 8-4, with four in each world")
    stage = Stage(int(match[1]), int(match[2]), rom)
    if stage.world > _WORLDS[rom]:
        raise InputError(f"{stage} of {rom} cannot be loaded: give a stage from 1-1 to {_WORLDS[rom]}-4")
    return stage


def parse_stages(names: str, rom: Rom = "smb") -> tuple[Stage, ...]:
    if names.strip().lower() == "all":
        return tuple(stage._replace(rom=rom) for stage in ALL_STAGES if stage.world <= _WORLDS[rom])
    return tuple(dict.fromkeys(parse_stage(name, rom) for name in names.strip(", ").split(",")))


class LevelSource(Protocol):
    """Says what is played. Each console may play another level, and on another cartridge."""

    def choose(self, draw: float, weights: Sequence[float]) -> Stage:
        """`draw` is uniform in [0, 1). `weights` is the curriculum's wish, or empty."""

    def number_of(self, stage: Stage) -> int:
        """How `Step.levels` tells it from the others."""


class Stages(NamedTuple):
    """A fixed list of levels."""

    stages: tuple[Stage, ...]

    def choose(self, draw: float, weights: Sequence[float]) -> Stage:
        edges = list(itertools.accumulate(weights or [1.0] * len(self.stages)))
        return self.stages[bisect.bisect(edges[:-1], draw * edges[-1])]

    def number_of(self, stage: Stage) -> int:
        return self.stages.index(stage) if stage in self.stages else -1
