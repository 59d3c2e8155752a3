"""Random numbers as pure functions of a key and a counter.

Nothing here has state, so a resumed run has none to restore, and no number depends on which
process draws it, on timing or on a library's version.
"""

import hashlib

import numpy as np
from numpy.typing import ArrayLike, NDArray


def key(*names: int | str) -> int:
    """The stream that `names` stand for, such as `key(seed, "episode", console, number)`."""
    return int.from_bytes(hashlib.blake2b("/".join(map(str, names)).encode(), digest_size=8).digest())


def uniform(keys: ArrayLike, counters: ArrayLike) -> NDArray[np.float64]:
    """The streams' values in [0, 1) at those counters, by SplitMix64. The arguments broadcast."""
    bits = np.asarray(keys, np.uint64) + (np.atleast_1d(counters).astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray((bits ^ bits >> np.uint64(31)) >> np.uint64(11), np.float64) * 2.0**-53


def draw(*names: int | str) -> float:
    """One value in [0, 1)."""
    return (key(*names) >> 11) * 2.0**-53


def permutation(count: int, *names: int | str) -> NDArray[np.intp]:
    return np.argsort(uniform(key(*names), np.arange(count)), kind="stable")
