"""Endless levels. Level N of one VERSION is the same on every machine."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from mario_ppo.errors import InputError
from mario_ppo.levels import stretches as s
from mario_ppo.levels.builder import HIGHEST_STEP, MOST_OBJECTS, Builder
from mario_ppo.levels.encoding import ending_of, next_goal
from mario_ppo.levels.level import FLOOR_ROW, Ending, Kind, Level, LevelError, Thing, floor_row
from mario_ppo.levels.parts import BRIDGE_WIDTH
from mario_ppo.levels.room import Room

VERSION = 1
NUMBERS = range(2**53)  # each is exact as a float, and so in JSON

Stretches = dict[Callable[[Builder], None], float]
"""Each with its odds."""

_FIELD: Stretches = {
    s.flat: 2, s.horde: 2, s.blocks: 4, s.pits: 4, s.long_jump: 1.2, s.pipes: 3, s.stairs: 2.5, s.towers: 1,
    s.high_wall: 0.7, s.spring: 0.8, s.stepping_stones: 0.6, s.platforms: 0.7, s.lifts: 0.7, s.hammer_bros: 0.7,
    s.low_ceiling: 0.2, s.bridges: 0.2,
}  # fmt: skip
_FORT = _FIELD | {s.cannons: 5, s.hammer_bros: 2.5, s.rampart: 0.8}
_CAVE = _FIELD | {s.low_ceiling: 3, s.halls: 2, s.lifts: 5, s.two_storeys: 0.7, s.hammer_bros: 0.1, s.spring: 0.2}
_TREETOPS: Stretches = {s.platforms: 6, s.lifts: 10, s.flat: 0.3, s.spring: 0.2}
_RIVER: Stretches = {s.bridges: 7, s.platforms: 2, s.flat: 0.3, s.stairs: 0.4}
_CASTLE: Stretches = {
    s.halls: 7,
    s.fire_bars: 2,
    s.platforms: 2,
    s.lifts: 3,
    s.pits: 1.5,
    s.two_storeys: 1.2,
    s.pipes: 0.3,
}
_ANYTHING: Stretches = dict.fromkeys([*_FORT, *_CASTLE], 1)  # what no designer would make
_DEMANDING = (s.long_jump, s.towers, s.high_wall, s.spring, s.stepping_stones, s.lifts, s.hammer_bros, s.horde)

_BUILT = ("bricks", "bricks", "stones", "stone-column", "pipe")
_WALKERS = ("goomba", "goomba", "goombas", "goombas", "koopa", "koopa", "koopas", "red-koopa", "beetle", "paratroopa")
_CLIMBERS = ("red-koopa", "red-koopa", "red-koopa", "goomba", "koopa", "paratroopa")
_ODD_ONES = ("paratroopa", "horizontal-paratroopa", "vertical-paratroopa", "hammer-bro", "blooper", "beetle")


class Theme(NamedTuple):
    odds: float
    kinds: tuple[Kind, ...]
    stretches: Stretches
    platforms: tuple[str, ...]
    swarms: tuple[str, ...]
    """One is drawn for the level. An empty name is none."""

    endings: tuple[Ending, ...] = ("flag",)


_THEMES = (
    Theme(26, ("ground",), _FIELD, (*_BUILT, "ledge"), ("", "", "", "lakitu")),
    Theme(13, ("ground",), _FORT, _BUILT, ("", "", "", "", "", "lakitu", "bullets")),
    Theme(16, ("ground",), _TREETOPS, ("ledge",), ("", "", "bullets")),
    Theme(6, ("ground",), _RIVER, ("ledge", "stone-column"), ("flying-fish",) * 5 + ("",)),
    Theme(9, ("underground",), _CAVE, _BUILT, ("",), ("exit", "exit", "exit", "flag")),
    Theme(17, ("castle",), _CASTLE, ("stones", "stones", "stone-column"), ("", "", "flames"), ("axe",)),
    Theme(6, ("water",), {s.reef: 1}, _BUILT, ("bullets", "bullets", "bullets", ""), ("exit", "exit", "exit", "flag")),
    Theme(
        7,
        ("ground", "ground", "underground", "castle"),
        _ANYTHING,
        (*_BUILT, "ledge"),
        ("", "", "lakitu", "bullets", "flying-fish", "flames"),
        ("flag", "flag", "axe", "exit"),
    ),
)


def generate(number: int) -> Level:
    if not 0 <= number < NUMBERS.stop:
        raise InputError(f"there is no generated level {number}: give a number from 0 to {NUMBERS[-1]}")
    b = Builder(VERSION * NUMBERS.stop + int(number))
    theme = _THEMES[b.weighted({index: each.odds for index, each in enumerate(_THEMES)})]
    _draw_rules(b, theme)
    looks = _draw_looks(b, theme)
    _begin(b, looks)
    # Each level favours some of its theme's stretches.
    odds = {stretch: usual * (0.1 + b.uniform() * b.uniform()) for stretch, usual in theme.stretches.items()}
    for stretch in _DEMANDING:
        if stretch in odds:
            odds[stretch] *= min(1.3, 3 * b.difficulty)
    length, swarm = b.between(40, 120) + int(b.difficulty * b.between(0, 110)), b.pick(theme.swarms)
    while b.x < length and b.objects < MOST_OBJECTS - 12:
        if swarm and b.chance(0.08 if b.swarm else 0.2 + 0.6 * b.difficulty):
            b.attempt(functools.partial(_set_swarm, swarm="" if b.swarm else swarm))
        b.attempt(b.weighted(odds))
    ending = b.pick(theme.endings)
    while True:
        before = vars(b).copy()
        try:
            return _end(b, ending, looks)
        except LevelError:  # the last stretch left the ending no room
            vars(b).update(before)
            b.attempt(lambda b: b.floor(4))


def _draw_rules(b: Builder, theme: Theme) -> None:
    b.kind, b.platforms = b.pick(theme.kinds), theme.platforms
    b.difficulty = b.between(0, 100) / 100
    b.crowding = (0.15 + 0.55 * b.difficulty) * (0.4 + b.uniform())
    b.world = b.between(5, 8) if b.sometimes(0.1, 0.7) else 1 if b.sometimes(0.2, 0) else b.between(2, 4)
    b.room = Room(has_piranhas=b.world > 1)
    b.ceiling = int(b.kind in ("underground", "castle") or (b.kind == "water" and b.chance(0.15)))
    has_cannons = theme.stretches is _FORT or (theme.stretches is _ANYTHING and b.chance(0.4))
    b.style = "cannon" if has_cannons else b.pick(("tree", "tree", "mushroom"))
    usual = _CLIMBERS if theme.stretches is _TREETOPS else _WALKERS
    b.roster = [b.pick(usual) for _ in range(b.between(2, 8))]
    if theme.stretches is _ANYTHING or b.sometimes(0, 0.2):
        b.roster.append(b.pick(_ODD_ONES))


def _draw_looks(b: Builder, theme: Theme) -> dict[str, Any]:
    """Fields of the level."""
    looks = {"entrance": b.pick(("fall", "sky")), "terrain": "0/2", "backdrop": "none", "palette": "usual"}
    if b.kind == "ground" or theme.stretches is _ANYTHING:
        is_high_up = theme.stretches in (_TREETOPS, _RIVER) and b.chance(0.8)
        looks["scenery"] = "clouds" if is_high_up else b.pick(("none", "clouds", "hills", "hills", "fences", "fences"))
        looks["palette"] = b.pick(("usual",) * 6 + ("night", "night", "snow", "snow", "snowy-night", "grey"))
        looks["backdrop"] = b.pick(("none",) * 7 + ("water",))
        looks["entrance"] = b.pick(("floor",) * 7 + ("fall",))
    if b.kind == "water":
        looks["backdrop"] = "underwater"
    if b.kind == "castle":
        looks["backdrop"] = b.pick(("water",) * 5 + ("none",))
        looks |= {"entrance": "high", "terrain": b.pick(("1/2", "1/5", "1/5", "3/5", "3/5", "1/6"))}
    return looks


def _begin(b: Builder, looks: dict[str, Any]) -> None:
    b.terrain, b.backdrop = looks["terrain"], looks["backdrop"]
    if looks["palette"] != "usual":
        b.room = b.room.after(Thing(1, "the palette"))
    if b.kind == "castle":
        width = b.between(4, 5)
        for row in range(5, min(floor_row(b.terrain), 8)):
            b.add("stones", 0, row, width + row - 5)
        b.stand(floor_row(b.terrain), b.between(9, 14))
        b.set_terrain("1" + b.terrain[1:])
        b.stand(b.top, 2)
        return
    if b.kind != "water" and b.chance(0.7):
        if b.kind == "ground":
            b.put(b.pick(("small-castle", "small-castle", "tall-castle")), 0)
        else:
            b.put("brick-column", 0, 0, FLOOR_ROW)
    b.stand(FLOOR_ROW, 6)
    b.floor(b.between(5, 12))


def _set_swarm(b: Builder, swarm: str) -> None:
    b.put(swarm or "calm", b.x - 1, row=int(swarm == "lakitu"))
    b.swarm = swarm


def _end(b: Builder, ending: Ending, looks: dict[str, Any]) -> Level:
    goal = {"flag": _approach_flag, "axe": _approach_axe, "exit": _approach_exit}[ending](b)
    has_time = goal < 200 and b.kind != "water"
    level = Level(
        tuple(sorted(b.things)),
        goal,
        ending,
        b.kind,
        b.world,
        time=300 if has_time and b.chance(0.5) else 400,
        difficulty=b.difficulty,
        **looks,
    )
    functools.reduce(Room.after, ending_of(level), b.room)
    return level


def _approach_flag(b: Builder) -> int:
    """Like the next two, it gives the goal's column."""
    if b.kind != "water" and b.chance(0.8):
        b.attempt(b.pick((s.spring, s.stepping_stones)) if b.sometimes(0, 0.35) else s.last_stairs)
    b.floor(b.pick((8, 8, b.between(2, 10))))
    return next_goal(b.x, "flag")


