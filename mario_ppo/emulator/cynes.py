"""cynes, an accurate emulator that is not ours. Only whole games are played on it, as a check."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from mario_ppo.base.terminal import pip_install
from mario_ppo.emulator.interface import RAM_SIZE, Bytes, Indices
from mario_ppo.emulator.palettes import Palette, read_palette
from mario_ppo.emulator.roms import cartridge
from mario_ppo.errors import InputError


def _console(image: bytes) -> Any:
    try:
        import cynes
    except ImportError:
        raise InputError(f"--emulator cynes needs that package: run {pip_install('cynes')}") from None
    with tempfile.TemporaryDirectory() as folder:  # it takes only a file
        (path := Path(folder, "game.nes")).write_bytes(image)
        return cynes.NES(str(path))


class Cynes:
    """Consoles that have just been switched on."""

    def __init__(self, count: int) -> None:
        self.ram = np.zeros((count, RAM_SIZE), np.uint8)
        self._last_read = self.ram.copy()
        self._consoles = [_console(cartridge().image) for _ in range(count)]
        self._palette = Palette(read_palette(lambda image: _console(image).step(10).copy()))
        self._screens: dict[int, Bytes] = {}

    def advance(self, consoles: Indices, buttons: Bytes) -> None:
        for console, pressed in zip(consoles.tolist(), buttons.tolist(), strict=True):
            nes = self._consoles[console]
            for address in np.flatnonzero(self.ram[console] != self._last_read[console]).tolist():
                nes[address] = int(self.ram[console, address])
            nes.controller = int(f"{pressed:08b}"[::-1], 2)  # it has A in the highest bit
            self._screens[console] = nes.step()
            self.ram[console] = self._last_read[console] = [nes[address] for address in range(RAM_SIZE)]

    def colours(self, consoles: Indices) -> Bytes:
        return np.stack([self._palette.colours(self._screens[console]) for console in consoles.tolist()])
