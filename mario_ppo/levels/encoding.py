"""From a level to the bytes that the game reads."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, get_args

from mario_ppo.emulator.interface import WINDOW_SIZE
from mario_ppo.levels.level import (
    FLOOR_ROW,
    ROWS,
    TILE,
    Backdrop,
    Entrance,
    Kind,
    Level,
    LevelError,
    Scenery,
    Terrain,
    Thing,
    floor_row,
)
from mario_ppo.levels.parts import ALL_PARTS, BRIDGE_WIDTH, PARTS, choices, shape_of
from mario_ppo.levels.room import MOST_ENEMIES, MOST_OBJECTS, PAGE, Room

LAST_GOAL = 480  # the game can name 32 pages, and the ending needs two
AXE_PERIOD = 2 * PAGE  # Bowser's bridge falls at fixed places in the two screens of video memory
WORLDS, TIMES = range(1, 9), (400, 300, 200)

_AREAS = 34  # the length of each table of addresses
_LEVEL, _YARD = 1, 2  # their places in those tables
_LISTS_AT = 0x9D70  # just past the tables
_WIDEST_BALANCE = 9  # columns; both lifts must be near the screen while Mario is on one
_STYLES = ("tree", "mushroom", "cannon")  # the game has one code for these, and the header says which it means
_TERRAINS, _SCENERIES, _BACKDROPS, _ENTRANCES = map(get_args, (Terrain, Scenery, Backdrop, Entrance))

Entry = tuple[int, int, int, Thing]
"""Its column, the row's four bits, the second byte, and what it is for."""


class Encoded(NamedTuple):
    window: bytes
    """Takes the place of the ROM from WINDOW_START on. Every area of every world then leads to the level."""

    world: int
    number: int
    """The stage under whose rules the game is to run it. 1-1 has a midway point, which may be over a pit."""

    goal_x: int
    """In pixels: where the flag, the axe or the exit is."""


def encode(level: Level) -> Encoded:
    """Raises LevelError for whatever the game would not play as it is written."""
    _check_fields(level)
    objects, enemies = _lists(level)
    lists = [objects, enemies, b"", b""]
    if level.ending == "exit":  # an entry of three bytes says where pipes lead, in which world
        lists[1:] = bytes([0x0E, _area("ground", _YARD), level.world - 1 << 5]) + enemies, *_lists(_yard_of(level))
    starts = list(itertools.accumulate(map(len, lists), initial=_LISTS_AT))
    window = _tables(level.kind, objects_at=starts[0:4:2], enemies_at=starts[1:4:2]) + b"".join(lists)
    # Fourth stages have no midway point. Only in 1-1 do pipes have no piranhas.
    return Encoded(window.ljust(WINDOW_SIZE, b"\xff"), level.world, 4 if level.world > 1 else 1, level.goal * TILE)


def _lists(level: Level) -> tuple[bytes, bytes]:
    objects, enemies = _entries(level)
    start = TIMES.index(level.time) + 1 << 6 | _ENTRANCES.index(level.entrance) << 3 | _BACKDROPS.index(level.backdrop)
    looks = _style(level) << 6 | _SCENERIES.index(level.scenery) << 4 | _TERRAINS.index(level.terrain)
    return (
        bytes([start, looks]) + _packed(objects, "objects", MOST_OBJECTS, skip_band=13) + b"\xfd",
        _packed(enemies, "enemies", MOST_ENEMIES, skip_band=15) + b"\xff",
    )


