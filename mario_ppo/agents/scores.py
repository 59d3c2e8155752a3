"""Scoring a stage as the Python API offers it, to our own policies and to any other."""

import os
from numbers import Integral
from pathlib import Path
from typing import Any

from mario_ppo.base.files import check_output, expanded
from mario_ppo.errors import InputError
from mario_ppo.evaluation.scoring import Score, play_episodes, summarise
from mario_ppo.evaluation.settings import ALL_MODES, Mode
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.stages import Stage, level_stages
from mario_ppo.kernels.network import Chooser


def score_stage(
    policy: Chooser,
    task: MarioTask,
    mode: Mode,
    episodes: int,
    seed: int,
    workers: int,
    map_file: Path | None,
    traced: bool = False,
) -> Score:
    """`task` is from `scoring_task`."""
    if map_file:
        check_map(map_file)
    stage, traced = task.game.played_stages[0], traced or bool(map_file)
    numbers = range(episode_count(stage, mode, episodes))
    played = play_episodes(policy, task, mode, numbers, seed, workers, traced=traced)
    score = summarise(str(stage), mode, played, task.observation.observe != "pixels")
    if map_file:
        from mario_ppo.viewing.maps import write_map  # only here, as Pillow is slow to import

        write_map(map_file, [score], task.backend)
    return score


def episode_count(stage: Stage, mode: Mode, episodes: int) -> int:
    """A level's greedy episodes would all be the same."""
    return min(episodes, len(stage.numbers) or 1) if mode == "greedy" else episodes


def stage_or_levels(stage: str | None, levels: str | Path | None) -> str | None:
    """The name of what is to be played, if the caller gave one."""
    if not levels:
        return stage
    if stage or len(found := level_stages(str(levels))) > 1:
        raise InputError("one call plays one stage, one level file or one set of generated levels: give only one")
    return str(found[0])


def check_map(path: Path) -> None:
    check_output(path, (".png", ".pdf"))


def check_mode(mode: object) -> None:
    if mode not in ALL_MODES:
        raise InputError(f"there is no mode {mode!r}: give one of {', '.join(ALL_MODES)}")


def check_whole(low: int, **arguments: Any) -> None:
    for name, value in arguments.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
            raise InputError(f"{name} cannot be {repr(value)[:60]}: give a whole number, {low} or more")


def as_path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} cannot be {repr(value)[:60]}: give a path")
    return expanded(Path(value))
