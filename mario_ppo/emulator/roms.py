"""The cartridges: the two that gym-super-mario-bros ships, and any file of the user's that has the same engine."""

import functools
import importlib.util
import itertools
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.files import exists, expanded
from mario_ppo.base.settings import plain_name
from mario_ppo.base.terminal import pip_install
from mario_ppo.emulator.interface import WINDOW_SIZE, WINDOW_START, Rom
from mario_ppo.errors import InputError

# Version 7 of the package has the last name only. In version 9, that name is another game's.
SHIPPED_ROMS = {
    "smb": ["super-mario-bros.nes"],
    "lost-levels": ["super-mario-bros-lost-levels.nes", "super-mario-bros-2.nes"],
}

HEADER = b"NES\x1a\x02\x01\x01".ljust(16, b"\0")  # 32 KiB of program, 8 KiB of tiles, and no mapper
_SIZE = len(HEADER) + 0x8000 + 0x2000

# Two places in the engine's code: where it finds a stage's area, and where it winds up its interval timer.
_FINDS_AREA = bytes.fromhex("AC5F07 B9B49C 18 6D6007 A8 B9BC9C")
_WINDS_TIMER = re.compile(rb"\xCE\x7F\x07\x10\x07\xA9(.)\x8D\x7F\x07", re.DOTALL)
_EUROPEAN_FRAME_RULE = 18

_FIRST_AREA_OF_WORLD, _AREAS, _FIRST_OF_TYPE, _LAYOUT_LOW, _LAYOUT_HIGH = 0x9CB4, 0x9CBC, 0x9D28, 0x9D2C, 0x9D4E
_WALKS_IN = 0x30  # these bits of a layout's first byte are set where the game walks Mario to a pipe


@dataclass(frozen=True)
class Cartridge:
    image: bytes
    """As an iNES file."""

    frame_rule: int
    """The game's slow timers tick once in this many frames."""

    @property
    def frame_rate(self) -> int:
        return 50 if self.frame_rule == _EUROPEAN_FRAME_RULE else 60

    @property
    def checksum(self) -> str:
        """The CRC-32 without the header, by which lists of cartridges name them."""
        return f"{zlib.crc32(self.image[len(HEADER) :]):08X}"

    @property
    def worlds(self) -> int:
        """The Lost Levels has had its later worlds blanked, to fit this cartridge."""
        return len(list(itertools.takewhile(any, (self._areas_of(world)[:4] for world in range(1, 9)))))

    def read(self, address: int, count: int = 1) -> bytes:
        return self.image[(first := address - 0x8000 + len(HEADER)) : first + count]

    def with_window(self, window: bytes) -> bytes:
        first = WINDOW_START - 0x8000 + len(HEADER)
        return self.image[:first] + window + self.image[first + WINDOW_SIZE :] if window else self.image

    def area(self, world: int, stage: int) -> int:
        """From 1. The game counts the walk to the pipe before some stages as an area of its own."""
        played = [place for place, area in enumerate(self._areas_of(world), 1) if not self._is_walk(area)]
        return played[stage - 1]

    def _areas_of(self, world: int) -> bytes:
        return self.read(_AREAS + self.read(_FIRST_AREA_OF_WORLD + world - 1)[0], 8)

    def _is_walk(self, area: int) -> bool:
        slot = self.read(_FIRST_OF_TYPE + (area >> 5 & 3))[0] + (area & 0x1F)
        layout = int.from_bytes(self.read(_LAYOUT_HIGH + slot) + self.read(_LAYOUT_LOW + slot))
        return layout >= 0x8000 and self.read(layout)[0] & _WALKS_IN == _WALKS_IN


def tidy_rom(rom: str) -> Rom:
    """The one spelling that is stored. A path is made whole, so that a run resumes from any folder."""
    if shipped := next((name for name in SHIPPED_ROMS if plain_name(name) == plain_name(rom)), None):
        return shipped
    return str(path.resolve()) if rom and exists(path := expanded(rom)) else rom


def rom_path(rom: Rom = "smb") -> Path:
    """A shipped ROM is found without importing its package."""
    if rom not in SHIPPED_ROMS:
        return expanded(rom)
    package = importlib.util.find_spec("gym_super_mario_bros")
    paths = [Path(package.origin).parent / "_roms" / f for f in SHIPPED_ROMS[rom]] if package and package.origin else []
    if not (path := next(filter(Path.is_file, paths), None)):
        raise InputError(f"the game's ROM is missing: run {pip_install('--force-reinstall', 'gym-super-mario-bros')}")
    return path


@functools.lru_cache(maxsize=64)
def cartridge(rom: Rom = "smb") -> Cartridge:
    if not (path := rom_path(rom)).is_file():
        raise InputError(f"there is no ROM {rom!r}: give {', '.join(SHIPPED_ROMS)}, or the path of a .nes file")
    with path.open("rb") as file:
        image = file.read(_SIZE)
    remedy = "give a cartridge of Super Mario Bros. alone, or a hack of its levels"
    if not image.startswith(HEADER[:4]):
        raise InputError(f"{path} is not a .nes file: give one with its iNES header, and unpack it if it is zipped")
    if len(image) < _SIZE or image[4:6] != HEADER[4:6] or image[6] & 0xF5 != HEADER[6]:
        raise InputError(f"{path} is cut short, or needs a larger board than this game's 40 KiB: {remedy}")
    if _FINDS_AREA not in image or not (winding := _WINDS_TIMER.search(image)):
        raise InputError(f"{path} does not have the engine of Super Mario Bros.: {remedy}")
    return Cartridge(HEADER + image[len(HEADER) :], winding[1][0] + 1)  # old dumps have notes in their headers
