"""What a step pays: a weighted sum of terms, and any rewards of the user's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from mario_ppo.base import user_code
from mario_ppo.base.batch import Array
from mario_ppo.emulator.interface import Indices
from mario_ppo.errors import UserCodeError
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.memory import Facts, Flags, Numbers
from mario_ppo.game.settings import RewardSettings
from mario_ppo.game.state import State

TOP_SPEED = 5  # pixels in a frame; a longer move is a pipe or a maze's set-back


class Paid(NamedTuple):
    """For each console that has played a step."""

    rewards: Array
    progress: Array
    """From 0 for getting nowhere to 1 for `paid_speed` or more. It sets the step's discount."""

    gained_ground: Flags
    lost: Flags
    """Whether the episode must end as if by a death, though the game goes on."""


class Reward(Protocol):
    def begin(self, state: State, console: int) -> None:
        """Note where the console's episode begins."""

    def pay(self, state: State, consoles: Indices, facts: Facts, outcomes: Numbers) -> Paid:
        """`facts` is frames x consoles: before the step, and after each of its frames."""


@dataclass(frozen=True)
class GroundReward:
    """Pays for ground that was not covered before, counted separately in each area."""

    settings: RewardSettings

    def begin(self, state: State, console: int) -> None:
        facts = Facts(state.facts[console])
        state.area[console], state.furthest[console] = facts.area, facts.x

    def pay(self, state: State, consoles: Indices, facts: Facts, outcomes: Numbers) -> Paid:
        last = Facts(facts.watched[-1])
        areas, x = last.area, last.x
        for index in (areas != state.area[consoles]).nonzero()[0]:
            console = consoles[index]
            elsewhere = state.furthest_elsewhere[console] | {int(state.area[console]): int(state.furthest[console])}
            state.furthest_elsewhere[console], state.area[console] = elsewhere, areas[index]
            state.furthest[console] = elsewhere.get(int(areas[index]), x[index])
        gained = np.maximum(x - state.furthest[consoles], 0)
        state.furthest[consoles] += gained
        on_foot = gained * (gained <= TOP_SPEED * (len(facts.watched) - 1))
        return pay(self.settings, Played(facts, outcomes, on_foot, state.action[consoles]))


@dataclass(frozen=True)
class Played:
    """One step of some consoles."""

    facts: Facts
    """Before the step and after each frame. They stay as they are once an episode has ended."""

    outcomes: Numbers
    new_ground: Array
    actions: Numbers

    def changes(self, values: Numbers) -> Numbers:
        """The change on each frame. The frame of a death pays nothing but the death."""
        return np.where(self.facts.dead[1:], 0, np.diff(values, axis=0))


def velocity(played: Played) -> Array:
    moves = played.changes(played.facts.x)
    return np.asarray(np.where(np.abs(moves) > TOP_SPEED, 0, moves).sum(axis=0))


def clock_ticks(played: Played) -> Array:
    return np.asarray(np.maximum(-played.changes(played.facts.clock), 0).sum(axis=0))


def points(played: Played) -> Array:
    return np.asarray(played.facts.score[-1] - played.facts.score[0])


def failed(played: Played) -> Array:
    return np.asarray((played.outcomes == Outcome.DIED.value) | (played.outcomes == Outcome.LEFT_STAGE.value))


def cleared(played: Played) -> Array:
    return np.equal(played.outcomes, Outcome.CLEARED.value)


def pay(settings: RewardSettings, played: Played) -> Paid:
    most = settings.paid_speed * (len(played.facts.watched) - 1)  # running into danger must not pay more than walking
    pixels = velocity(played) if settings.progress == "velocity" else np.minimum(played.new_ground, most or np.inf)
    terms: list[tuple[float, Callable[[Played], Array]]] = [
        (-settings.time_penalty, clock_ticks),
        (settings.score_reward, points),
        (-settings.death_penalty, failed),
        (settings.clear_reward, cleared),
    ]
    rewards = sum((weight * term(played) for weight, term in terms if weight), settings.progress_reward * pixels)
    if settings.extra_reward:
        before, after = _state_at(played.facts, 0), _state_at(played.facts, -1)
        step = RewardInput(before, after, failed(played), cleared(played), played.actions)
        rewards = rewards + _pay_extra(settings.extra_reward, step)
    progress = np.maximum(np.minimum(pixels / most, 1), 0) if most else np.ones(len(pixels))
    return Paid(rewards, progress, played.new_ground > 0, np.zeros(len(pixels), bool))


@dataclass(frozen=True)
class MarioState:
    """One moment of several games. Each array has one entry for each game."""

    x: Numbers
    """Pixels from the left end of the area."""

    y: Numbers
    """Grows downwards. The screen runs from 256 to 495."""

    on_ground: Flags
    clock: Numbers

    # These are the keys of the Gymnasium environment's `info`.
    coins: Numbers
    score: Numbers
    time: Numbers
    life: Numbers
    status: Array
    world: Numbers
    stage: Numbers
    x_pos: Numbers
    y_pos: Numbers
    flag_get: Flags


@dataclass(frozen=True)
class RewardInput:
    """One step of several games, as an extra reward sees it."""

    before: MarioState
    after: MarioState
    failed: Flags
    """Whether Mario died or warped out of the stage in this step."""

    cleared: Flags
    """Whether he reached the flag or the axe in this step."""

    action: Numbers
    """The number of the action that was played."""


def _state_at(facts: Facts, frame: int) -> MarioState:
    moment = Facts(facts.watched[frame].copy())  # a copy, so that a user's function cannot change the game's facts
    return MarioState(moment.x, moment.y, moment.on_ground, moment.clock, **moment.info())


def _pay_extra(words: Sequence[str], step: RewardInput) -> NDArray[np.float64]:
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
