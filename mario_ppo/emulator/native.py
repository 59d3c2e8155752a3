"""The native backend: the consoles in core/, a batch per call."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mario_ppo.emulator import _core
from mario_ppo.emulator.interface import (
    COLOUR_NUMBERS,
    PALETTE,
    RAM_SIZE,
    SCREEN_HEIGHT,
    SCREEN_WIDTH,
    WINDOW_SIZE,
    WINDOW_START,
    Bytes,
    Indices,
    Rom,
    Sampling,
)
from mario_ppo.emulator.roms import cartridge

_SOUND_WRITE = np.dtype([("cycle", np.uint16), ("register", np.uint8), ("value", np.uint8)])


@functools.lru_cache(maxsize=16)  # decoding takes a while, and a cartridge never changes
def _decoded(rom: Rom) -> object:
    return _core.load(cartridge(rom).image)


def _indices(consoles: ArrayLike) -> Indices:
    return np.ascontiguousarray(consoles, np.int64)


class NativeEmulator:
    shares_snapshots = True

    def __init__(self, count: int, true_frames: bool = False) -> None:
        """A true frame ends at the vertical blank, as a console's does. Otherwise frames are exactly nes-py's."""
        self._true_frames = true_frames
        self._heard: dict[int, list[Indices]] = {}
        self._roms: list[Rom] = ["smb"] * count
        self._is_mixed = False
        self._memory = np.zeros((count, _core.CONSOLE_SIZE), np.uint8)
        self.ram = self._memory[:, :RAM_SIZE]  # a console's struct starts with its RAM
        self._windows = self._memory[:, _core.WINDOW_OFFSET :][:, :WINDOW_SIZE]
        for console in range(count):
            self.insert(console, "smb")
        self._call(_core.power_on, range(count))

    def insert(self, console: int, rom: Rom, window: bytes = b"") -> None:
        self._windows[console] = np.frombuffer(window or cartridge(rom).read(WINDOW_START, WINDOW_SIZE), np.uint8)
        if self._roms[console] != rom:
            self._roms[console] = rom
            self._is_mixed = len(set(self._roms)) > 1

    def power_on(self, console: int) -> None:
        self._call(_core.power_on, console)

    def advance(self, consoles: Indices, buttons: Bytes) -> None:
        buttons = np.ascontiguousarray(buttons, np.uint8)
        if not self._heard:
            return self._call(_core.advance, consoles, self._true_frames, rows=buttons)
        for index, console in enumerate(consoles.tolist()):
            self._call(_core.advance, console, self._true_frames, rows=buttons[index : index + 1])
            if console in self._heard:
                self._heard[console].append(self._sound_writes(console))
        return None

    def listen(self, console: int) -> list[Indices]:
        self._sound_writes(console)
        return self._heard.setdefault(console, [])

    def screen(self, console: int) -> Bytes:
        return np.asarray(PALETTE.take(self.colours(_indices(console))[0], axis=0))

    def colours(self, consoles: Indices) -> Bytes:
        return self.shaded(consoles, COLOUR_NUMBERS, 0, SCREEN_HEIGHT, 1)

    def shaded(self, consoles: Indices, shades: bytes, top: int, bottom: int, cell: int) -> Bytes:
        pictures = np.empty((len(consoles), (bottom - top) // cell, SCREEN_WIDTH // cell), np.uint8)
        self._call(_core.draw, consoles, shades, top, bottom, cell, rows=pictures)
        return pictures

    def sampled(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        return self._sample(consoles, shades, (top, bottom), sampling, self._memory[:0])[:, 0]

    def remember(self, consoles: Indices) -> None:
        self._call(_core.remember, consoles, self._earlier)

    def sampled_with_motion(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        return self._sample(consoles, shades, (top, bottom), sampling, self._earlier)

    def save(self, console: int) -> bytes:
        return _core.save(_decoded(self._roms[console]), self._memory, _indices(console))

    def restore(self, console: int, snapshot: bytes) -> None:
        self._call(_core.restore, console, snapshot)

    @functools.cached_property
    def _earlier(self) -> Bytes:
        """Each console as it was at its last `remember`. A picture is drawn only when it is looked at."""
        earlier = np.zeros(self._memory.shape, np.uint8)
        self._call(_core.remember, range(len(earlier)), earlier)
        return earlier

    def _sound_writes(self, console: int) -> Indices:
        writes = _core.sound_writes(_decoded(self._roms[console]), self._memory, _indices(console))
        return np.array(np.frombuffer(writes, _SOUND_WRITE).tolist(), np.int64).reshape(-1, 3)

    def _sample(
        self, consoles: Indices, shades: bytes, lines: tuple[int, int], sampling: Sampling, earlier: Bytes
    ) -> Bytes:
        height, width = sampling.offsets.shape[:2]
        pictures = np.empty((len(consoles), 2 if len(earlier) else 1, height, width), np.uint8)
        self._call(_core.sample, consoles, shades, *lines, *sampling.for_core, earlier, rows=pictures)
        return pictures

    def _call(self, function: Callable[..., None], which: ArrayLike, *shared: Any, rows: Bytes | None = None) -> None:
        """The core takes one cartridge in a call. `rows`, its last argument, has a row for each of the consoles."""
        consoles = _indices(which)
        for part in (slice(i, i + 1) for i in range(len(consoles))) if self._is_mixed else [slice(None)]:
            decoded = _decoded(self._roms[consoles[part][0] if self._is_mixed else 0])
            function(decoded, self._memory, consoles[part], *shared, *([] if rows is None else [rows[part]]))
