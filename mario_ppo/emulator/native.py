"""The native backend: the consoles in core/, a batch per call."""

import numpy as np
from numpy.typing import ArrayLike

from mario_ppo.emulator import _core
from mario_ppo.emulator.interface import RAM_SIZE, SCREEN_HEIGHT, SCREEN_WIDTH, Bytes, Indices, rom_path, to_gray

# The RGB value that nes-py shows for each of the 64 NES colours.
_RGB = np.frombuffer(
    bytes.fromhex(
        "7C7C7C 0000FC 0000BC 4428BC 940084 A80020 A81000 881400 503000 007800 006800 005800 004058 000000 000000"
        "000000 BCBCBC 0078F8 0058F8 6844FC D800CC E40058 F83800 E45C10 AC7C00 00B800 00A800 00A844 008888 000000"
        "000000 000000 F8F8F8 3CBCFC 6888FC 9878F8 F878F8 F85898 F87858 FCA044 F8B800 B8F818 58D854 58F898 00E8D8"
        "787878 000000 000000 FCFCFC A4E4FC B8B8F8 D8B8F8 F8B8F8 F8A4C0 F0D0B0 FCE0A8 F8D878 D8F878 B8F8B8 B8F8D8"
        "00FCFC F8D8F8 000000 000000"
    ),
    np.uint8,
).reshape(64, 3)
_GRAYS = to_gray(_RGB).tobytes()
_COLOUR_NUMBERS = bytes(range(64))


def _indices(consoles: ArrayLike) -> Indices:
    return np.ascontiguousarray(consoles, np.int64)


class NativeEmulator:
    shares_snapshots = True

    def __init__(self, count: int) -> None:
        self._cartridge = _core.load(rom_path().read_bytes())
        self._memory = np.zeros((count, _core.CONSOLE_SIZE), np.uint8)
        self.ram = self._memory[:, :RAM_SIZE]  # a console's struct starts with its RAM
        _core.power_on(self._cartridge, self._memory, _indices(range(count)))

    def power_on(self, console: int) -> None:
        _core.power_on(self._cartridge, self._memory, _indices(console))

    def advance(self, consoles: Indices, buttons: Bytes) -> None:
        _core.advance(self._cartridge, self._memory, _indices(consoles), np.ascontiguousarray(buttons, np.uint8))

    def screen(self, console: int) -> Bytes:
        return _RGB.take(self._draw(_indices(console), _COLOUR_NUMBERS, 0, SCREEN_HEIGHT, 1)[0], axis=0)

    def gray(self, consoles: Indices, top: int, bottom: int, cell: int) -> Bytes:
        return self._draw(_indices(consoles), _GRAYS, top, bottom, cell)

    def save(self, console: int) -> bytes:
        return _core.save(self._cartridge, self._memory, _indices(console))

    def restore(self, console: int, snapshot: bytes) -> None:
        _core.restore(self._cartridge, self._memory, _indices(console), snapshot)

    def _draw(self, consoles: Indices, shades: bytes, top: int, bottom: int, cell: int) -> Bytes:
        pictures = np.empty((len(consoles), (bottom - top) // cell, SCREEN_WIDTH // cell), np.uint8)
        _core.draw(self._cartridge, self._memory, consoles, shades, top, bottom, cell, pictures)
        return pictures
