"""The guide's reward, which pays for progress along a route.

On open ground this is just x, so any way forward pays. In castles, where the mazes are, Mario must also
stand as high as the route did. And a pipe or a set-back leads on only if the route took it too.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from mario_ppo.emulator.interface import Indices
from mario_ppo.explore.route import Trail, last_floors
from mario_ppo.game import memory
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.memory import Facts, Flags, Numbers
from mario_ppo.game.rewards import TOP_SPEED, GroundReward, Paid, Played, pay
from mario_ppo.game.stages import Stage
from mario_ppo.game.state import State

_LEAP_PIXELS = 64  # what a pipe or a castle's coin is worth, and the most that one step gains
_TILE = 16
_FLOOR_TOLERANCE = 24
_LOOK_AHEAD = 48  # waypoints; less than a set-back, after which the same x comes again


def _leaps(before: Facts, after: Facts, frame_skip: int) -> Flags:
    """Whether Mario went through a pipe, or was set back by a maze."""
    return np.asarray((after.area != before.area) | (np.abs(after.x - before.x) > TOP_SPEED * frame_skip))


class _Waypoints(NamedTuple):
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


def _waypoints_of(trail: Trail, frame_skip: int) -> _Waypoints:
    facts = trail.facts
    leapt = [True, *_leaps(Facts(facts.watched[:-1]), Facts(facts.watched[1:]), frame_skip)]
    in_castle = facts.equals(memory.AREA_TYPE, memory.CASTLE)
    steps, gains, furthest = [], [], 0
    visited: set[tuple[int, int]] = set()
    for step, (x, floor) in enumerate(zip(facts.x.tolist(), trail.floors.tolist(), strict=True)):
        if leapt[step]:
            gain, furthest, visited = _LEAP_PIXELS, x, set()
        else:
            detour = in_castle[step] and (x // _TILE, floor) not in visited
            gain, furthest = x - furthest if x > furthest else _TILE * detour, max(x, furthest)
        visited.add((x // _TILE, floor))
        if gain:
            steps.append(step)
            gains.append(gain)
    places = facts.area[steps], facts.x[steps], trail.floors[steps], in_castle[steps].astype(np.int64)
    coins = np.full(len(steps), (facts[memory.COINS] * in_castle).max())
    return _Waypoints(np.array(steps), np.cumsum(gains) - _LEAP_PIXELS, *places, coins, np.arange(len(steps))[::-1])


class RouteReward:
    """An episode that has no route is paid for new ground, as usual."""

    def __init__(self, task: MarioTask, trails: dict[Stage, Trail]) -> None:
        self._trails, self._frame_skip = trails, task.game.frame_skip
        self._usual, self._settings = GroundReward(task.reward), dataclasses.replace(task.reward, progress="new-ground")
        # The waypoints of all routes lie end to end, so that consoles in different stages are paid at once.
        self._table = _Waypoints(*np.zeros((len(_Waypoints._fields), 0), np.int64))
        self._rows: dict[Stage, slice] = {}

    def begin(self, state: State, console: int) -> None:
        start = state.start[console]
        if not (lesson := getattr(start, "lesson", None)) or start.stage not in self._trails:
            return self._usual.begin(state, console)
        trail, rows = self._trails[start.stage], self._rows_of(start.stage)
        step = trail.step_beside(Facts(state.facts[console])) if state.began_midway[console] else lesson.route_step
        waypoint = rows.start + np.searchsorted(self._table.steps[rows], step, side="right") - 1
        state.floor[console], state.waypoint[console] = trail.floors[step], waypoint
        state.furthest[console], state.route_step[console] = self._table.distances[waypoint], step
        return None

    def pay(self, state: State, consoles: Indices, facts: Facts, outcomes: Numbers) -> Paid:
        guided = state.route_step[consoles] >= 0
        if guided.all() or not guided.any():
            return (self._pay_along_route if guided[0] else self._usual.pay)(state, consoles, facts, outcomes)
        paid = Paid(*np.zeros((2, len(consoles))), *np.zeros((2, len(consoles)), bool))
        for rows in guided, ~guided:
            parts = self.pay(state, consoles[rows], Facts(facts.watched[:, rows]), outcomes[rows])
            for whole, part in zip(paid, parts, strict=True):
                whole[rows] = part
        return paid

    def _pay_along_route(self, state: State, consoles: Indices, facts: Facts, outcomes: Numbers) -> Paid:
        first, last, settings = Facts(facts.watched[0]), Facts(facts.watched[-1]), self._settings
        state.floor[consoles] = last_floors(facts, state.floor[consoles])
        leapt, before = _leaps(first, last, self._frame_skip) & (outcomes == 0), state.furthest[consoles]
        on_route = self._advance(state, consoles, last, leapt)
        gained = np.minimum(state.furthest[consoles] - before, _LEAP_PIXELS)
        paid = pay(settings, Played(facts, outcomes, np.where(leapt, 0, gained), state.action[consoles]))

        # A feat takes a stop or a detour, which the pay for a step's ground would not make up for.
        # A castle's coin is one, up to as many as the route took, since it may mark a block to climb.
        coins, most_coins = last[memory.COINS], self._table.coins[state.waypoint[consoles]]
        feats = (leapt & (gained > 0)) | (first[memory.COINS] < coins) & (coins <= most_coins)
        # A wrong pipe leads to ground that looks as good as new. If the episode went on, it would be a way out.
        strayed = leapt & ~on_route
        extra = settings.progress_reward * _LEAP_PIXELS * feats - settings.death_penalty * strayed
        return Paid(paid.rewards + extra, np.maximum(paid.progress, feats), (gained > 0) | feats, strayed)

    def _advance(self, state: State, consoles: Indices, facts: Facts, leapt: Flags) -> Flags:
        """Move each console on to the last waypoint that it is near, never back. Gives who is on the route."""
        table, passed, floors = self._table, state.waypoint[consoles], state.floor[consoles]
        ahead = passed[:, None] + np.minimum(np.arange(_LOOK_AHEAD), table.remaining[passed, None])
        near = np.abs(facts.x[:, None] - table.xs[ahead]) <= max(2 * self._frame_skip, _TILE // 2)
        any_floor = (table.in_castle[ahead] == 0) | leapt[:, None]  # after a leap, his last floor was elsewhere
        near &= any_floor | (np.abs(floors[:, None] - table.floors[ahead]) <= _FLOOR_TOLERANCE)
        near &= facts.area[:, None] == table.areas[ahead]
        on_route: Flags = near.any(axis=1) & ~facts.took_wrong_turn
        waypoints = np.where(on_route, (ahead * near).max(axis=1), passed)
        reached = np.where(on_route, table.distances[waypoints] + facts.x - table.xs[waypoints], 0)
        state.waypoint[consoles], state.route_step[consoles] = waypoints, table.steps[waypoints]
        state.furthest[consoles] = np.maximum(state.furthest[consoles], reached)
        return on_route

    def _rows_of(self, stage: Stage) -> slice:
        if stage not in self._rows:
            first, added = len(self._table.steps), _waypoints_of(self._trails[stage], self._frame_skip)
            self._table = _Waypoints(*map(np.concatenate, zip(self._table, added, strict=True)))
            self._rows[stage] = slice(first, len(self._table.steps))
        return self._rows[stage]
