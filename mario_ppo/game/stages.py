"""The stages of both games, and their names."""

import re
from typing import NamedTuple

from mario_ppo.emulator.interface import Rom
from mario_ppo.errors import InputError

_WORLDS_WITH_PIPE_INTRO = {"smb": (1, 2, 4, 7), "lost-levels": (1, 3)}
_WORLDS = {"smb": 8, "lost-levels": 4}  # gym-super-mario-bros 7 cannot start the later worlds of The Lost Levels


class Stage(NamedTuple):
    world: int
    number: int

    def __str__(self) -> str:
        return f"{self.world}-{self.number}"

    def area(self, rom: Rom) -> int:
        """The game counts the walk to the pipe before some second stages as an area of its own."""
        return self.number + (self.world in _WORLDS_WITH_PIPE_INTRO[rom] and self.number >= 2)


ALL_STAGES = tuple(Stage(world, number) for world in range(1, 9) for number in range(1, 5))


def parse_stage(name: object) -> Stage:
    match = re.fullmatch(r"\s*([1-8])\s*[-_\u2013]\s*([1-4])\s*", str(name))
    if not match:
        raise InputError(f"there is no stage {repr(name)[:40]}: give one from 1-1 to 8-4, with four in each world")
    return Stage(int(match[1]), int(match[2]))


def loadable(stage: Stage, rom: Rom) -> Stage:
    """Refuses a stage that this game cannot be started in."""
    if stage.world > _WORLDS[rom]:
        raise InputError(f"{stage} of {rom} cannot be loaded: give a stage from 1-1 to {_WORLDS[rom]}-4")
    return stage


def parse_stages(names: str, rom: Rom = "smb") -> tuple[Stage, ...]:
    if names.strip().lower() == "all":
        return tuple(stage for stage in ALL_STAGES if stage.world <= _WORLDS[rom])
    return tuple(dict.fromkeys(loadable(parse_stage(name), rom) for name in names.strip(", ").split(",")))
