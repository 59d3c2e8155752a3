"""The stages of both games, their names, and the level source that plays them."""

import bisect
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from mario_ppo.emulator.interface import Rom
from mario_ppo.emulator.roms import cartridge
from mario_ppo.errors import InputError


class Layout(NamedTuple):
    name: str
    window: bytes
    """The level in the game's own format."""


class Stage(NamedTuple):
    world: int
    number: int
    rom: Rom = "smb"
    layout: Layout | None = None
    """A level that is played in place of the cartridge's own."""

    def __str__(self) -> str:
        return self.layout.name if self.layout else f"{self.world}-{self.number}"

    @property
    def area(self) -> int:
        return self.number if self.layout else cartridge(self.rom).area(self.world, self.number)

    @property
    def window(self) -> bytes:
        return self.layout.window if self.layout else b""

    @property
    def image(self) -> bytes:
        """The .nes file that has this stage."""
        return cartridge(self.rom).with_window(self.window)


ALL_STAGES = tuple(Stage(world, number) for world in range(1, 9) for number in range(1, 5))
"""Those of the first game."""


def parse_stage(name: object, rom: Rom = "smb") -> Stage:
    match = re.fullmatch(r"\s*([1-8])\s*[-_\u2013]\s*([1-4])\s*", str(name))
    if not match:
        raise InputError(f"there is no stage {repr(name)[:40]}: give one from 1-1 to 8-4, with four in each world")
    stage = Stage(int(match[1]), int(match[2]), rom)
    if stage.world > cartridge(rom).worlds:
        raise InputError(f"{stage} of {rom} cannot be loaded: give a stage from 1-1 to {cartridge(rom).worlds}-4")
    return stage


def parse_stages(names: str, rom: Rom = "smb") -> tuple[Stage, ...]:
    if names.strip().lower() == "all":
        return tuple(stage._replace(rom=rom) for stage in ALL_STAGES if stage.world <= cartridge(rom).worlds)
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
