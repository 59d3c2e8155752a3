"""How far along a route a console is.

On open ground this is just x, so any way forward pays. In castles, where the mazes are, Mario must also
stand as high as the route did. And a pipe or a set-back leads on only if the route took it too.
"""

from dataclasses import dataclass

import numpy as np

from mario_ppo.base.batch import Array
from mario_ppo.explore.trail import Trail
from mario_ppo.game import memory
from mario_ppo.game.memory import Facts, Flags, Numbers
from mario_ppo.game.rewards import TOP_SPEED

LEAP_PIXELS = 64  # what a pipe or a castle's coin is worth, and the most that one step gains

_TILE = 16
_FLOOR_TOLERANCE = 24
_LOOK_AHEAD = 48  # waypoints; less than a set-back, after which the same x comes again


@dataclass(frozen=True)
class Position:
    """A row for each console."""

    waypoints: Numbers
    distances: Numbers


def leaps(before: Facts, after: Facts, frame_skip: int) -> Flags:
    """Whether Mario went through a pipe, or was set back by a maze."""
    return np.asarray((after.area != before.area) | (np.abs(after.x - before.x) > TOP_SPEED * frame_skip))


class Waypoints:
    """The steps of a route that got somewhere new."""

    def __init__(self, trail: Trail, frame_skip: int) -> None:
        facts = trail.facts
        leapt = [True, *leaps(Facts(facts.watched[:-1]), Facts(facts.watched[1:]), frame_skip)]
        in_castle = facts.equals(memory.AREA_TYPE, memory.CASTLE)
        steps, gains, furthest = [], [], 0
        visited: set[tuple[int, int]] = set()
        for step, (x, floor) in enumerate(zip(facts.x.tolist(), trail.floors.tolist(), strict=True)):
            if leapt[step]:
                gain, furthest, visited = LEAP_PIXELS, x, set()
            else:
                detour = in_castle[step] and (x // _TILE, floor) not in visited
                gain, furthest = x - furthest if x > furthest else _TILE * detour, max(x, furthest)
            visited.add((x // _TILE, floor))
            if gain:
                steps.append(step)
                gains.append(gain)

        self.steps: Numbers = np.array(steps)
        self.distances: Numbers = np.cumsum(gains) - LEAP_PIXELS
        self._reach = max(2 * frame_skip, _TILE // 2)
        self._areas, self._xs, self._floors = facts.area[steps], facts.x[steps], trail.floors[steps]
        self._any_height: Array = ~in_castle[steps]
        self._coins = int((facts[memory.COINS] * in_castle).max())

    def at_step(self, step: int) -> int:
        return int(np.searchsorted(self.steps, step, side="right")) - 1

    def found_coin(self, before: Facts, after: Facts) -> Flags:
        """Whether he took a castle's coin, up to as many as the route took. Each may mark a block to climb."""
        coins = after[memory.COINS]
        return np.asarray((before[memory.COINS] < coins) & (coins <= self._coins))

    def advance(self, before: Position, facts: Facts, floors: Numbers) -> tuple[Position, Flags]:
        """The new position, which is never behind the old, and who is on the route."""
        ahead = np.minimum(before.waypoints[:, None] + np.arange(_LOOK_AHEAD), len(self.steps) - 1)
        offsets = facts.x[:, None] - self._xs[ahead]
        near = (np.abs(offsets) <= self._reach) & (facts.area[:, None] == self._areas[ahead])
        near &= self._any_height[ahead] | (np.abs(floors[:, None] - self._floors[ahead]) <= _FLOOR_TOLERANCE)
        on_route = near.any(axis=1) & ~facts.took_wrong_turn
        waypoints = np.where(on_route, (ahead * near).max(axis=1), before.waypoints)
        reached = np.where(on_route, self.distances[waypoints] + facts.x - self._xs[waypoints], 0)
        return Position(waypoints, np.maximum(before.distances, reached)), on_route
