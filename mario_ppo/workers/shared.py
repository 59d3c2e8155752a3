"""Arrays that a parent and its children both see."""

import ctypes
import math

import numpy as np

from mario_ppo.base.batch import Array
from mario_ppo.workers.child import SPAWN


class SharedArray:
    """Hand it to a child as the child starts.

    The memory has no name, so none is left behind however the processes end. If /dev/shm is
    too small for it, multiprocessing maps a temporary file instead.
    """

    def __init__(self, shape: tuple[int, ...], dtype: str) -> None:
        self._shape, self._dtype = shape, dtype
        self._memory = SPAWN.RawArray(ctypes.c_uint8, math.prod(shape) * np.dtype(dtype).itemsize)

    def view(self) -> Array:
        return np.frombuffer(memoryview(self._memory), self._dtype).reshape(self._shape)
