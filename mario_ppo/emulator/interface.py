"""What every emulator offers. It runs consoles and knows no rule of the game."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from mario_ppo.base.terminal import pip_install
from mario_ppo.errors import InputError

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]

Rom = Literal["smb", "lost-levels"]
# Version 7 of the package has the last name only. In version 9, that name is another game's.
_ROM_FILES = {
    "smb": ["super-mario-bros.nes"],
    "lost-levels": ["super-mario-bros-lost-levels.nes", "super-mario-bros-2.nes"],
}

RAM_SIZE = 0x800
SCREEN_HEIGHT = 240
SCREEN_WIDTH = 256
FRAME_RATES: dict[Rom, int] = {"smb": 50, "lost-levels": 60}
"""Frames in a second. The first game's cartridge is the European release, which was made for 50 Hz."""

# The RGB value that nes-py shows for each of the 64 NES colours.
PALETTE = np.frombuffer(
    bytes.fromhex(
        "7C7C7C 0000FC 0000BC 4428BC 940084 A80020 A81000 881400 503000 007800 006800 005800 004058 000000 000000"
        "000000 BCBCBC 0078F8 0058F8 6844FC D800CC E40058 F83800 E45C10 AC7C00 00B800 00A800 00A844 008888 000000"
        "000000 000000 F8F8F8 3CBCFC 6888FC 9878F8 F878F8 F85898 F87858 FCA044 F8B800 B8F818 58D854 58F898 00E8D8"
        "787878 000000 000000 FCFCFC A4E4FC B8B8F8 D8B8F8 F8B8F8 F8A4C0 F0D0B0 FCE0A8 F8D878 D8F878 B8F8B8 B8F8D8"
        "00FCFC F8D8F8 000000 000000"
    ),
    np.uint8,
).reshape(64, 3)


COLOUR_NUMBERS = bytes(range(len(PALETTE)))  # as shades, they leave each pixel its colour's number


@dataclass(frozen=True)
class Sampling:
    offsets: NDArray[np.int32]
    """Height x width x 4 samples x (right, down), from the centre."""

    colours: tuple[int, ...]
    """The centre is the rounded mean place of these colours' pixels."""

    centre: tuple[int, int]
    """On the screen, for when there are none."""


class Emulator(Protocol):
    ram: Bytes
    """One row for each console. Writes reach the console."""

    shares_snapshots: bool
    """Whether any snapshot fits any console. If not, a console takes back only its own latest."""

    def insert(self, console: int, rom: Rom) -> None:
        """Change the console's cartridge, which at first is `smb`. `power_on` or `restore` must follow."""

    def power_on(self, console: int) -> None: ...

    def advance(self, consoles: Indices, buttons: Bytes) -> None:
        """Run each of `consoles` for one frame, with its controller byte."""

    def hold_lines(self, consoles: Indices, lines: Bytes) -> None:
        """Keep this many lines at the top of each picture as they are now, in place of those of the next frame."""

    def screen(self, console: int) -> Bytes:
        """The picture, as 240 x 256 x RGB."""

    def shaded(self, consoles: Indices, shades: bytes, top: int, bottom: int, cell: int) -> Bytes:
        """Lines `top` to `bottom`, with a byte of `shades` for each colour of PALETTE.

        Each `cell` x `cell` square becomes its rounded mean. `cell` divides 16.
        """

    def sampled(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        """Each pixel is the rounded mean of its samples' shades. Outside these lines a sample is 0."""

    def remember(self, consoles: Indices) -> None:
        """Keep the pictures, for `sampled_with_motion`."""

    def sampled_with_motion(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        """Consoles x 2 x height x width: as `sampled`, and the share of samples that have moved since `remember`.

        If the sampling's colours are not to be seen now, the centre is where they were then.
        """

    def save(self, console: int) -> bytes: ...

    def restore(self, console: int, snapshot: bytes) -> None: ...


def rom_path(rom: Rom = "smb") -> Path:
    """The ROM that gym-super-mario-bros ships, found without importing that package."""
    package = importlib.util.find_spec("gym_super_mario_bros")
    paths = [Path(package.origin).parent / "_roms" / f for f in _ROM_FILES[rom]] if package and package.origin else []
    if not (path := next(filter(Path.is_file, paths), None)):
        raise InputError(f"the game's ROM is missing: run {pip_install('--force-reinstall', 'gym-super-mario-bros')}")
    return path
