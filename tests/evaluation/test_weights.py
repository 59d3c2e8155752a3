import functools
import time

import numpy as np

from mario_ppo.workers.child import Child
from mario_ppo.workers.shared import SharedWeights


def weights_of(version):
    return {"first": np.full((300, 400), version, np.float32), "last": np.full(50_000, version, np.float32)}


class Reader:
    def __init__(self, shared):
        self.shared = shared

    def read_versions(self, count):
        seen = {}
        while len(seen) < count:
            version, weights = self.shared.read()
            seen.setdefault(version, set()).update(
                float(f(array)) for array in weights.values() for f in (np.min, np.max)
            )
        return seen


def test_a_reader_never_sees_half_written_weights():
    shared = SharedWeights(weights_of(0))
    reader = Child("reader", functools.partial(Reader, shared))
    try:
        reader.send("read_versions", 300)
        version = 0
        while not reader.ready():
            version += 1
            shared.publish(version, weights_of(version))
            time.sleep(0.0005)
        seen = reader.receive()
    finally:
        reader.close()
    assert len(seen) == 300
    assert all(values == {version} for version, values in seen.items())