def _yard_of(level: Level) -> Level:
    """Mario always rises in column 3. The rest follows from the level, so that yards differ."""
    stairs = Thing(5 + level.goal % 3, "stairs", size=2 + level.goal % 8)
    things = Thing(3, "pipe", FLOOR_ROW - 2, 2), stairs
    flag = next_goal(stairs.column + stairs.size + 5 + level.goal % 5, "flag")
    return Level(things, flag, world=level.world, scenery=_SCENERIES[level.goal // 8 % 4])


def ending_of(level: Level) -> list[Thing]:
    """The game ends a level only in a castle behind the flag, or on the floor behind the axe."""
    goal = level.goal
    if level.ending == "flag":
        return [
            Thing(goal, "terrain", look="0/2"),
            Thing(goal, "the flag"),
            Thing(goal + 4, "the castle"),
            Thing(next_goal(goal + 21, "flag"), "the last screen"),  # whoever jumps over the flag can go back to it
        ]
    if level.ending == "exit":
        terrain = max((thing for thing in level.things if thing.name == "terrain"), default=None)
        if (floor := floor_row(terrain.look if terrain else level.terrain)) in (0, ROWS):
            raise LevelError("the exit has no floor to stand on: put a terrain such as 1/2 before it")
        pipe = (
            Thing(goal, "the sunken exit", floor - 2) if level.kind == "water" else Thing(goal, "the exit", size=floor)
        )
        wall = Thing(goal + shape_of(pipe.name, pipe.row, pipe.size).width, "terrain", look="solid")
        return [pipe, wall, Thing(next_goal(goal + 14, "flag"), "the last screen")]
    bridge = goal - BRIDGE_WIDTH
    return [
        Thing(bridge - 1, "backdrop", look="underwater" if level.kind == "water" else "water"),
        Thing(bridge, "terrain", look="1/0"),
        Thing(bridge, "Bowser's bridge"),
        Thing(bridge + 7, "the enemy Bowser"),
        Thing(goal - 1, "the chain"),
        Thing(goal, "terrain", look="1/6"),
        Thing(goal, "the axe"),
        Thing(goal + 1, "terrain", look="4/6"),
        Thing(goal + 4, "terrain", look="1/2"),
        Thing(goal + 9, "the last screen"),
        Thing(goal + 12, "Mario's friend"),
    ]


def next_goal(column: int, ending: str) -> int:
    """The first column from this one on where the game can have that ending."""
    if ending == "axe":
        return max(column + (BRIDGE_WIDTH - column) % AXE_PERIOD, AXE_PERIOD + BRIDGE_WIDTH)
    return max(column + (ending == "flag" and column % PAGE == PAGE - 1), PAGE)


def _check_fields(level: Level) -> None:
    for field, allowed in ("world", WORLDS), ("time", TIMES):
        if (value := getattr(level, field)) not in allowed:
            raise LevelError(f"the {field} cannot be {value}: give {choices(allowed)}", field)
    if level.goal > LAST_GOAL:
        raise LevelError(f"the {level.ending} would be in column {level.goal}: end the level by column {LAST_GOAL}")
    if (goal := next_goal(level.goal, level.ending)) != level.goal:
        raise LevelError(f"the game cannot have the {level.ending} in column {level.goal}: the next place is {goal}")


def _check_place(thing: Thing, level: Level) -> None:
    column, name, row, size, look = thing
    shape, looks = shape_of(name, row, size), PARTS[name].looks
    if looks and look not in looks:
        raise LevelError(f"the {name} cannot be {look[:40]!r}: give {choices(looks)}")
    if column < bool(looks):
        raise LevelError(f"{name} cannot be in column {column}: start at column {int(bool(looks))}")
    end = level.goal - (BRIDGE_WIDTH if name == "terrain" and level.ending == "axe" else 0)
    if column + shape.width > end:
        raise LevelError(f"{name} reaches the ending, which begins in column {end}: move the {level.ending} right")
    if name.endswith("-castle") and column + shape.width > PAGE:
        raise LevelError(f"past the first screen, the game takes a castle for the end: start it by column {PAGE - 5}")
    if name == "cannon" and level.kind == "water":
        raise LevelError("a cannon never fires under water: use a stone-column")


def _entries(level: Level) -> tuple[list[Entry], list[Entry]]:
    """The objects and the enemies, each from left to right."""
    own = ending_of(level) + [Thing(1, "the palette", look=level.palette)] * (level.palette != "usual")
    room = Room(has_piranhas=level.world > 1)
    for thing in own:
        room = room.after(thing)
    try:
        for thing in level.things:
            _check_place(thing, level)
            room = room.after(thing)
    except LevelError as error:
        raise LevelError(str(error), thing) from None
    objects: list[Entry] = []
    enemies: list[Entry] = []
    looks: dict[str, str] = {"terrain": level.terrain, "scenery": level.scenery}
    last = Thing(-1, "")
    for thing in sorted([*own, *level.things]):
        column, name, row, size, look = thing
        shape = shape_of(name, row, size)
        code = shape.code
        if look and last[:2] == thing[:2]:
            written = thing if thing in level.things else last  # the other may be the ending's
            raise LevelError(f"the {name} changes twice in column {column}: keep one change", written)
        last = thing
        if name in looks:  # one entry sets both
            looks[name] = look
            code = _SCENERIES.index(looks["scenery"]) << 4 | _TERRAINS.index(looks["terrain"])
        elif look:
            code += ALL_PARTS[name].looks.index(look)
        (enemies if shape.is_enemy else objects).append((column + shape.shift, shape.band, code, thing))
    lifts = [entry[3] for entry in enemies if entry[3].name == "balance-lift"]
    for first, second in itertools.zip_longest(lifts[::2], lifts[1::2]):
        if not second or second.column - first.column > _WIDEST_BALANCE:
            raise LevelError(f"a balance-lift hangs from another: add one within {_WIDEST_BALANCE} columns", first)
    return sorted(objects, key=_column), sorted(enemies, key=_column)


def _column(entry: Entry) -> int:
    return entry[0]


def _style(level: Level) -> int:
    styled = [thing for thing in level.things if thing.name in _STYLES]
    for thing in styled:
        if thing.name != styled[0].name:
            raise LevelError(f"a level with a {styled[0].name} cannot have a {thing.name}: keep to one of them", thing)
    return _STYLES.index(styled[0].name) if styled else 0


def _packed(entries: list[Entry], what: str, most: int, skip_band: int) -> bytes:
    """An entry has its column within a page, and a bit that turns the page. An entry of its own skips further."""
    packed, page = bytearray(), 0
    for column, band, code, thing in entries:
        turns, page = column // PAGE - page, column // PAGE
        if turns > 1:
            packed += bytes([skip_band, page])
        packed += bytes([column % PAGE << 4 | band, (turns == 1) << 7 | code])
        if len(packed) > 2 * most:
            cause = f"the game holds {most} {what}, with those of the ending and one for each empty stretch"
            raise LevelError(f"{cause}: remove some", thing)
    return bytes(packed)


def _area(kind: Kind, place: int) -> int:
    return get_args(Kind).index(kind) << 5 | place


def _tables(kind: Kind, objects_at: Sequence[int], enemies_at: Sequence[int]) -> bytes:
    """In the ROM's order: where each world's areas begin, the areas, then the low and high bytes of their lists."""
    tables = bytes(len(WORLDS)) + bytes([_area(kind, _LEVEL)]) * 36
    for level, yard in enemies_at, objects_at:
        tables += bytes(4)
        for shift in 0, 8:
            tables += bytes([0, level >> shift & 0xFF, yard >> shift & 0xFF]).ljust(_AREAS, b"\0")
    return tables
