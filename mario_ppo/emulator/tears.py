"""Whole pictures, as a television shows them.

An emulator's frame is a little longer than one pass of the beam. So the line at which a frame ends creeps down the
screen, and the lines above it already belong to the next pass. That tear stays in the status bar in a usual
episode, but crosses the whole picture in a full game.
"""

import numpy as np
from numpy.typing import NDArray

from mario_ppo.emulator.interface import Bytes, Emulator, Indices

_FRAMES_PER_LINE = 341 / 1.5  # a line has 341 dots, and a frame is 1.5 dots longer than a pass
_LINES_PER_PASS = 262
_VBLANK_LINE = 241  # a frame that ends from here on holds one whole pass
_MOVING_LINE = 34  # the game waits until the status bar is drawn, and then moves Mario


class Tears:
    """Counts each console's frames, from a start at which the tear is at the top, and hides the lines above it."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._frames = np.zeros(len(emulator.ram), np.int64)

    def advance(self, consoles: Indices, buttons: Bytes) -> None:
        self._frames[consoles] += 1
        self._emulator.hold_lines(consoles, self._torn_lines(consoles))
        self._emulator.advance(consoles, buttons)

    def is_ram_ahead(self, consoles: Indices) -> NDArray[np.bool_]:
        """Whether frames end after the game has moved Mario. The RAM is then a frame newer than in an episode."""
        return self._torn_lines(consoles) >= _MOVING_LINE

    def _torn_lines(self, consoles: Indices) -> Bytes:
        lines = self._frames[consoles] / _FRAMES_PER_LINE % _LINES_PER_PASS
        return np.where(lines < _VBLANK_LINE, lines, 0).astype(np.uint8)
