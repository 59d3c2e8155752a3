"""How far along a route a console is.

On open ground this is just x, so any way forward pays. In castles, where the mazes are, Mario must also
stand as high as the route did. And a pipe or a set-back leads on only if the route took it too.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mario_ppo.explore.trail import Trail
from mario_ppo.game import memory
from mario_ppo.game.memory import Facts, Flags, Numbers
from mario_ppo.game.rewards import TOP_SPEED
from mario_ppo.game.stages import Stage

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


class _Table(NamedTuple):
    """A row for each waypoint: a step of a route that got somewhere new."""

    steps: Numbers
    distances: Numbers
    areas: Numbers
    xs: Numbers
    floors: Numbers
    in_castle: Numbers
    coins: Numbers
    """How many the whole route took in castles."""

    remaining: Numbers
    """The route's waypoints after this one."""


def _waypoints_of(trail: Trail, frame_skip: int) -> _Table:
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
    places = facts.area[steps], facts.x[steps], trail.floors[steps], in_castle[steps].astype(np.int64)
    coins = np.full(len(steps), (facts[memory.COINS] * in_castle).max())
    return _Table(np.array(steps), np.cumsum(gains) - LEAP_PIXELS, *places, coins, np.arange(len(steps))[::-1])


class Waypoints:
    """Those of all routes lie end to end in one table, so that consoles in different stages are paid at once."""

    def __init__(self, frame_skip: int) -> None:
        self.table = _Table(*np.zeros((len(_Table._fields), 0), np.int64))
        self._rows: dict[Stage, slice] = {}
        self._frame_skip, self._reach = frame_skip, max(2 * frame_skip, _TILE // 2)

    def add(self, stage: Stage, trail: Trail) -> None:
        first, added = len(self.table.steps), _waypoints_of(trail, self._frame_skip)
        self.table = _Table(*map(np.concatenate, zip(self.table, added, strict=True)))
        self._rows[stage] = slice(first, len(self.table.steps))

    def at_step(self, stage: Stage, step: int) -> int:
        rows = self._rows[stage]
        return int(rows.start + np.searchsorted(self.table.steps[rows], step, side="right")) - 1

    def found_coin(self, waypoints: Numbers, before: Facts, after: Facts) -> Flags:
        """Whether he took a castle's coin, up to as many as the route took. Each may mark a block to climb."""
        coins = after[memory.COINS]
        return np.asarray((before[memory.COINS] < coins) & (coins <= self.table.coins[waypoints]))

    def advance(self, before: Position, facts: Facts, floors: Numbers, leapt: Flags) -> tuple[Position, Flags]:
        """The new position, which is never behind the old, and who is on the route."""
        table, passed = self.table, before.waypoints[:, None]
        ahead = passed + np.minimum(np.arange(_LOOK_AHEAD), table.remaining[passed])
        near = (np.abs(facts.x[:, None] - table.xs[ahead]) <= self._reach) & (facts.area[:, None] == table.areas[ahead])
        any_floor = (table.in_castle[ahead] == 0) | leapt[:, None]  # after a leap, his last floor was elsewhere
        near &= any_floor | (np.abs(floors[:, None] - table.floors[ahead]) <= _FLOOR_TOLERANCE)
        on_route = near.any(axis=1) & ~facts.took_wrong_turn
        waypoints = np.where(on_route, (ahead * near).max(axis=1), before.waypoints)
        reached = np.where(on_route, table.distances[waypoints] + facts.x - table.xs[waypoints], 0)
        return Position(waypoints, np.maximum(before.distances, reached)), on_route
