"""The flags and checkpoints of vietnh1009/Super-mario-bros-PPO-pytorch, which most users come from."""

import re
import zipfile
from pathlib import Path

from mario_ppo.base.batch import Arrays
from mario_ppo.config.presets import PRESETS
from mario_ppo.errors import InputError
from mario_ppo.game.actions import ACTION_SETS
from mario_ppo.runs.checkpoint import MAX_BYTES, Checkpoint
from mario_ppo.runs.folder import saved_name

# Its other flags have the same names as ours.
FLAGS = {
    "action_type": "actions",
    "tau": "gae_lambda",
    "beta": "entropy_weight",
    "epsilon": "clip_range",
    "batch_size": "minibatches",
    "num_epochs": "epochs",
    "num_local_steps": "rollout_steps",
    "num_processes": "consoles",
    "num_global_steps": "eval_max_steps",
    "max_actions": "eval_max_repeats",
}

_LAYERS = {
    **{f"conv{number}": f"trunk.encoders.0.{2 * number - 1}" for number in (1, 2, 3, 4)},
    "linear": "trunk.encoders.0.10",
    "actor_linear": "actor",
    "critic_linear": "critic",
}
_ACTIONS_BY_COUNT = {len(ACTION_SETS[name]): name for name in ("right", "simple", "complex")}


def _read_weights(path: Path) -> Arrays:
    import torch

    claimed = sum(entry.file_size for entry in zipfile.ZipFile(path).infolist()) if zipfile.is_zipfile(path) else 0
    if max(claimed, path.stat().st_size) > MAX_BYTES:
        raise ValueError("too large")
    stored = torch.load(path, map_location="cpu", weights_only=True)
    names = {f"{old}.{part}": f"{new}.{part}" for old, new in _LAYERS.items() for part in ("weight", "bias")}
    return {new: stored[old].detach().numpy() for old, new in names.items()}


def read_original(path: Path) -> Checkpoint:
    """Read one of the original's checkpoints. The result has no stage if the file's name gives none."""
    try:
        weights = _read_weights(path)
        actions = _ACTIONS_BY_COUNT[len(weights["actor.bias"])]
    except Exception:  # torch.load raises many kinds
        raise InputError(
            f"{path} is not a mario-ppo checkpoint, nor a whole one of the original trainer: check the file"
        ) from None
    settings = PRESETS["classic"] | {"actions": actions}
    if named := re.search(r"super_mario_bros_([1-8])_([1-4])(?![0-9])", path.name):
        settings |= {"world": int(named[1]), "stage": int(named[2])}
    return Checkpoint(settings, weights, {}, format=1)


def find_saved(folder: Path, world: int, stage: int) -> Path:
    """The newest policy for the stage in a --saved_path folder, be it ours or the original's."""
    name = saved_name(world, stage)
    if not (found := [*folder.glob(name), *folder.glob(name + "_*")]):
        raise InputError(f"there is no {name} in {folder}: check --saved_path, --world and --stage")
    return max(found, key=lambda path: path.stat().st_mtime)
