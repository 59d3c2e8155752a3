"""The game as a Gymnasium environment: `gymnasium.make("mario_ppo.gym:MarioPPO-v0", world=1, stage=1)`.

Keyword arguments are a `preset`, `observation` and any game, observation or reward setting.
The module also stands in for gym-super-mario-bros, and for nes-py's `JoypadSpace`.
"""

import gymnasium

from mario_ppo.gym import actions
from mario_ppo.gym.single import JoypadSpace, SuperMarioBrosEnv, SuperMarioBrosRandomStagesEnv, make, not_offered
from mario_ppo.gym.single import MarioGymEnv as MarioGymEnv
from mario_ppo.gym.vector import MarioVectorEnv as MarioVectorEnv

__all__ = ["ENV_ID", "JoypadSpace", "SuperMarioBrosEnv", "SuperMarioBrosRandomStagesEnv", "actions", "make"]
__getattr__ = not_offered

ENV_ID = "MarioPPO-v0"
gymnasium.register(ENV_ID, f"{__name__}:MarioGymEnv", vector_entry_point=f"{__name__}:MarioVectorEnv")
