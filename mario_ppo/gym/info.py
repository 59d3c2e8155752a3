"""The `info` keys of gym-super-mario-bros, with the values that it gives."""

import numpy as np

from mario_ppo.base.batch import Arrays
from mario_ppo.game import memory
from mario_ppo.game.memory import Facts

_STATUSES = np.array(["small", "tall", "fireball"], object)  # by the value of POWER


def game_info(facts: Facts) -> Arrays:
    """Each array has a value for each console."""
    is_above_screen = facts.equals(memory.Y_PAGE, 0)
    return {
        "coins": facts.shown_coins,
        "flag_get": facts.cleared,
        "life": facts[memory.LIVES].copy(),
        "score": facts.score,
        "stage": facts[memory.STAGE] + 1,
        "status": _STATUSES.take(facts[memory.POWER], mode="clip"),
        "time": facts.clock,
        "world": facts[memory.WORLD] + 1,
        "x_pos": facts.x,
        "y_pos": 255 * (1 + is_above_screen) - facts[memory.SPRITE_Y],  # counted upwards
    }
