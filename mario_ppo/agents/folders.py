"""Where checkpoints are found.

A folder of models has a file such as 1-1.safetensors for each stage. `builtin:stages` is the one that we ship, and
`builtin:game` is our single policy for all stages.
"""

import dataclasses
from pathlib import Path

from mario_ppo.agents import hub
from mario_ppo.agents.original import read_original
from mario_ppo.base.files import checkpoint_kind, exists, is_folder
from mario_ppo.errors import InputError
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.runs.checkpoint import Checkpoint, read_checkpoint
from mario_ppo.runs.folder import RunFolder

BUILTIN = "builtin:stages"
BUILTIN_GAME = "builtin:game"

_PACKAGE = Path(__file__).parents[1]
_BUILTIN_FOLDERS = _PACKAGE / "models", _PACKAGE.parent / "models"  # in a wheel, and in a checkout


def _located(path: Path) -> Path:
    """Where a built-in name lies in this installation. Any other path stays as it is."""
    if not (name := str(path).lower()).startswith("builtin:"):
        return path
    if name not in (BUILTIN, BUILTIN_GAME):
        raise InputError(f"there are no models named {path}: give {BUILTIN} or {BUILTIN_GAME}")
    needed = "game.safetensors" if name == BUILTIN_GAME else "1-1.safetensors"
    if not (folder := next((folder for folder in _BUILTIN_FOLDERS if exists(folder / needed)), None)):
        raise InputError(f"this installation lacks {name}: reinstall mario-ppo")
    return folder / needed if name == BUILTIN_GAME else folder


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
    if (stage := Stage(stage.world, stage.number)) not in files:  # a folder's names do not say the game
        raise InputError(f"{path} has no {stage}.safetensors: choose from {', '.join(map(str, files))}")
    return files[stage]


def find_checkpoint(path: Path, stage: Stage | None = None) -> Checkpoint:
    return find_with_file(path, stage)[0]


def find_with_file(path: Path, stage: Stage | None = None) -> tuple[Checkpoint, str]:
    """From a file, a run folder or the Hub. `stage` is for a file of the original trainer whose name gives none."""
    if hub.is_on_hub(path):  # only our own format, so nothing from the Hub is ever unpickled
        return read_checkpoint(hub.download(path)), f"hf://{Path(*path.parts[1:]).as_posix()}"
    if is_folder(path := _located(path)):
        folder = RunFolder(path)
        return folder.read_best(), str(folder.last_read)
    if checkpoint_kind(path) != "torch":
        return read_checkpoint(path), str(path)
    original, place = read_original(path), {"world": stage.world, "stage": stage.number} if stage else {}
    return dataclasses.replace(original, settings=place | original.settings), str(path)
