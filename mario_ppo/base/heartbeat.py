"""Telling work from silence: the beats that show a child process has not hung, and the time spent awake."""

import ctypes
import threading
import time

_TICK_SECONDS, _LONGEST_TICK = 0.5, 3.0

_beats = ctypes.c_uint64()


def heartbeat() -> None:
    """Call this now and then during long work. Outside a child process it has no effect."""
    _beats.value += 1


def count_beats_in(shared: ctypes.c_uint64) -> None:
    global _beats
    _beats = shared


class Clock:
    """A thread ticks while the process runs. A long gap between ticks was sleep, and does not count."""

    def __init__(self) -> None:
        self._reading = (0.0, time.monotonic())
        self._stopped = threading.Event()
        threading.Thread(target=self._tick, name="clock", daemon=True).start()

    @property
    def seconds(self) -> float:
        return self._read()[0]

    def stop(self) -> None:
        self._stopped.set()

    def _read(self) -> tuple[float, float]:
        counted, then = self._reading
        now = time.monotonic()
        return counted + (now - then if now - then < _LONGEST_TICK else _TICK_SECONDS), now

    def _tick(self) -> None:
        while not self._stopped.wait(_TICK_SECONDS):
            self._reading = self._read()
