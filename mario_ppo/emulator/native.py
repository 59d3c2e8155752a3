"""The native backend: the consoles in core/, a batch per call."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from mario_ppo.emulator import _core
from mario_ppo.emulator.interface import (
    COLOUR_NUMBERS,
    PALETTE,
    RAM_SIZE,
    SCREEN_HEIGHT,
    SCREEN_WIDTH,
    Bytes,
    Indices,
    Rom,
    Sampling,
    rom_path,
)

_load = functools.cache(_core.load)  # decoding takes a while, and a cartridge never changes


def _indices(consoles: ArrayLike) -> Indices:
    return np.ascontiguousarray(consoles, np.int64)


class NativeEmulator:
    shares_snapshots = True

    def __init__(self, count: int, rom: Rom = "smb") -> None:
        self._cartridge = _load(rom_path(rom).read_bytes())
        self._memory = np.zeros((count, _core.CONSOLE_SIZE), np.uint8)
        self.ram = self._memory[:, :RAM_SIZE]  # a console's struct starts with its RAM
        _core.power_on(self._cartridge, self._memory, _indices(range(count)))

    def power_on(self, console: int) -> None:
        _core.power_on(self._cartridge, self._memory, _indices(console))

    def advance(self, consoles: Indices, buttons: Bytes) -> None:
        _core.advance(self._cartridge, self._memory, _indices(consoles), np.ascontiguousarray(buttons, np.uint8))

    def hold_lines(self, consoles: Indices, lines: Bytes) -> None:
        _core.hold_lines(self._cartridge, self._memory, _indices(consoles), np.ascontiguousarray(lines, np.uint8))

    def screen(self, console: int) -> Bytes:
        colours = self.shaded(_indices(console), COLOUR_NUMBERS, 0, SCREEN_HEIGHT, 1)[0]
        return np.asarray(PALETTE.take(colours, axis=0))

    def shaded(self, consoles: Indices, shades: bytes, top: int, bottom: int, cell: int) -> Bytes:
        pictures = np.empty((len(consoles), (bottom - top) // cell, SCREEN_WIDTH // cell), np.uint8)
        _core.draw(self._cartridge, self._memory, _indices(consoles), shades, top, bottom, cell, pictures)
        return pictures

    def sampled(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        return self._sample(consoles, shades, (top, bottom), sampling, self._memory[:0])[:, 0]

    def remember(self, consoles: Indices) -> None:
        _core.remember(self._cartridge, self._memory, _indices(consoles), self._earlier)

    def sampled_with_motion(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        return self._sample(consoles, shades, (top, bottom), sampling, self._earlier)

    def save(self, console: int) -> bytes:
        return _core.save(self._cartridge, self._memory, _indices(console))

    def restore(self, console: int, snapshot: bytes) -> None:
        _core.restore(self._cartridge, self._memory, _indices(console), snapshot)

    @functools.cached_property
    def _earlier(self) -> Bytes:
        """Each console as it was at its last `remember`. A picture is drawn only when it is looked at."""
        earlier = np.zeros(self._memory.shape, np.uint8)
        _core.remember(self._cartridge, self._memory, _indices(range(len(earlier))), earlier)
        return earlier

    def _sample(
        self, consoles: Indices, shades: bytes, lines: tuple[int, int], sampling: Sampling, earlier: Bytes
    ) -> Bytes:
        height, width = sampling.offsets.shape[:2]
        pictures = np.empty((len(consoles), 2 if len(earlier) else 1, height, width), np.uint8)
        colours: int = sum(1 << colour for colour in sampling.colours)
        view = shades, *lines, colours, sampling.centre, sampling.offsets, int(width)
        _core.sample(self._cartridge, self._memory, _indices(consoles), *view, earlier, pictures)
        return pictures
