"""What is played: a cartridge's stages, levels that were written or generated, and sets of those."""

import bisect
import functools
import itertools
import re
import zlib
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple, Protocol

from mario_ppo.base.files import exists, expanded, is_folder
from mario_ppo.emulator.interface import Rom
from mario_ppo.emulator.roms import SHIPPED_ROMS, cartridge
from mario_ppo.errors import InputError
from mario_ppo.levels.encoding import Encoded, encode
from mario_ppo.levels.sets import parse_levels
from mario_ppo.levels.text import parse_level

_GENERATED = "generated"
_DASH = r"\s*[-_\u2013]\s*"

_level_set = functools.lru_cache(1024)(parse_levels)


class Stage(NamedTuple):
    """Making one reads no file, so a checkpoint opens even where its levels or its cartridge are missing."""

    world: int
    number: int
    rom: Rom = "smb"
    level: str = ""
    """A level file's path, or generated levels as `--levels` names them. The world and the number are then 0."""

    text: str = ""
    """The level itself, if it is not to be read from its file."""

    def __str__(self) -> str:
        return self.level or f"{self.world}-{self.number}"

    @property
    def title(self) -> str:
        return PurePath(str(self)).name

    @property
    def is_set(self) -> bool:
        """Whether it stands for several generated levels, of which each episode plays one."""
        return self.is_generated and len(self.numbers) > 1

    @property
    def is_generated(self) -> bool:
        return self.level.partition(":")[0] == _GENERATED

    @property
    def numbers(self) -> range:
        return _level_set(self.level).numbers if self.is_generated else range(0)

    def overlaps(self, other: "Stage") -> bool:
        ours, theirs = self.numbers, other.numbers
        return self == other or max(ours.start, theirs.start) < min(ours.stop, theirs.stop)

    def member(self, index: int) -> "Stage":
        """A set begins again after its last level. Any other stage is its own only member."""
        if not self.is_set:
            return self
        return self._replace(level=f"{_GENERATED}:{self.numbers[index % len(self.numbers)]}")

    @property
    def encoded(self) -> Encoded:
        return _encoded(self.level, self.text)

    @property
    def window(self) -> bytes:
        return self.encoded.window if self.level else b""

    @property
    def image(self) -> bytes:
        """The .nes file that has this stage."""
        return cartridge(self.rom).with_window(self.window)


@functools.lru_cache(1024)
def _encoded(level: str, text: str) -> Encoded:
    return encode(parse_level(text) if text else _level_set(level).level(0))


ALL_STAGES = tuple(Stage(world, number) for world in range(1, 9) for number in range(1, 5))
"""Those of the first game."""


def _own_stage(name: object, rom: Rom) -> Stage:
    if not (match := re.fullmatch(rf"\s*([1-8]){_DASH}([1-4])\s*", str(name))):
        raise InputError(f"there is no stage {repr(name)[:40]}: give one from 1-1 to 8-4, with four in each world")
    stage = Stage(int(match[1]), int(match[2]), rom)
    if stage.world > (worlds := _worlds(rom)):
        raise InputError(f"{stage} of {rom} cannot be loaded: give a stage from 1-1 to {worlds}-4")
    return stage


def _worlds(rom: Rom) -> int:
    return cartridge(rom).worlds if rom in SHIPPED_ROMS else 8


def parse_stage(name: object, rom: Rom = "smb") -> Stage:
    """The stage whose `str` is `name`."""
    is_level = re.search(rf"^\s*{_GENERATED}\b|[/\\]|\.level\s*$", str(name), re.IGNORECASE)
    return Stage(0, 0, rom, tidy_levels(str(name))) if is_level else _own_stage(name, rom)


def parse_stages(names: str, rom: Rom = "smb") -> tuple[Stage, ...]:
    """A cartridge's own stages, such as `all` or `1-1,2-1..3-4`."""
    every = [stage._replace(rom=rom) for stage in ALL_STAGES if stage.world <= _worlds(rom)]
    if names.strip().lower() == "all":
        return tuple(every)
    stages: list[Stage] = []
    for name in names.strip(", ").split(","):
        first, _, last = name.partition("..")
        low, high = (every.index(_own_stage(each, rom)) for each in (first, last if ".." in name else first))
        if low > high:
            raise InputError(f"there are no stages {name.strip()}: give the earlier one first")
        stages += every[low : high + 1]
    return tuple(dict.fromkeys(stages))


def tidy_levels(spec: str) -> str:
    """The one spelling that is stored. A path is made whole, so that a run resumes from any folder."""
    word, colon, _ = "".join(spec.split()).lower().partition(":")
    if word != _GENERATED:
        return str(path.resolve()) if spec and exists(path := expanded(spec)) else spec
    numbers = _level_set(spec).numbers
    return f"{word}:{numbers[0]}" + f"..{numbers[-1]}" * (len(numbers) > 1) if colon else word


def level_stages(spec: str, rom: Rom = "smb") -> tuple[Stage, ...]:
    """Each file is a stage of its own. Generated levels are one set."""
    stage = Stage(0, 0, rom, spec := tidy_levels(spec))
    if stage.is_generated or not is_folder(expanded(spec)):
        return (stage,)
    return tuple(stage._replace(level=str(path)) for path, _ in parse_levels(spec).files)


def levels_checksum(stages: Sequence[Stage]) -> str:
    """It tells whether level files have changed. Nothing, if there are none."""
    windows = [repr(stage.encoded).encode() for stage in stages if stage.level and not stage.is_generated]
    return f"{zlib.crc32(b''.join(windows)):08X}" if windows else ""


class LevelSource(Protocol):
    """Says what is played. Each console may play another level, and on another cartridge."""

    def choose(self, draw: float, weights: Sequence[float]) -> Stage:
        """`draw` is uniform in [0, 1). `weights` is the curriculum's wish, or empty."""

    def number_of(self, stage: Stage) -> int:
        """How `Step.levels` tells it from the others."""


class Stages(NamedTuple):
    """A fixed list of stages or sets."""

    stages: tuple[Stage, ...]

    def choose(self, draw: float, weights: Sequence[float]) -> Stage:
        edges = list(itertools.accumulate(weights or [1.0] * len(self.stages)))
        return self.stages[bisect.bisect(edges[:-1], draw * edges[-1])]

    def number_of(self, stage: Stage) -> int:
        if self.stages[0].is_set:
            return 0
        return self.stages.index(stage) if stage in self.stages else -1
