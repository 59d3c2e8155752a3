"""The NES's sound chip: it turns a frame's writes to its registers into that frame's samples.

The game plays no recorded samples, so of that fifth channel there is only the level, which it sets directly.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mario_ppo.sound.channels import Levels, Noise, Pulse, Triangle

Samples = NDArray[np.int16]

SAMPLE_RATE = 48_000  # a whole number of samples for a frame, at both 50 and 60 frames a second
EMULATED_CYCLES = 29_781  # in a frame of our emulator, whichever the cartridge

_DIRECT_LEVEL, _ENABLE, _FRAME_COUNTER = 0x11, 0x15, 0x17
_GRAIN = 40  # samples. Writes within one, under a millisecond, take effect together, which is quicker
_HIGH_PASS_HERTZ = 90  # the console's own filter, which centres the wave on 0
_LOUDNESS, _FULL_SCALE = 2, 32_767  # the game leaves over half of the mixer's range unused

# What the frame counter clocks at each of its steps, in its two modes.
_NOTHING, _QUARTER, _HALF = range(3)
_SEQUENCES = (_QUARTER, _HALF, _QUARTER, _HALF), (_QUARTER, _HALF, _QUARTER, _NOTHING, _HALF)


@dataclass(frozen=True)
class Region:
    clock: int
    """CPU cycles in a second."""

    quarter_frame: float
    """Cycles between two steps of the frame counter."""

    noise_periods: tuple[int, ...]


REGIONS = {
    50: Region(1_662_607, 8313.5, (4, 8, 14, 30, 60, 88, 118, 148, 188, 236, 354, 472, 708, 944, 1890, 3778)),
    60: Region(1_789_773, 7457.5, (4, 8, 16, 32, 64, 96, 128, 160, 202, 254, 380, 508, 762, 1016, 2034, 4068)),
}
"""The European and the American console, by their frames in a second."""


class Chip:
    def __init__(self, frame_rate: int) -> None:
        region = REGIONS[frame_rate]
        self._channels = Pulse(is_first=True), Pulse(is_first=False), Triangle(), Noise(region.noise_periods)
        self._direct_level = 0
        self._cycles_per_sample = region.clock / SAMPLE_RATE
        self._quarter_frame = region.quarter_frame / self._cycles_per_sample
        self._levels = np.zeros((len(self._channels) + 1, SAMPLE_RATE // frame_rate))
        self._high_pass = _HighPass(self._levels.shape[1])
        # Times are in samples, from the start of the frame.
        self._now, self._next_step = 0, self._quarter_frame
        self._steps = itertools.cycle(_SEQUENCES[0])

    def run_frame(self, writes: ArrayLike) -> Samples:
        """`writes` has a row for each: the emulator's cycle in the frame, the register from 0 to 0x17, the value."""
        count = self._levels.shape[1]
        for cycle, register, value in np.asarray(writes).tolist():
            self._run_until(min(cycle * count // EMULATED_CYCLES, count) // _GRAIN * _GRAIN)
            self._write(register, value)
        self._run_until(count)
        self._now, self._next_step = 0, self._next_step - count
        centred = self._high_pass(_mixed(*self._levels))
        return np.asarray((_LOUDNESS * centred).clip(-1, 1) * _FULL_SCALE, np.int16)

    def _write(self, register: int, value: int) -> None:
        if register < 4 * len(self._channels):
            self._channels[register // 4].write(register % 4, value)
        elif register == _DIRECT_LEVEL:
            self._direct_level = value & 0x7F
        elif register == _ENABLE:
            for bit, channel in enumerate(self._channels):
                channel.enable(bool(value >> bit & 1))
        elif register == _FRAME_COUNTER:
            self._steps, self._next_step = itertools.cycle(_SEQUENCES[value >> 7]), self._now + self._quarter_frame
            self._clock(_HALF if value >> 7 else _NOTHING)

    def _run_until(self, time: int) -> None:
        while self._next_step < time:
            self._play_until(int(self._next_step))
            self._clock(next(self._steps))
            self._next_step += self._quarter_frame
        self._play_until(time)

    def _clock(self, step: int) -> None:
        for channel in self._channels:
            if step >= _QUARTER:
                channel.quarter_frame()
            if step == _HALF:
                channel.half_frame()

    def _play_until(self, time: int) -> None:
        if time > self._now:
            for row, channel in enumerate(self._channels):
                self._levels[row, self._now : time] = channel.play(time - self._now, self._cycles_per_sample)
            self._levels[-1, self._now : time], self._now = self._direct_level, time


def _mixed(first: Levels, second: Levels, triangle: Levels, noise: Levels, direct: Levels) -> Levels:
    """From 0 to 1. The chip's mixer is not linear: a loud channel makes its neighbours quieter."""
    pulses, others = (first + second) / 8128, triangle / 8227 + noise / 12241 + direct / 22638
    return 95.88 * pulses / (1 + 100 * pulses) + 159.79 * others / (1 + 100 * others)


class _HighPass:
    """Each output is `decay * (the last output + the change of the input)`, worked out for a frame at once."""

    def __init__(self, count: int) -> None:
        self._decays = np.exp(-2 * np.pi * _HIGH_PASS_HERTZ / SAMPLE_RATE * np.arange(count + 1))
        self._input: float | None = None
        self._output = 0.0

    def __call__(self, inputs: Levels) -> Levels:
        changes = np.diff(inputs, prepend=inputs[0] if self._input is None else self._input)
        outputs = self._decays[1:] * (self._output + np.cumsum(changes / self._decays[:-1]))
        self._input, self._output = inputs[-1], outputs[-1]
        return np.asarray(outputs)
