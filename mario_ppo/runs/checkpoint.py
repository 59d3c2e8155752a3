"""The checkpoint file: arrays in safetensors, everything else as JSON in its header, and a checksum of both."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from mario_ppo.base.batch import Arrays
from mario_ppo.base.files import Json, reading
from mario_ppo.base.machine import usable_memory
from mario_ppo.base.settings import Values, as_number
from mario_ppo.errors import InputError
from mario_ppo.runs.packing import from_bytes, packed

FORMAT = 1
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
    """That of the file it was read from. It says what a setting that is missing from `settings` meant."""

    @property
    def sharpness(self) -> float:
        """What the policy's logits have been multiplied by since training."""
        stored = as_number(self.about.get("sharpness"), float) if isinstance(self.about, dict) else None
        return stored or 1.0

    def to_bytes(self) -> bytes:
        arrays: Arrays = {}
        contents = json.dumps({"format": self.format} | _take_arrays(vars(self), "", arrays))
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


def read_checkpoint(path: Path) -> Checkpoint:
    arrays, metadata = _read_file(path)
    try:
        contents = json.loads(metadata["mario_ppo"], object_hook=lambda node: _with_arrays(node, arrays))
        version = contents["format"]
        # The version is read first, since a later one may sum differently. A damaged digit is told by the sum.
        as_ours = metadata["mario_ppo"].replace(f'"format": {version}', f'"format": {FORMAT}', 1)
        if version > FORMAT and metadata.get("sha256") != sha256(arrays, as_ours):
            raise InputError(
                f"{path} has checkpoint format {version}, newer than this version reads: upgrade mario-ppo"
            )
        if metadata["sha256"] == sha256(arrays, metadata["mario_ppo"]):
            checkpoint = Checkpoint(**contents)
            if all(isinstance(part, dict) for part in (checkpoint.settings, checkpoint.weights, checkpoint.progress)):
                return checkpoint
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        pass
    raise DamagedCheckpoint(f"{path} is damaged (its checksum or contents are wrong): {_REMEDY}")
