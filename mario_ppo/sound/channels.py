"""The sound chip's voices. Each has four registers, and steps through a wave at a pace that they set."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Levels = NDArray[np.float64]
"""A channel's output for each sample, from 0 to 15."""

# A note's length in half frames, by the top five bits of a channel's last register.
_LENGTHS = bytes.fromhex("0AFE 1402 2804 5006 A008 3C0A 0E0C 1A0E 0C10 1812 3014 6016 C018 481A 101C 201E")
_LOUDEST = 15
_SHORTEST_PULSE_PERIOD, _LONGEST_PERIOD = 8, 0x7FF


class Wave:
    """Steps that repeat. A sample is their mean over its time, since single points would add false tones."""

    def __init__(self, steps: Sequence[int]) -> None:
        self.steps, self._mean = steps, float(np.mean(steps))
        self._edges = np.arange(len(steps) + 1.0)
        self._areas = np.cumsum([0, *np.subtract(steps, self._mean)])  # without the mean, these repeat too

    def sampled(self, place: float, pace: float, count: int) -> Levels:
        """`pace` is in steps for each sample."""
        areas = np.interp((place + pace * np.arange(count + 1)) % len(self.steps), self._edges, self._areas)
        return np.asarray((areas[1:] - areas[:-1]) / pace + self._mean)


_PULSES = [Wave(list(map(int, duty))) for duty in ("01000000", "01100000", "01111000", "10011111")]
_TRIANGLE = Wave([*range(_LOUDEST, -1, -1), *range(_LOUDEST + 1)])


@functools.cache
def _noise(tap: int) -> Wave:
    """One round of the 15-bit shift register, which feeds back its first bit and the one at `tap`."""
    bits, steps = 1, list[int]()
    while not steps or bits != 1:
        bits = bits >> 1 | ((bits ^ bits >> tap) & 1) << 14
        steps.append(~bits & 1)
    return Wave(steps)


class Channel:
    """What all voices have: the registers, a place in the wave, and the length counter that ends a note."""

    _HOLD = 0x20  # the bit of the first register that stops the length counter

    def __init__(self) -> None:
        self._registers = [0, 0, 0, 0]
        self._is_enabled, self._length, self._place = False, 0, 0.0
        self._is_new_note = False

    def enable(self, is_enabled: bool) -> None:
        self._is_enabled = is_enabled
        self._length *= is_enabled

    def write(self, register: int, value: int) -> None:
        self._registers[register] = value
        if register == 3:
            self._length, self._is_new_note = _LENGTHS[value >> 3] * self._is_enabled, True

    def quarter_frame(self) -> None:
        raise NotImplementedError

    def half_frame(self) -> None:
        if self._length and not self._is_held:
            self._length -= 1

    def play(self, count: int, cycles_per_sample: float) -> Levels | int:
        """The next `count` samples, or one level for them all."""
        raise NotImplementedError

    @property
    def _is_held(self) -> bool:
        return bool(self._registers[0] & self._HOLD)

    @property
    def _period(self) -> int:
        return (self._registers[3] & 7) << 8 | self._registers[2]

    def _step_through(self, wave: Wave, pace: float, count: int) -> Levels:
        start, self._place = self._place, (self._place + pace * count) % len(wave.steps)
        return wave.sampled(start, pace, count)


class Fading(Channel):
    """A channel with an envelope: its volume is either fixed, or falls from the start of each note."""

    def __init__(self) -> None:
        super().__init__()
        self._envelope = self._envelope_wait = 0

    def quarter_frame(self) -> None:
        self._envelope_wait -= 1
        if self._is_new_note or self._envelope_wait < 0:
            starts_again = self._is_new_note or (self._is_held and not self._envelope)
            self._envelope = _LOUDEST if starts_again else max(self._envelope - 1, 0)
            self._envelope_wait, self._is_new_note = self._registers[0] & 15, False

    @property
    def _volume(self) -> int:
        is_fixed = self._registers[0] & 0x10
        return 0 if not self._length else self._registers[0] & 15 if is_fixed else self._envelope


class Pulse(Fading):
    """The tunes and most effects. Its sweep bends a note, as in the jump."""

    def __init__(self, is_first: bool) -> None:
        super().__init__()
        self._is_first = is_first
        self._sweep_wait, self._is_new_sweep = 0, False

    def write(self, register: int, value: int) -> None:
        super().write(register, value)
        self._is_new_sweep |= register == 1
        if register == 3:
            self._place = 0.0

    def half_frame(self) -> None:
        super().half_frame()
        sweep = self._registers[1]
        if not self._sweep_wait and sweep & 0x80 and sweep & 7 and self._is_in_range:
            self._registers[3], self._registers[2] = divmod(self._swept_period, 256)
        self._sweep_wait -= 1
        if self._is_new_sweep or self._sweep_wait < 0:
            self._sweep_wait, self._is_new_sweep = sweep >> 4 & 7, False

    def play(self, count: int, cycles_per_sample: float) -> Levels | int:
        if not (self._volume and self._is_in_range):
            return 0
        pace = cycles_per_sample / (2 * (self._period + 1))
        return self._volume * self._step_through(_PULSES[self._registers[0] >> 6], pace, count)

    @property
    def _swept_period(self) -> int:
        change, rises = self._period >> (self._registers[1] & 7), self._registers[1] & 8
        return self._period - change - self._is_first if rises else self._period + change

    @property
    def _is_in_range(self) -> bool:
        """The chip mutes a note that the sweep would take too low, even while the sweep is off."""
        return self._period >= _SHORTEST_PULSE_PERIOD and self._swept_period <= _LONGEST_PERIOD


class Triangle(Channel):
    """The bass. It has no volume, but a second and finer length: the linear counter."""

    _HOLD = 0x80

    def __init__(self) -> None:
        super().__init__()
        self._linear_count = 0

    def quarter_frame(self) -> None:
        self._linear_count = self._registers[0] & 0x7F if self._is_new_note else max(self._linear_count - 1, 0)
        self._is_new_note &= self._is_held

    def play(self, count: int, cycles_per_sample: float) -> Levels | int:
        if not (self._length and self._linear_count):
            return _TRIANGLE.steps[int(self._place)]  # it stops where it is
        return self._step_through(_TRIANGLE, cycles_per_sample / (self._period + 1), count)


class Noise(Fading):
    """The drums, breaking bricks and Bowser's fire."""

    def __init__(self, periods: Sequence[int]) -> None:
        super().__init__()
        self._periods = periods

    def play(self, count: int, cycles_per_sample: float) -> Levels | int:
        if not self._volume:
            return 0
        wave = _noise(6 if self._registers[2] & 0x80 else 1)
        pace = cycles_per_sample / self._periods[self._registers[2] & 15]
        return self._volume * self._step_through(wave, pace, count)
