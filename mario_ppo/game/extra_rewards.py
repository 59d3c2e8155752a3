"""A user's own rewards, from --extra-reward, and what they are given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mario_ppo.base import user_code
from mario_ppo.errors import UserCodeError
from mario_ppo.game.memory import COINS, Facts, Flags, Numbers


@dataclass(frozen=True)
class MarioState:
    """One moment of several games. Each array has one entry for each game."""

    x: Numbers
    """Pixels from the left end of the area."""

    y: Numbers
    """Grows downwards. The screen runs from 256 to 495."""

    on_ground: Flags
    coins: Numbers
    score: Numbers
    clock: Numbers


@dataclass(frozen=True)
class RewardInput:
    """One step of several games, as an extra reward sees it."""

    before: MarioState
    after: MarioState
    failed: Flags
    """Whether Mario died or warped out of the stage in this step."""

    cleared: Flags
    """Whether he reached the flag or the axe in this step."""


def state_at(facts: Facts, frame: int) -> MarioState:
    moment = Facts(facts.watched[frame].copy())  # a copy, so that a user's function cannot change the game's facts
    return MarioState(moment.x, moment.y, moment.on_ground, moment[COINS], moment.score, moment.clock)


def pay_extra(words: Sequence[str], step: RewardInput) -> NDArray[np.float64]:
    """The weighted sum of the rewards in `words`, each of which is MODULE:NAME=WEIGHT."""
    total = np.zeros(len(step.cleared))
    for reference, weight in user_code.weighted("extra_reward", words).items():
        result = user_code.call(reference, step)
        try:
            total += weight * np.asarray(result, np.float64)
            if not np.isfinite(total).all():
                raise ValueError
        except (TypeError, ValueError):
            raise UserCodeError(
                f"your reward {reference} gave {user_code.described(result)}: "
                f"return one finite number for each game, which here is an array of shape {total.shape}"
            ) from None
    return total
