"""The levels that a SPEC names: generated ones, a level file, or a folder of them."""

import re
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.files import exists, expanded, is_folder
from mario_ppo.errors import InputError
from mario_ppo.levels.generator import NUMBERS, generate
from mario_ppo.levels.level import Level
from mario_ppo.levels.text import ENDING, read_level

HELD_OUT = range(1000)
ENDLESS = NUMBERS[HELD_OUT.stop :]
"""What plain `generated` means."""

_FORMS = f"generated, generated:7, generated:1000..1199, a {ENDING} file or a folder of them"


@dataclass(frozen=True)
class LevelSet:
    """It has either numbers or files."""

    numbers: range = range(0)
    files: tuple[tuple[Path, Level], ...] = ()

    def __len__(self) -> int:
        return len(self.numbers or self.files)

    @property
    def is_endless(self) -> bool:
        return self.numbers == ENDLESS

    def name(self, index: int) -> str:
        """A SPEC of that level alone."""
        return f"generated:{self.numbers[index]}" if self.numbers else str(self.files[index][0])

    def level(self, index: int) -> Level:
        return generate(self.numbers[index]) if self.numbers else self.files[index][1]


def parse_levels(spec: str) -> LevelSet:
    """Files are read and checked now. Generated levels are made when they are asked for."""
    word, colon, numbers = "".join(spec.split()).lower().partition(":")
    if word == "generated":
        return LevelSet(_numbers(numbers) if colon else ENDLESS)
    if not word or not exists(path := expanded(spec)):
        raise InputError(f"there are no levels {spec[:200]!r}: give {_FORMS}")
    paths = [path]
    if is_folder(path):
        paths = sorted(each for each in path.iterdir() if each.suffix.lower() == ENDING and each.name[0] != ".")
        if not paths:
            raise InputError(f"the folder {path} has no {ENDING} file: give {_FORMS}")
    return LevelSet(files=tuple((each, read_level(each)) for each in paths))


def _numbers(text: str) -> range:
    if not (match := re.fullmatch(r"([0-9]{1,20})(?:(?:\.\.|-)([0-9]{1,20}))?", text)):
        raise InputError(f"cannot read the level numbers {text[:40]!r}: give {_FORMS}")
    first, last = int(match[1]), int(match[2] or match[1])
    if not first <= last < NUMBERS.stop:
        raise InputError(f"there are no levels {text}: give the lower number first, and none above {NUMBERS[-1]}")
    return range(first, last + 1)