def _approach_exit(b: Builder) -> int:
    b.floor(b.between(2, 6))
    if b.kind == "water":
        terrain = b.pick(("4/6", "4/6", "4/6", "4/5", "3/5", "1/6", "1/9", "4/2", "8/2", "0/2"))
        for height in range(1, min(FLOOR_ROW - floor_row(terrain), HIGHEST_STEP) * b.chance(0.7)):
            b.put("stone-column", b.stand(FLOOR_ROW - height, 1), b.top, height)
    else:
        terrain = b.pick(("1/5", "1/5", "1/5", "1/6", "3/5", "1/2"))
    b.set_terrain(terrain)
    return next_goal(b.x + b.between(1, 3 if b.kind == "water" else 8), "exit")


def _approach_axe(b: Builder) -> int:
    b.floor(2)
    if b.swarm != (swarm := "flames" if b.sometimes(0.5, 1) and b.swarm in ("", "flames") else ""):
        b.attempt(functools.partial(_set_swarm, swarm=swarm))
    goal = next_goal(b.x + 4 + BRIDGE_WIDTH, "axe")
    bridge = goal - BRIDGE_WIDTH
    for _ in range(6):
        b.attempt(b.pick((s.halls, s.halls, s.pits)), last_column=bridge - 3)
    b.set_terrain(b.pick(("1/5", "1/5", "3/5", "4/5")) if b.top > 5 else "1/5")
    if b.chance(0.6):
        b.add("horizontal-lift", bridge + 10, 4)
    if b.sometimes(0, 0.6):
        b.add("podoboo", bridge + b.between(2, 10))
    if b.sometimes(0, 0.25):
        b.add("fire-bar", bridge + b.between(2, 6), b.pick((4, 8)))
    if b.chance(0.35):
        b.add("bricks", bridge + b.between(0, 5), b.between(3, 4), b.between(2, 6))
    return goal
