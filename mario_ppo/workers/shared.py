"""Arrays and weights in memory that a parent and its children all see."""

import ctypes
import math
import time
import zlib

import numpy as np

from mario_ppo.base.batch import Array, Arrays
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


class SharedWeights:
    """One writer, any readers. A checksum takes the place of a lock, which a killed reader would keep for ever."""

    def __init__(self, like: Arrays) -> None:
        self._layout = np.dtype([("version", np.int64), *((name, a.dtype, a.shape) for name, a in like.items())])
        self._content = SharedArray((self._layout.itemsize,), "uint8")
        self._checksum = SharedArray((1,), "uint32")
        self.publish(0, like)

    def publish(self, version: int, weights: Arrays) -> None:
        content = self._content.view()
        record = content.view(self._layout)
        record["version"] = version
        for name, array in weights.items():
            record[name] = array
        self._checksum.view()[0] = zlib.crc32(content.data)

    def read(self) -> tuple[int, Arrays]:
        """The newest version, as a private copy."""
        while zlib.crc32((content := self._content.view().copy()).data) != self._checksum.view()[0]:
            time.sleep(0.001)
        record = content.view(self._layout)
        weights = {name: np.array(record[name][0]) for name in self._layout.names or ()}
        return int(weights.pop("version")), weights
