"""The stored policies that play a full game."""

import functools
from pathlib import Path

from mario_ppo.agents.folders import stage_files
from mario_ppo.agents.model import read_model
from mario_ppo.config.trust import Named
from mario_ppo.emulator import Backend
from mario_ppo.errors import InputError
from mario_ppo.evaluation.full_game import Players
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.stages import ALL_STAGES, Stage, parse_stage
from mario_ppo.learning.networks.policy import Policy


def stored_players(path: Path, backend: Backend, named: Named | None = None) -> Players:
    """From a folder of models, or from one policy for all the stages that it was trained on."""
    read = functools.cache(functools.partial(read_model, named=named))

    def player(file: Path, stage: Stage) -> tuple[Policy, MarioTask]:
        if read(file).rom != "smb":
            raise InputError(f"{file} plays {read(file).rom}, which has no full game here: give --stages all")
        return read(file).policy, read(file).task(str(stage), "greedy", backend)

    if not (files := stage_files(path)):
        player(path, ALL_STAGES[0])  # which refuses another game's policy
        files = {parse_stage(stage): path for stage in read(path).stages}
    if ALL_STAGES[0] not in files:
        raise InputError(f"{path} has no policy for 1-1, where the game starts: give a folder with 1-1.safetensors")
    return {stage: functools.partial(player, file, stage) for stage, file in files.items()}
