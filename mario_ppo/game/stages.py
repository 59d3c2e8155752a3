"""The 32 stages and their names."""

import re
from typing import NamedTuple

from mario_ppo.errors import InputError

_WORLDS_WITH_PIPE_INTRO = (1, 2, 4, 7)


class Stage(NamedTuple):
    world: int
    number: int

    def __str__(self) -> str:
        return f"{self.world}-{self.number}"

    @property
    def area(self) -> int:
        """The game counts the walk to the pipe before some second stages as an area of its own."""
        return self.number + (self.world in _WORLDS_WITH_PIPE_INTRO and self.number >= 2)


ALL_STAGES = tuple(Stage(world, number) for world in range(1, 9) for number in range(1, 5))


def parse_stage(name: object) -> Stage:
    match = re.fullmatch(r"\s*([1-8])\s*[-_\u2013]\s*([1-4])\s*", str(name))
    if not match:
        raise InputError(f"there is no stage {repr(name)[:40]}: give one from 1-1 to 8-4, with four in each world")
    return Stage(int(match[1]), int(match[2]))


def parse_stages(names: str) -> tuple[Stage, ...]:
    if names.strip().lower() == "all":
        return ALL_STAGES
    return tuple(dict.fromkeys(parse_stage(name) for name in names.strip(", ").split(",")))
