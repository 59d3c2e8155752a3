"""Weights in fewer bits, for small model files."""

import numpy as np

from mario_ppo.base.batch import Array, Arrays

_LARGE = 50_000  # weights in a layer; the smaller layers add little to a file
_MOST = 127


def rounded(weights: Arrays, byte_weights: bool) -> Arrays:
    """Rounds only the layers' matrices, which are nearly all of the size. Running statistics need their range."""

    def round_off(matrix: Array) -> Array:
        halved = matrix.astype(np.float16)
        return from_bytes(*_in_bytes(halved)) if byte_weights and matrix.size >= _LARGE else halved

    return {
        name: round_off(array) if array.ndim > 1 and not name.startswith("normalizers.") else array
        for name, array in weights.items()
    }


def packed(array: Array) -> tuple[Array, Array] | None:
    """A byte for each weight and a scale for each row, if those give a large matrix back exactly."""
    if array.dtype != np.float16 or array.ndim < 2 or array.size < _LARGE or not np.isfinite(array).all():
        return None
    parts = _in_bytes(array)
    return parts if from_bytes(*parts).tobytes() == array.tobytes() else None


def from_bytes(multiples: Array, scales: Array) -> Array:
    if scales.shape != (len(multiples), *[1] * (multiples.ndim - 1)):  # others could multiply out to any size
        raise ValueError("each row needs one scale")
    return np.asarray(multiples * scales, np.float16)


def _in_bytes(matrix: Array) -> tuple[Array, Array]:
    """Each scale is a power of two, so that half precision holds its multiples exactly."""
    peaks = np.abs(matrix, dtype=np.float32).max(axis=tuple(range(1, matrix.ndim)), keepdims=True)
    scales = np.exp2(np.ceil(np.log2(np.maximum(peaks / _MOST, np.finfo(np.float16).smallest_subnormal))))
    return np.rint(matrix / scales).astype(np.int8), scales
