"""What a step pays: a weighted sum of terms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mario_ppo.base.batch import Array
from mario_ppo.emulator.interface import Indices
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.extra_rewards import RewardInput, pay_extra, state_at
from mario_ppo.game.memory import Facts, Numbers
from mario_ppo.game.settings import RewardSettings

TOP_SPEED = 5  # pixels in a frame; a longer move is a pipe or a maze's set-back


@dataclass(frozen=True)
class Played:
    """One step of some consoles."""

    facts: Facts
    """Before the step and after each frame. They stay as they are once an episode has ended."""

    outcomes: Numbers
    new_ground: Array

    def changes(self, values: Numbers) -> Numbers:
        """The change on each frame. The frame of a death pays nothing but the death."""
        return np.where(self.facts.dead[1:], 0, np.diff(values, axis=0))


def new_ground(played: Played) -> Array:
    return played.new_ground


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


def reward_terms(settings: RewardSettings) -> list[tuple[float, Callable[[Played], Array]]]:
    return [
        (settings.progress_reward, new_ground if settings.progress == "new-ground" else velocity),
        (-settings.time_penalty, clock_ticks),
        (settings.score_reward, points),
        (-settings.death_penalty, failed),
        (settings.clear_reward, cleared),
    ]


def pay(settings: RewardSettings, played: Played) -> NDArray[np.float64]:
    if settings.paid_speed:  # running into danger must not pay more than walking
        frames = len(played.facts.watched) - 1
        played = Played(played.facts, played.outcomes, np.minimum(played.new_ground, settings.paid_speed * frames))
    paid = sum((weight * term(played) for weight, term in reward_terms(settings) if weight), np.zeros(1))
    if not settings.extra_reward:
        return paid
    step = RewardInput(state_at(played.facts, 0), state_at(played.facts, -1), failed(played), cleared(played))
    return paid + pay_extra(settings.extra_reward, step)


class Frontier:
    """The furthest x that each console has reached, in each area of its episode."""

    def __init__(self, count: int, frame_skip: int) -> None:
        self._longest_step = TOP_SPEED * frame_skip
        self._areas = np.zeros(count, np.int64)
        self._furthest = np.zeros(count, np.int64)
        self._other_areas: list[dict[int, int]] = [{} for _ in range(count)]

    def restart(self, console: int, facts: Facts) -> None:
        self._areas[console], self._furthest[console] = facts.area.item(), facts.x.item()
        self._other_areas[console].clear()

    def advance(self, consoles: Indices, facts: Facts) -> Numbers:
        """The pixels of new ground that were covered on foot."""
        areas, x = facts.area, facts.x
        for index in (areas != self._areas[consoles]).nonzero()[0]:
            console, others = consoles[index], self._other_areas[consoles[index]]
            others[int(self._areas[console])] = int(self._furthest[console])
            self._areas[console], self._furthest[console] = areas[index], others.get(int(areas[index]), x[index])
        gained = np.maximum(x - self._furthest[consoles], 0)
        self._furthest[consoles] += gained
        return np.where(gained > self._longest_step, 0, gained)
