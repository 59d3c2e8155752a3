"""Our environment, set up to behave as a stage of gym-super-mario-bros 7.4 does."""

import re
from typing import Any

import gymnasium

from mario_ppo.errors import InputError
from mario_ppo.gym.single import ENV_ID

_SETTINGS = {
    # An action is a controller byte, held for one frame, and the observation is that frame.
    "actions": range(256),
    "frame_skip": 1,
    "observation": "screen",
    # Nothing is random, and only the game ends an episode.
    "idle_frames": 0,
    "sticky": 0.0,
    "stall_steps": 0,
    # The reward is the pixels moved to the right, less the ticks of the clock. A death pays -15.
    "progress": "velocity",
    "progress_reward": 1.0,
    "paid_speed": 0.0,
    "time_penalty": 1.0,
    "score_reward": 0.0,
    "death_penalty": 15.0,
    "clear_reward": 0.0,
}


def make(
    id: str, render_mode: str | None = None, apply_api_compatibility: bool = True, **settings: Any
) -> gymnasium.Env[Any, Any]:
    """Use this in place of `gym_super_mario_bros.make`, with an ID such as `SuperMarioBros-1-1-v0`.

    `step` always gives Gymnasium's five values, so `apply_api_compatibility` is accepted and changes nothing.
    """
    if stage := re.fullmatch(r"SuperMarioBros-([1-8]-[1-4])-v0", id):
        stages = stage[1]
    elif id == "SuperMarioBrosRandomStages-v0":
        stages = "all"
    else:
        raise InputError(
            f"{id!r} is not offered: give a stage from SuperMarioBros-1-1-v0 to SuperMarioBros-8-4-v0, "
            "or SuperMarioBrosRandomStages-v0"
        )
    render_mode = "human" if render_mode == "human" else "rgb_array"
    chosen: dict[str, Any] = _SETTINGS | {"stages": stages} | settings
    return gymnasium.make(ENV_ID, render_mode=render_mode, **chosen)
