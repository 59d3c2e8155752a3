"""From a level to the bytes that the game reads."""

from typing import NamedTuple, get_args

from mario_ppo.emulator.interface import WINDOW_SIZE
from mario_ppo.levels.level import TILE, Backdrop, Entrance, Kind, Level, LevelError, Scenery, Terrain, Thing
from mario_ppo.levels.parts import ALL_PARTS, BRIDGE_WIDTH, PARTS, choices, shape_of
from mario_ppo.levels.room import MOST_ENTRIES, PAGE, Room

LAST_GOAL = 480  # the game can name 32 pages, and the ending needs two
AXE_PERIOD = 2 * PAGE  # Bowser's bridge falls at fixed places in the two screens of video memory
WORLDS, TIMES = range(1, 9), (400, 300, 200)

_AREAS = 34  # the length of each table of addresses
_OBJECTS_AT = 0x9D70  # just past the tables
_ENEMIES_AT = _OBJECTS_AT + 2 + 256
_STYLES = ("tree", "mushroom", "cannon")  # the game has one code for these, and the header says which it means
_TERRAINS, _SCENERIES = get_args(Terrain), get_args(Scenery)

Entry = tuple[int, int, int, Thing]
"""Its column, the row's four bits, the second byte, and what it is for."""


class Encoded(NamedTuple):
    window: bytes
    """Takes the place of the ROM from WINDOW_START on. Every area of every world then leads to the level."""

    world: int
    number: int
    """The stage under whose rules the game is to run it. Only 1-1 has a midway point, which the level knows not of."""

    goal_x: int
    """In pixels."""


def encode(level: Level) -> Encoded:
    """Raises LevelError for whatever the game would not play as it is written."""
    _check_fields(level)
    objects, enemies = _entries(level)
    header = bytes(
        [
            TIMES.index(level.time) + 1 << 6
            | get_args(Entrance).index(level.entrance) << 3
            | get_args(Backdrop).index(level.backdrop),
            _style(level) << 6 | _SCENERIES.index(level.scenery) << 4 | _TERRAINS.index(level.terrain),
        ]
    )
    area = (header + _packed(objects, "objects", skip_band=13) + b"\xfd").ljust(_ENEMIES_AT - _OBJECTS_AT, b"\xfd")
    window = _tables(level.kind) + area + _packed(enemies, "enemies", skip_band=15)
    # Fourth stages have no midway point. Only in 1-1 do pipes have no piranhas.
    return Encoded(window.ljust(WINDOW_SIZE, b"\xff"), level.world, 4 if level.world > 1 else 1, level.goal * TILE)


def ending_of(level: Level) -> list[Thing]:
    """The game ends a level only in a castle behind the flag, or on the floor behind the axe."""
    goal = level.goal
    if level.ending == "flag":
        # The screen stops with the flag in sight, so that whoever jumps over it can go back.
        stop = goal + 21 + ((goal + 21) % PAGE == PAGE - 1)
        return [
            Thing(goal, "terrain", look="0/2"),
            Thing(goal, "the flag"),
            Thing(goal + 4, "the castle"),
            Thing(stop, "the last screen"),
        ]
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
        Thing(goal + 3, "terrain", look="1/2"),
        Thing(goal + 8, "the last screen"),
        Thing(goal + 12, "Mario's friend"),
    ]


def next_goal(column: int, ending: str) -> int:
    """The first column from this one on where the game can have that ending."""
    if ending == "flag":
        return max(column + (column % PAGE == PAGE - 1), PAGE)
    return max(column + (BRIDGE_WIDTH - column) % AXE_PERIOD, AXE_PERIOD + BRIDGE_WIDTH)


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
    for thing in sorted([*own, *level.things]):
        column, name, row, size, look = thing
        shape = shape_of(name, row, size)
        code = shape.code
        if name in looks:  # one entry sets both
            looks[name] = look
            code = _SCENERIES.index(looks["scenery"]) << 4 | _TERRAINS.index(looks["terrain"])
        elif look:
            code += ALL_PARTS[name].looks.index(look)
        (enemies if shape.is_enemy else objects).append((column + shape.shift, shape.band, code, thing))
    return sorted(objects, key=_column), sorted(enemies, key=_column)


def _column(entry: Entry) -> int:
    return entry[0]


def _style(level: Level) -> int:
    styled = [thing for thing in level.things if thing.name in _STYLES]
    for thing in styled:
        if thing.name != styled[0].name:
            raise LevelError(f"a level with a {styled[0].name} cannot have a {thing.name}: keep to one of them", thing)
    return _STYLES.index(styled[0].name) if styled else 0


def _packed(entries: list[Entry], what: str, skip_band: int) -> bytes:
    """An entry has its column within a page, and a bit that turns the page. An entry of its own skips further."""
    packed, page = bytearray(), 0
    for column, band, code, thing in entries:
        turns, page = column // PAGE - page, column // PAGE
        if turns > 1:
            packed += bytes([skip_band, page])
        packed += bytes([column % PAGE << 4 | band, (turns == 1) << 7 | code])
        if len(packed) > 2 * MOST_ENTRIES:
            cause = f"the game holds {MOST_ENTRIES} {what}, with those of the ending and one for each empty stretch"
            raise LevelError(f"{cause}: remove some", thing)
    return bytes(packed)


def _tables(kind: Kind) -> bytes:
    """In the ROM's order: where each world's areas begin, each area's kind, then where the two lists are."""
    tables = bytes(len(WORLDS)) + bytes([get_args(Kind).index(kind) << 5 | 1]) * 36
    for address in _ENEMIES_AT, _OBJECTS_AT:
        tables += bytes(4) + bytes([address & 0xFF]) * _AREAS + bytes([address >> 8]) * _AREAS
    return tables
