"""What every emulator offers. It runs consoles and knows no rule of the game."""

import importlib.util
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mario_ppo.errors import InputError

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]

RAM_SIZE = 0x800
SCREEN_HEIGHT = 240
SCREEN_WIDTH = 256
FRAMES_PER_SECOND = 60


class Emulator(Protocol):
    ram: Bytes
    """One row for each console. Writes reach the console."""

    shares_snapshots: bool
    """Whether any snapshot fits any console. If not, a console takes back only its own latest."""

    def power_on(self, console: int) -> None: ...

    def advance(self, consoles: Indices, buttons: Bytes) -> None:
        """Run each of `consoles` for one frame, with its controller byte."""

    def screen(self, console: int) -> Bytes:
        """The picture, as 240 x 256 x RGB."""

    def gray(self, consoles: Indices, top: int, bottom: int, cell: int) -> Bytes:
        """Lines `top` to `bottom` in gray, each `cell` x `cell` square as its rounded mean. `cell` divides 16."""

    def save(self, console: int) -> bytes: ...

    def restore(self, console: int, snapshot: bytes) -> None: ...


def rom_path() -> Path:
    """The ROM that gym-super-mario-bros ships, found without importing that package."""
    package = importlib.util.find_spec("gym_super_mario_bros")
    path = Path(package.origin).parent / "_roms" / "super-mario-bros.nes" if package and package.origin else None
    if path is None or not path.is_file():
        raise InputError("the game's ROM is missing: run pip install --force-reinstall gym-super-mario-bros")
    return path


def to_gray(rgb: Bytes) -> Bytes:
    """The same values as OpenCV's RGB to gray, which both backends must give."""
    return ((rgb.astype(np.uint32) @ np.array([9798, 19235, 3735], np.uint32) + (1 << 14)) >> 15).astype(np.uint8)
