"""From a run's checkpoint to a file that can be given to others."""

import dataclasses
from pathlib import PureWindowsPath

from mario_ppo.errors import InputError
from mario_ppo.evaluation.sharpening import at_sharpness
from mario_ppo.runs.checkpoint import Checkpoint
from mario_ppo.runs.packing import rounded

_PATHS = "log_path", "saved_path", "guide_from", "assist", "teachers"


def for_sharing(checkpoint: Checkpoint) -> Checkpoint:
    """The policy alone: without what resuming needs, and without the names of the user's folders and projects."""
    # A Windows path knows both kinds of slash.
    names = {name: PureWindowsPath(checkpoint.settings[name]).name for name in _PATHS if checkpoint.settings.get(name)}
    return dataclasses.replace(checkpoint, settings=checkpoint.settings | names | {"wandb": ""}, training=None)


def as_model(checkpoint: Checkpoint, sharpness: float | None = None) -> Checkpoint:
    """As the built-in models are stored. `sharpness` counts from the policy as it was trained."""
    if sharpness and checkpoint.about.get("continuous"):
        raise InputError("a policy with continuous actions cannot be sharpened: leave out --sharpness")
    if sharpness:
        weights = at_sharpness(checkpoint, sharpness)
        about = {name: value for name, value in checkpoint.about.items() if name not in ("score", "rank")}
        checkpoint = dataclasses.replace(checkpoint, weights=weights, about=about | {"sharpness": sharpness})
    weights = rounded(checkpoint.weights, bool(checkpoint.settings.get("byte_weights")))
    return dataclasses.replace(for_sharing(checkpoint), weights=weights)
