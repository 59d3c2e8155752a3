"""The nes-py backend: the reference that the native one must match, and the fallback."""

import itertools
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from mario_ppo.emulator.interface import (
    RAM_SIZE,
    SCREEN_HEIGHT,
    SCREEN_WIDTH,
    Bytes,
    Indices,
    Rom,
)
from mario_ppo.emulator.legacy import import_nes_py
from mario_ppo.emulator.palettes import Palette
from mario_ppo.emulator.pictures import PlainScreens
from mario_ppo.emulator.roms import cartridge


def _close_all(consoles: dict[int, Any]) -> None:
    for console in consoles.values():
        console.close()


class NesPyEmulator(PlainScreens):
    shares_snapshots = False  # nes-py 8 has one backup slot in each console, and nothing else

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._palette = Palette()
        self._images = [cartridge().image] * count
        self.ram = np.zeros((count, RAM_SIZE), np.uint8)
        self._consoles: dict[int, Any] = {}
        self._backups: dict[int, bytes] = {}
        self._backup_numbers = itertools.count()
        weakref.finalize(self, _close_all, self._consoles)
        for console in range(count):
            self.power_on(console)

    def insert(self, console: int, rom: Rom, window: bytes = b"") -> None:
        self._images[console] = cartridge(rom).with_window(window)

    def power_on(self, console: int) -> None:
        # A reset would keep the old RAM, so the console is replaced.
        if console in self._consoles:
            self._consoles[console].close()
        self._backups.pop(console, None)
        with tempfile.TemporaryDirectory() as folder:  # nes-py takes only a file
            (path := Path(folder, "game.nes")).write_bytes(self._images[console])
            self._consoles[console] = nes = import_nes_py().NESEnv(str(path))
        nes.reset()
        self.ram[console] = nes.ram

    def advance(self, consoles: Indices, buttons: Bytes) -> None:
        for console, pressed in zip(consoles.tolist(), buttons.tolist(), strict=True):
            nes = self._consoles[console]
            nes.ram[:] = self.ram[console]
            nes._frame_advance(pressed)
            self.ram[console] = nes.ram

    def listen(self, console: int) -> list[Indices]:
        return []

    def screen(self, console: int) -> Bytes:
        return np.array(self._consoles[console].screen, order="C")

    def colours(self, consoles: Indices) -> Bytes:
        colours = [self._palette.colours(self._consoles[console].screen) for console in consoles.tolist()]
        return np.array(colours, np.uint8).reshape(-1, SCREEN_HEIGHT, SCREEN_WIDTH)

    def save(self, console: int) -> bytes:
        nes = self._consoles[console]
        nes.ram[:] = self.ram[console]
        nes._backup()
        self._backups[console] = b"backup %d" % next(self._backup_numbers)
        return self._backups[console]

    def restore(self, console: int, snapshot: bytes) -> None:
        if self._backups.get(console) != snapshot:
            raise ValueError("nes-py can restore only the latest snapshot of the same console")
        self._consoles[console]._restore()
        self.ram[console] = self._consoles[console].ram
