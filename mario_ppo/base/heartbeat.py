"""How a child process shows its parent that a long call has not hung."""

import ctypes

_beats = ctypes.c_uint64()


def heartbeat() -> None:
    """Call this now and then during long work. Outside a child process it has no effect."""
    _beats.value += 1


def count_beats_in(shared: ctypes.c_uint64) -> None:
    global _beats
    _beats = shared
