"""Endless levels. Level N of one VERSION is the same on every machine."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from mario_ppo.errors import InputError
from mario_ppo.levels import stretches as s
from mario_ppo.levels.builder import Builder
from mario_ppo.levels.encoding import ending_of, next_goal
from mario_ppo.levels.level import Kind, Level, LevelError, Terrain, Thing
from mario_ppo.levels.parts import BRIDGE_WIDTH
from mario_ppo.levels.room import Room

VERSION = 1
NUMBERS = range(2**53)  # any of them is exact as a float, and so in JSON

_MOST_OBJECTS = 104  # the rest is for the ending, and for the skips over empty pages

Stretch = Callable[[Builder], None]


class Theme(NamedTuple):
    share: float
    kinds: tuple[Kind, ...]
    stretches: dict[Stretch, float]
    platforms: tuple[str, ...]
    swarms: tuple[str, ...]
    """One is drawn for the level. An empty name is none."""


_FIELD: dict[Stretch, float] = {
    s.flat: 3, s.blocks: 4, s.pits: 4, s.pipes: 3, s.stairs: 2, s.towers: 1, s.high_wall: 0.7, s.spring: 0.7,
    s.platforms: 0.7, s.lifts: 0.5, s.hammer_bros: 0.6, s.low_ceiling: 0.3, s.bridges: 0.2,
}  # fmt: skip
_FORT = _FIELD | {s.cannons: 5, s.hammer_bros: 2}
_CAVE = _FIELD | {s.low_ceiling: 3, s.halls: 2, s.lifts: 3, s.two_storeys: 0.4, s.hammer_bros: 0.1, s.spring: 0.2}
_TREETOPS: dict[Stretch, float] = {s.platforms: 6, s.lifts: 5, s.flat: 0.4, s.spring: 0.3}
_RIVER: dict[Stretch, float] = {s.bridges: 7, s.platforms: 2, s.flat: 0.4, s.stairs: 0.4}
_CASTLE: dict[Stretch, float] = {
    s.halls: 7, s.fire_bars: 2, s.platforms: 2, s.lifts: 2.5, s.pits: 1.5, s.two_storeys: 0.6, s.pipes: 0.4,
}  # fmt: skip
_BUILT = ("bricks", "bricks", "stones", "stone-column", "pipe")
_THEMES = (
    Theme(27, ("ground",), _FIELD, (*_BUILT, "ledge"), ("", "", "", "", "lakitu")),
    Theme(11, ("ground",), _FORT, _BUILT, ("", "", "", "", "", "lakitu", "bullets")),
    Theme(16, ("ground",), _TREETOPS, ("ledge",), ("", "", "", "bullets")),
    Theme(6, ("ground",), _RIVER, ("ledge", "stone-column"), ("flying-fish", "flying-fish", "flying-fish", "")),
    Theme(9, ("underground",), _CAVE, _BUILT, ("",)),
    Theme(17, ("castle",), _CASTLE, ("stones", "stones", "stone-column"), ("", "", "flames")),
    Theme(6, ("water",), {s.reef: 1}, _BUILT, ("bullets", "bullets", "")),
    Theme(  # what no designer would make
        8,
        ("ground", "ground", "underground", "castle"),
        dict.fromkeys([*_FORT, *_CASTLE], 1),
        (*_BUILT, "ledge"),
        ("", "", "lakitu", "bullets", "flying-fish", "flames"),
    ),
)
_WALKERS = ("goomba", "goomba", "goombas", "goombas", "koopa", "koopa", "koopas", "red-koopa", "beetle", "paratroopa")
_CLIMBERS = ("red-koopa", "red-koopa", "red-koopa", "goomba", "koopa", "paratroopa")
_ODD_ONES = ("paratroopa", "horizontal-paratroopa", "vertical-paratroopa", "hammer-bro", "blooper", "beetle")


def generate(number: int) -> Level:
    if number not in NUMBERS:
        raise InputError(f"there is no generated level {number}: give a number from 0 to {NUMBERS[-1]}")
    b = Builder(VERSION * NUMBERS.stop + number)
    theme = _THEMES[b.weighted({index: each.share for index, each in enumerate(_THEMES)})]
    _draw_rules(b, theme)
    looks = _begin(b, theme)
    # Each level favours some of its theme's stretches.
    weights = {stretch: weight * (0.1 + b.uniform() * b.uniform()) for stretch, weight in theme.stretches.items()}
    length, swarm = b.between(50, 130) + int(b.difficulty * b.between(0, 110)), b.pick(theme.swarms)
    while b.x < length and b.objects < _MOST_OBJECTS - 8:
        if swarm and b.chance(0.12 if b.swarm else 0.15 + 0.5 * b.difficulty):
            _attempt(b, lambda b: _turn_swarm(b, swarm))
        _attempt(b, b.weighted(weights))
    while not (level := _end(b, looks)):
        _attempt(b, s.flat)
    return level


def _attempt(b: Builder, stretch: Stretch) -> None:
    """Build the whole stretch, or none of it if the engine has no room."""
    before = vars(b).copy()
    with contextlib.suppress(LevelError):
        stretch(b)
        if b.objects <= max(_MOST_OBJECTS, before["objects"] + 1) and b.has_room_to_go_on():
            return
    vars(b).update(before)


def _draw_rules(b: Builder, theme: Theme) -> None:
    b.kind, b.platforms = b.pick(theme.kinds), theme.platforms
    b.difficulty = b.between(0, 100) / 100
    b.crowding = (0.08 + 0.4 * b.difficulty) * (0.4 + 1.2 * b.uniform())
    b.world = b.between(5, 8) if b.sometimes(0.1, 0.7) else 1 if b.sometimes(0.2, 0) else b.between(2, 4)
    b.room = Room(has_piranhas=b.world > 1)
    b.ceiling = int(b.kind in ("underground", "castle") or (b.kind == "water" and b.chance(0.2)))
    has_cannons = s.cannons in theme.stretches and (theme.stretches is _FORT or b.chance(0.4))
    b.style = "cannon" if has_cannons else b.pick(("tree", "tree", "mushroom"))
    usual = _CLIMBERS if theme.stretches is _TREETOPS else _WALKERS
    b.roster = [b.pick(usual) for _ in range(b.between(2, 7))]
    if len(theme.kinds) > 1 or b.sometimes(0, 0.25):
        b.roster.append(b.pick(_ODD_ONES))


def _begin(b: Builder, theme: Theme) -> dict[str, Any]:
    """Builds the first screen, and gives the level's looks."""
    is_odd, is_outdoors = len(theme.kinds) > 1, b.kind == "ground"
    looks: dict[str, Any] = {"entrance": "floor" if is_outdoors else b.pick(("fall", "fall", "sky"))}
    if is_outdoors or is_odd:
        scenery = "clouds" if theme.stretches in (_TREETOPS, _RIVER) and b.chance(0.8) else ""
        looks["scenery"] = scenery or b.pick(("none", "clouds", "hills", "hills", "fences", "fences"))
        looks["palette"] = b.pick(("usual",) * 6 + ("night", "night", "snow", "snowy-night", "grey"))
        looks["backdrop"] = b.pick(("none",) * 6 + ("water", "wall" if theme.stretches is _FORT or is_odd else "none"))
    if b.kind in ("water", "castle"):
        looks["backdrop"] = "underwater" if b.kind == "water" else b.pick(("water", "water", "water", "none"))
    if looks.get("palette", "usual") != "usual":
        b.room = b.room.after(Thing(1, "the palette"))
    b.terrain = "0/2" if b.kind != "castle" else b.pick(("1/2", "1/5", "1/5", "3/5", "1/6"))
    looks["terrain"] = cast(Terrain, b.terrain)
    if b.kind == "castle":
        floor = 13 - int(b.terrain[-1])
        looks["entrance"], width = "high", b.between(3, 4)
        for row in range(5, min(floor, 8)):
            b.add("stones", 0, row, width + row - 5)
        b.stand(floor, b.between(9, 14))
        b.set_terrain("1" + b.terrain[1:])
        b.stand(floor, 2)
        return looks
    if is_outdoors and b.chance(0.7):
        b.put(b.pick(("small-castle", "small-castle", "tall-castle")), 0)
    if b.kind == "underground" and b.chance(0.7):
        b.put("brick-column", 0, 0, 11)
    b.stand(11, 6)
    b.floor(b.between(5, 12))
    return looks


