"""Teach a PPO agent to play Super Mario Bros.

The names in `__all__` and the environment in `mario_ppo.gym` are the public API; every other
module may change. They are imported on first use, since each worker process loads this file.
"""

import importlib
from typing import TYPE_CHECKING, Any

from mario_ppo.base.version import __version__ as __version__
from mario_ppo.errors import InputError, RunError

if TYPE_CHECKING:
    from mario_ppo.agents.agent import Agent, load
    from mario_ppo.emulator.palettes import read_palette
    from mario_ppo.evaluation.scoring import Score
    from mario_ppo.game.rewards import RewardInput
    from mario_ppo.gym.scoring import score
    from mario_ppo.learning.terms import LossInput
    from mario_ppo.trainer.launch import train

__all__ = [
    "Agent",
    "InputError",
    "LossInput",
    "RewardInput",
    "RunError",
    "Score",
    "load",
    "read_palette",
    "score",
    "train",
]

_HOMES = {
    "Agent": "agents.agent",
    "load": "agents.agent",
    "read_palette": "emulator.palettes",
    "score": "gym.scoring",
    "Score": "evaluation.scoring",
    "train": "trainer.launch",
    "LossInput": "learning.terms",
    "RewardInput": "game.rewards",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
