"""The nes-py backend: the reference that the native one must match, and the fallback."""

import itertools
import tempfile
import weakref
from pathlib import Path
from typing import Any

import numpy as np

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
)
from mario_ppo.emulator.legacy import import_nes_py
from mario_ppo.emulator.roms import cartridge

_MOST_SCROLL = 16  # pixels
_COMPARED = SCREEN_WIDTH - _MOST_SCROLL  # the columns further right may just have come into view
_SCROLL_LINE_PITCH = 8  # the scrolling is measured on every eighth line
_TEAR_COST = 8  # the differences that a line's own scrolling must save


def moved(earlier: Bytes, now: Bytes) -> Bytes:
    """255 where `now` differs from `earlier`, and 0 elsewhere."""
    differs = np.stack([now[:, :_COMPARED] != earlier[:, s : s + _COMPARED] for s in range(_MOST_SCROLL + 1)])
    counts = differs.sum(axis=2)
    usual = int(counts[:, ::_SCROLL_LINE_PITCH].sum(axis=1).argmin())
    # A picture holds parts of two passes of the beam, which may have scrolled by a little more or less.
    scrolls = np.clip([usual, usual - 1, usual + 1], 0, _MOST_SCROLL)
    costs = counts[scrolls] + np.array([[0], [_TEAR_COST], [_TEAR_COST]])
    marks = np.zeros_like(now)
    marks[:, :_COMPARED] = 255 * differs[scrolls[costs.argmin(axis=0)], np.arange(len(now))]
    return marks


def _packed(rgb: Bytes) -> Indices:
    """The top six bits of each channel tell the palette's colours apart."""
    red, green, blue = (rgb[..., channel].astype(np.uint32) >> 2 for channel in range(3))
    return np.asarray(red << 12 | green << 6 | blue)


def _centre(pictures: list[Bytes], sampling: Sampling, top: int) -> Indices:
    """In the first of the pictures that shows the sampling's colours. Their lines begin at `top`."""
    for colours in pictures:
        if len(found := np.argwhere(np.isin(colours, sampling.colours))[:, ::-1]):
            return np.asarray((found.sum(0) + len(found) // 2) // len(found))
    return np.subtract(sampling.centre, (0, top))


def _sample(lines: Bytes, sampling: Sampling, centre: Indices) -> Indices:
    x, y = np.moveaxis(sampling.offsets + centre, -1, 0)
    inside = (x >= 0) & (x < SCREEN_WIDTH) & (y >= 0) & (y < len(lines))
    return np.asarray(((lines[y * inside, x * inside] * inside).sum(-1) + 2) // 4)


def _close_all(consoles: dict[int, Any]) -> None:
    for console in consoles.values():
        console.close()


class NesPyEmulator:
    shares_snapshots = False  # nes-py 8 has one backup slot in each console, and nothing else

    def __init__(self, count: int) -> None:
        self._images = [cartridge().image] * count
        self.ram = np.zeros((count, RAM_SIZE), np.uint8)
        self._consoles: dict[int, Any] = {}
        self._backups: dict[int, bytes] = {}
        self._earlier: dict[int, Bytes] = {}
        self._held: dict[int, Bytes] = {}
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
        self._held.pop(console, None)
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

    def hold_lines(self, consoles: Indices, lines: Bytes) -> None:
        for console, count in zip(consoles.tolist(), lines.tolist(), strict=True):
            self._held[console] = self._consoles[console].screen[:count].copy()

    def screen(self, console: int) -> Bytes:
        return np.array(self._shown(console), order="C")

    def shaded(self, consoles: Indices, shades: bytes, top: int, bottom: int, cell: int) -> Bytes:
        rows, columns = (bottom - top) // cell, SCREEN_WIDTH // cell
        table = np.zeros(1 << 18, np.uint8)
        table[_packed(PALETTE)] = np.frombuffer(shades, np.uint8)
        pictures = np.empty((len(consoles), rows, columns), np.uint8)
        for picture, console in zip(pictures, consoles.tolist(), strict=True):
            full = table.take(_packed(self._shown(console)[top : top + rows * cell]))
            strips = full.reshape(rows, cell, SCREEN_WIDTH).sum(1, dtype=np.uint16)
            sums = sum(strips[:, column::cell] for column in range(cell))
            picture[:] = (sums + cell * cell // 2) // (cell * cell)
        return pictures

    def sampled(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        pictures = np.empty((len(consoles), *sampling.offsets.shape[:2]), np.uint8)
        for picture, colours in zip(pictures, self.shaded(consoles, COLOUR_NUMBERS, top, bottom, 1), strict=True):
            picture[:] = _sample(np.frombuffer(shades, np.uint8)[colours], sampling, _centre([colours], sampling, top))
        return pictures

    def remember(self, consoles: Indices) -> None:
        colours = self.shaded(consoles, COLOUR_NUMBERS, 0, SCREEN_HEIGHT, 1)
        self._earlier.update(zip(consoles.tolist(), colours, strict=True))

    def sampled_with_motion(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        pictures = np.empty((len(consoles), 2, *sampling.offsets.shape[:2]), np.uint8)
        for index, colours in enumerate(self.shaded(consoles, COLOUR_NUMBERS, top, bottom, 1)):
            both = [colours, self._earlier[consoles[index]][top:bottom]]
            (now, earlier), centre = np.frombuffer(shades, np.uint8).take(both), _centre(both, sampling, top)
            pictures[index] = [_sample(lines, sampling, centre) for lines in (now, moved(earlier, now))]
        return pictures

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
        self._held.pop(console, None)
        self.ram[console] = self._consoles[console].ram

    def _shown(self, console: int) -> Bytes:
        screen: Bytes = self._consoles[console].screen
        held = self._held.get(console)
        return screen if held is None else np.concatenate([held, screen[len(held) :]])
