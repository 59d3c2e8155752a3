"""Weights in shared memory, which a reader gets whole or not at all."""

import time
import zlib

import numpy as np

from mario_ppo.base.batch import Arrays
from mario_ppo.workers.shared import SharedArray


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
