"""Where checkpoints are found: in files, run folders and folders of models, on the Hub, and among the original's.

A folder of models has a file such as 1-1.safetensors for each stage. `builtin:stages` is the one that we ship.
`builtin:game` is our single policy for all stages, and `builtin:general` has seen only generated levels.
The original trainer is vietnh1009/Super-mario-bros-PPO-pytorch.
"""

import re
import zipfile
from pathlib import Path

from mario_ppo.agents.sharing import download, is_on_hub
from mario_ppo.base.files import checkpoint_kind, exists, is_folder
from mario_ppo.config.presets import PRESETS
from mario_ppo.errors import InputError
from mario_ppo.game.actions import ACTION_SETS
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.runs.checkpoint import MAX_BYTES, Checkpoint, read_checkpoint
from mario_ppo.runs.folder import RunFolder, saved_name

BUILTIN = "builtin:stages"
BUILTIN_GAME = "builtin:game"
_BUILTIN_FILES = {
    BUILTIN: "1-1.safetensors",
    BUILTIN_GAME: "game.safetensors",
    "builtin:general": "general.safetensors",
}

_PACKAGE = Path(__file__).parents[1]
_BUILTIN_FOLDERS = _PACKAGE / "models", _PACKAGE.parent / "models"  # in a wheel, and in a checkout

# Our names for the original's layers and action sets.
_LAYERS = {
    **{f"conv{number}": f"trunk.encoders.0.{2 * number - 1}" for number in (1, 2, 3, 4)},
    "linear": "trunk.encoders.0.10",
    "actor_linear": "actor",
    "critic_linear": "critic",
}
_ACTIONS_BY_COUNT = {len(ACTION_SETS[name]): name for name in ("right", "simple", "complex")}


def is_builtin(name: str) -> bool:
    return name.lower().startswith("builtin:")


def _located(path: Path) -> Path:
    """Where a built-in name lies in this installation. Any other path stays as it is."""
    if not is_builtin(name := str(path).lower()):
        return path
    if not (needed := _BUILTIN_FILES.get(name)):
        raise InputError(f"there are no models named {path}: give one of {', '.join(_BUILTIN_FILES)}")
    if not (folder := next((folder for folder in _BUILTIN_FOLDERS if exists(folder / needed)), None)):
        raise InputError(f"this installation lacks {name}: reinstall mario-ppo")
    return folder if name == BUILTIN else folder / needed


def stage_files(path: Path) -> dict[Stage, Path]:
    """The models in a folder. There are none if `path` is anything else, such as a checkpoint or a run folder."""
    folder = _located(path)
    return {stage: file for stage in ALL_STAGES if exists(file := folder / f"{stage}.safetensors")}


def checkpoint_for(path: Path, stage: Stage | None) -> Path:
    """The stage's file if `path` is a folder of models, and otherwise `path` itself."""
    if not (files := stage_files(path)):
        return path
    if stage is None:
        raise InputError(
            f"{path} has a model for each of {len(files)} stages: "
            f'choose one, with --world and --stage or with stage="{next(iter(files))}"'
        )
    if (stage := stage._replace(rom="smb")) not in files:  # a folder's names do not say the game
        raise InputError(f"{path} has no {stage}.safetensors: choose from {', '.join(map(str, files))}")
    return files[stage]


def find_checkpoint(path: Path, stage: Stage | None = None) -> Checkpoint:
    return find_with_file(path, stage)[0]


def find_with_file(path: Path, stage: Stage | None = None) -> tuple[Checkpoint, str]:
    """From a file, a run folder or the Hub. `stage` is for a file of the original trainer whose name gives none."""
    if is_on_hub(path):  # only our own format, so nothing from the Hub is ever unpickled
        return read_checkpoint(download(path)), f"hf://{Path(*path.parts[1:]).as_posix()}"
    if is_folder(path := _located(path)):
        folder = RunFolder(path)
        return folder.read_best(), str(folder.last_read)
    return _read_original(path, stage) if checkpoint_kind(path) == "torch" else read_checkpoint(path), str(path)


def _read_original(path: Path, stage: Stage | None) -> Checkpoint:
    """A file of the original trainer. Its stage is the one in its name, or else `stage`, or else unknown."""
    import torch

    try:
        claimed = sum(entry.file_size for entry in zipfile.ZipFile(path).infolist()) if zipfile.is_zipfile(path) else 0
        if max(claimed, path.stat().st_size) > MAX_BYTES:
            raise ValueError("too large")
        stored = torch.load(path, map_location="cpu", weights_only=True)
        names = {f"{old}.{part}": f"{new}.{part}" for old, new in _LAYERS.items() for part in ("weight", "bias")}
        weights = {new: stored[old].detach().numpy() for old, new in names.items()}
        actions = _ACTIONS_BY_COUNT[len(weights["actor.bias"])]
    except Exception:  # torch.load raises many kinds
        raise InputError(
            f"{path} is not a mario-ppo checkpoint, nor a whole one of the original trainer: check the file"
        ) from None
    if named := re.search(r"super_mario_bros_([1-8])_([1-4])(?![0-9])", path.name):
        stage = Stage(int(named[1]), int(named[2]))
    place = {"world": stage.world, "stage": stage.number} if stage else {}
    return Checkpoint(PRESETS["classic"] | {"actions": actions} | place, weights, {}, format=1)


def find_saved(folder: Path, world: int, stage: int) -> Path:
    """The newest policy for the stage in a --saved_path folder, be it ours or the original's."""
    name = saved_name(world, stage)
    if not (found := [*folder.glob(name), *folder.glob(name + "_*")]):
        raise InputError(f"there is no {name} in {folder}: check --saved_path, --world and --stage")
    return max(found, key=lambda path: path.stat().st_mtime)
