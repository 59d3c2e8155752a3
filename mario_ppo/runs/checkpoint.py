"""The checkpoint file: arrays in safetensors, everything else as JSON in its header, and a checksum of both."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from mario_ppo.base.batch import Array, Arrays
from mario_ppo.base.files import Json, reading
from mario_ppo.base.machine import usable_memory
from mario_ppo.base.settings import Values, as_number
from mario_ppo.errors import InputError

FORMAT = 2
MAX_BYTES = 2 * 2**30
"""For a file in another format. Only memory limits our own, so that whatever we could write can be read."""

_MAX_HEADER_BYTES = 100_000_000  # the limit of safetensors
_ARRAY, _PACKED = "$array", "$packed"
_REMEDY = "copy it again, or use another checkpoint of the run"


class DamagedCheckpoint(InputError):
    """A file that was read and is no whole checkpoint, so that an earlier one should be tried."""


@dataclass(frozen=True)
class Checkpoint:
    settings: Values
    weights: Arrays
    progress: Json
    about: Json = field(default_factory=dict)
    """For readers: versions, the network's inputs and outputs, and the score if there is one."""

    training: Json | None = None
    """What else resuming needs."""

    format: int = FORMAT
    """That of the file it was read from."""

    @property
    def temperature(self) -> float:
        """What the policy's logits are divided by when it plays. The weights are always as training left them."""
        return _positive(self.about, "temperature")

    def to_bytes(self) -> bytes:
        arrays: Arrays = {}
        contents = json.dumps(_take_arrays(vars(self) | {"format": FORMAT}, "", arrays))
        return safetensors.numpy.save(arrays, {"mario_ppo": contents, "sha256": sha256(arrays, contents)})


def sha256(arrays: Arrays, text: str = "") -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _take_arrays(tree: Any, path: str, arrays: Arrays) -> Any:
    if isinstance(tree, np.ndarray):
        if parts := packed(tree):
            return {_PACKED: [_take_arrays(part, f"{path}/{index}", arrays) for index, part in enumerate(parts)]}
        arrays[path] = np.asarray(tree, order="C")
        return {_ARRAY: path}
    if isinstance(tree, dict):
        return {name: _take_arrays(value, f"{path}/{name}".lstrip("/"), arrays) for name, value in tree.items()}
    return tree


def _with_arrays(node: Json, arrays: Arrays) -> Any:
    if _PACKED in node:
        return from_bytes(*node[_PACKED])
    return arrays[node[_ARRAY]] if _ARRAY in node else node


def _read_file(path: Path) -> tuple[Arrays, Json]:
    """The arrays and the metadata. The header comes first, so that a file of another kind is refused unread."""
    foreign = DamagedCheckpoint(f"{path} is not a mario-ppo checkpoint: give a file from a run's checkpoints folder")
    with reading(path, "checkpoint") as file:
        if not (start := file.read(9)):
            raise DamagedCheckpoint(f"{path} is empty: {_REMEDY}")
        length = int.from_bytes(start[:8], "little")
        if start[8:] != b"{" or not 0 < length <= _MAX_HEADER_BYTES:
            raise foreign
        start += file.read(length - 1)
        try:
            header = json.loads(start[8:])
            metadata = header.pop("__metadata__", None) or {}
            claimed = max((entry["data_offsets"][1] for entry in header.values()), default=0)
            if path.is_file() and path.stat().st_size != len(start) + claimed:
                raise ValueError("the file's size is not what its header says")
            if "mario_ppo" not in metadata:
                raise foreign
            if 2 * claimed > usable_memory():  # the bytes, and the arrays made from them
                raise MemoryError
            return safetensors.numpy.load(start + file.read(claimed)), metadata
        except (safetensors.SafetensorError, LookupError, TypeError, ValueError, RecursionError):
            raise DamagedCheckpoint(f"{path} is truncated or damaged: {_REMEDY}") from None
        except MemoryError:
            raise InputError(f"there is too little memory to read {path}: free some, or use a larger machine") from None


def _positive(about: object, name: str) -> float:
    number: float | None = as_number(about.get(name), float) if isinstance(about, dict) else None
    return number if number and number > 0 else 1.0


def _migrated(stored: Checkpoint) -> Checkpoint:
    """Format 1 had no temperature. It multiplied the actor's last layer by a `sharpness` instead."""
    if stored.format > 1 or (sharpness := _positive(stored.about, "sharpness")) == 1:
        return stored
    names = "actor.weight", "actor.bias"
    as_trained = {name: (stored.weights[name].astype(np.float64) / sharpness).astype(np.float32) for name in names}
    about = {name: value for name, value in stored.about.items() if name != "sharpness"}
    return dataclasses.replace(
        stored, weights=stored.weights | as_trained, about=about | {"temperature": 1 / sharpness}
    )


def read_checkpoint(path: Path) -> Checkpoint:
    arrays, metadata = _read_file(path)
    try:
        contents = json.loads(metadata["mario_ppo"], object_hook=lambda node: _with_arrays(node, arrays))
        version = contents["format"]
        # The version is read first, since a later one may sum differently. A damaged digit is told by the sum.
        texts = (metadata["mario_ppo"].replace(f'"format": {version}', f'"format": {n + 1}', 1) for n in range(FORMAT))
        if version > FORMAT and all(metadata.get("sha256") != sha256(arrays, text) for text in texts):
            raise InputError(
                f"{path} has checkpoint format {version}, newer than this version reads: upgrade mario-ppo"
            )
        if metadata["sha256"] == sha256(arrays, metadata["mario_ppo"]):
            checkpoint = Checkpoint(**contents)
            if all(isinstance(part, dict) for part in (checkpoint.settings, checkpoint.weights, checkpoint.progress)):
                return _migrated(checkpoint)
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        pass
    raise DamagedCheckpoint(f"{path} is damaged (its checksum or contents are wrong): {_REMEDY}")


_LARGE = 50_000  # weights in a layer; the smaller layers add little to a file
_MOST = 127


def rounded(weights: Arrays, byte_weights: bool) -> Arrays:
    """Rounds only the layers' matrices, which are nearly all of the size.

    Running statistics need their range. The actor's last layer is small, and decides between nearly equal actions.
    """

    def round_off(matrix: Array) -> Array:
        halved = matrix.astype(np.float16)
        return from_bytes(*_in_bytes(halved)) if byte_weights and matrix.size >= _LARGE else halved

    return {
        name: round_off(array) if array.ndim > 1 and not name.startswith(("normalizers.", "actor.")) else array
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
