"""From a run's checkpoint to a file that can be given to others. It holds only what is listed here."""

import dataclasses
import re
from collections.abc import Collection
from pathlib import Path

from mario_ppo.base.files import Json, check_output
from mario_ppo.config.sharing import is_plain, shared_settings
from mario_ppo.errors import InputError
from mario_ppo.runs.checkpoint import Checkpoint, rounded

_PROGRESS = "update", "steps", "seconds", "search_steps", "guide_used", "met_marks", "solved"
_ABOUT = (
    *("observations", "actions", "continuous", "bounded", "versions"),
    *("score", "rank", "temperature", "guide_used", "fine_tuned", "started_from", "teachers_sha256"),
)
_HARMLESS_TEXT = re.compile(r"[0-9a-f]{8,64}|\d+(\.\d+)+[\w.+]*|uint8|float32")  # a digest, a version or a type


def _is_harmless(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_harmless, value))
    return is_plain(value) or (isinstance(value, str) and bool(_HARMLESS_TEXT.fullmatch(value)))


def _listed(notes: object, names: Collection[str]) -> Json:
    """Of the notes with these names, what is harmless."""
    kept = {name: notes[name] for name in names if name in notes} if isinstance(notes, dict) else {}
    tables = {name: _listed(table, table) for name, table in kept.items() if isinstance(table, dict)}
    return {name: value for name, value in kept.items() if _is_harmless(value)} | tables


def for_sharing(checkpoint: Checkpoint, keep_env_args: Collection[str] = ()) -> Checkpoint:
    settings = shared_settings(checkpoint.settings, keep_env_args)
    progress, about = _listed(checkpoint.progress, _PROGRESS), _listed(checkpoint.about, _ABOUT)
    return Checkpoint(settings, checkpoint.weights, progress, about)


def as_model(checkpoint: Checkpoint, sharpness: float | None = None, keep_env_args: Collection[str] = ()) -> Checkpoint:
    """As the built-in models are stored. With `sharpness`, the temperature becomes 1 over that."""
    if sharpness and checkpoint.about.get("continuous"):
        raise InputError("a policy with continuous actions cannot be sharpened: leave out --sharpness")
    if sharpness:
        about = {name: value for name, value in checkpoint.about.items() if name not in ("score", "rank")}
        checkpoint = dataclasses.replace(checkpoint, about=about | {"temperature": 1 / sharpness})
    weights = rounded(checkpoint.weights, bool(checkpoint.settings.get("byte_weights")))
    return dataclasses.replace(for_sharing(checkpoint, keep_env_args), weights=weights)


def is_onnx(path: Path) -> bool:
    """Whether an export's name asks for ONNX, and not for a small checkpoint. Any other name is refused."""
    check_output(path, (".onnx", ".safetensors"))
    return path.suffix.lower() == ".onnx"
