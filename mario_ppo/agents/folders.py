"""Where checkpoints are found.

A folder of models has a file such as 1-1.safetensors for each stage. `builtin:stages` is the one that we ship.
"""

import dataclasses
from pathlib import Path

from mario_ppo.agents import hub
from mario_ppo.agents.original import is_torch_file, read_original
from mario_ppo.base.files import exists, is_folder
from mario_ppo.errors import InputError
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.runs.checkpoint import Checkpoint, read_checkpoint
from mario_ppo.runs.folder import RunFolder

BUILTIN = "builtin:stages"

_PACKAGE = Path(__file__).parents[1]
_BUILTIN_FOLDERS = _PACKAGE / "models", _PACKAGE.parent / "models"  # in a wheel, and in a checkout


def stage_files(path: Path) -> dict[Stage, Path]:
    """The models in a folder. There are none if `path` is anything else, such as a checkpoint or a run folder."""
    if not str(path).lower().startswith("builtin:"):
        return {stage: file for stage in ALL_STAGES if exists(file := path / f"{stage}.safetensors")}
    if str(path).lower() != BUILTIN:
        raise InputError(f"there are no models named {path}: give {BUILTIN}")
    if not (files := next(filter(None, map(stage_files, _BUILTIN_FOLDERS)), None)):
        raise InputError(f"this installation lacks the models of {BUILTIN}: reinstall mario-ppo")
    return files


def checkpoint_for(path: Path, stage: Stage | None) -> Path:
    """The stage's file if `path` is a folder of models, and otherwise `path` itself."""
    if not (files := stage_files(path)):
        return path
    if stage is None:
        raise InputError(
            f"{path} has a model for each of {len(files)} stages: "
            f'choose one, with --world and --stage or with stage="{next(iter(files))}"'
        )
    if stage not in files:
        raise InputError(f"{path} has no {stage}.safetensors: choose from {', '.join(map(str, files))}")
    return files[stage]


def find_checkpoint(path: Path, stage: Stage | None = None) -> Checkpoint:
    """From a file, a run folder or the Hub. `stage` is for a file of the original trainer whose name gives none."""
    if hub.is_on_hub(path):
        return read_checkpoint(hub.download(path))  # only our own format, so nothing from the Hub is ever unpickled
    if is_folder(path):
        return RunFolder(path).read_best()
    if not is_torch_file(path):
        return read_checkpoint(path)
    original, place = read_original(path), {"world": stage.world, "stage": stage.number} if stage else {}
    return dataclasses.replace(original, settings=place | original.settings)