def _turn_swarm(b: Builder, swarm: str) -> None:
    # The game reads a signal when it is still half a screen out of sight.
    if b.add("calm" if b.swarm else swarm, b.x - 1, row=int(not b.swarm and swarm == "lakitu")):
        b.swarm = "" if b.swarm else swarm


def _end(b: Builder, looks: dict[str, Any]) -> Level | None:
    """None if the ending has no room here."""
    before, has_axe = vars(b).copy(), b.chance(0.95 if b.kind == "castle" else 0.01)
    try:
        if has_axe:
            goal = _approach_bowser(b)
        else:
            if b.kind != "water" and b.chance(0.8) and b.objects < _MOST_OBJECTS - 8:
                _attempt(b, s.last_stairs)
            b.floor(b.pick((8, 8, b.between(3, 10))))
            goal = next_goal(b.x, "flag")
        level = Level(
            tuple(sorted(b.things)),
            goal,
            "axe" if has_axe else "flag",
            b.kind,
            b.world,
            time=400 if goal > 200 or b.kind == "water" else b.pick((400, 300)),
            difficulty=b.difficulty,
            **looks,
        )
        for thing in ending_of(level):
            b.room = b.room.after(thing)
    except LevelError:
        vars(b).update(before)
        return None
    return level


def _approach_bowser(b: Builder) -> int:
    """Gives the axe's column."""
    b.floor(2)
    goal = next_goal(b.x + 4 + BRIDGE_WIDTH, "axe")
    bridge = goal - BRIDGE_WIDTH
    if b.swarm != "flames":
        b.add("calm" if b.swarm else "flames", b.x - 1) if b.swarm or b.sometimes(0.4, 1) else None
    while b.x < bridge - 12 and b.objects < _MOST_OBJECTS:
        before = vars(b).copy()
        _attempt(b, b.pick((s.halls, s.halls, s.pits)))
        if b.x > bridge - 3:
            vars(b).update(before)
            break
    b.set_terrain(b.pick(("1/5", "1/5", "3/5")) if b.top > 4 else "1/5")
    if b.chance(0.5):
        b.add("horizontal-lift", bridge + 10, 4)
    if b.sometimes(0, 0.5):
        b.add("podoboo", bridge + b.between(2, 10))
    if b.sometimes(0, 0.25):
        b.add("fire-bar", bridge + b.between(2, 6), b.pick((4, 8)))
    if b.chance(0.25):
        b.add("bricks", bridge + b.between(0, 5), 4, b.between(2, 6))
    return goal
