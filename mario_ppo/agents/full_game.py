"""The full game, played by stored policies."""

from pathlib import Path

from mario_ppo.agents.model import Model, read_model
from mario_ppo.base.files import exists
from mario_ppo.emulator import Backend
from mario_ppo.errors import InputError
from mario_ppo.evaluation.full_game import FullGame, play_full_game
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game.stages import ALL_STAGES, Stage, parse_stage
from mario_ppo.viewing.watching import Viewing


def _models(path: Path) -> dict[Stage, Model]:
    """From a folder of models named for their stages, or from one policy for all that it was trained on."""
    if files := {stage: file for stage in ALL_STAGES if exists(file := path / f"{stage}.safetensors")}:
        return {stage: read_model(file) for stage, file in files.items()}
    model = read_model(path)
    model.task("1-1", "greedy", "auto")  # which refuses another game's policy
    return {parse_stage(stage): model for stage in model.stages}


def play_stored(path: Path, mode: Mode, seed: int, backend: Backend, viewing: Viewing) -> FullGame:
    models = _models(path)
    if ALL_STAGES[0] not in models:
        raise InputError(f"{path} has no policy for 1-1, where the game starts: give a folder with 1-1.safetensors")
    players = {stage: (model.policy, model.task(str(stage), mode, backend)) for stage, model in models.items()}
    viewing.show(lambda outlet: play_full_game(players, mode, seed, backend, [outlet]), f"full game, {mode}")
    return play_full_game(players, mode, seed, backend)
