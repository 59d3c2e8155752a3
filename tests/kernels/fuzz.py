"""Seeded chains of every small shape, forward and backward, for scripts/check-sanitizers. It names the build to use."""

import importlib.util
import sys

import numpy as np

from mario_ppo.kernels import layers
from mario_ppo.kernels.layers import Layer, Pass, Weighted


def random_chain(random):
    """Its layers, each with its weights and bias, and the shape of its pictures."""
    shape = channels, *sides = tuple(map(int, random.integers([1, 8, 8], [5, 45, 45])))
    chain = []
    for depth in range(random.integers(1, 4)):
        size = int(min(random.choice([1, 3, 4, 8]), *sides))
        stride, padding, outputs = map(int, random.integers([1, 0, 1], [5, 2, 70]))
        layer = Layer("", size, stride, padding, scale=0 if depth else 128, relu=True)
        chain.append((layer, random.normal(size=(outputs, channels, size, size))))
        channels, sides = outputs, [(side + 2 * padding - size) // stride + 1 for side in sides]
    linear = Layer("", reads_channels_first=bool(random.integers(2)))
    chain.append((linear, random.normal(size=(random.integers(1, 140), channels * sides[0] * sides[1]))))
    return [(layer, np.float32(weights), np.zeros(len(weights), np.float32)) for layer, weights in chain], shape


if __name__ == "__main__":
    layers._core = importlib.util.module_from_spec(importlib.util.spec_from_file_location("_core", sys.argv[1]))
    random = np.random.default_rng(0)
    for _ in range(150):
        chain, shape = random_chain(random)
        shape = random.integers(1, 6), *shape
        pictures = random.integers(256, size=shape, dtype=np.uint8) * (random.random(shape) < random.random())
        learned, played = (Pass([Weighted(*each, turned) for each in chain], pictures, 1) for turned in (False, True))
        assert np.array_equal(learned.features, played.features)
        assert all(np.isfinite(each).all() for each in learned.gradients(np.ones_like(learned.features)))
