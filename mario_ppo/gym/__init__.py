"""The game as a Gymnasium environment: `gymnasium.make("mario_ppo.gym:MarioPPO-v0", world=1, stage=1)`.

Keyword arguments are a `preset`, `observation` and any game, observation or reward setting.
`make` stands in for the function of that name in gym-super-mario-bros.
"""

import gymnasium

from mario_ppo.gym.single import ENV_ID
from mario_ppo.gym.single import MarioGymEnv as MarioGymEnv
from mario_ppo.gym.stand_in import make
from mario_ppo.gym.vector import MarioVectorEnv as MarioVectorEnv

__all__ = ["ENV_ID", "make"]

gymnasium.register(ENV_ID, f"{__name__}:MarioGymEnv", vector_entry_point=f"{__name__}:MarioVectorEnv")
