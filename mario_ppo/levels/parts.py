"""All that a level can be made of: each name's code in the game, and the room that it takes there."""

import functools
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from mario_ppo.errors import suggest
from mario_ppo.levels.level import FLOOR_ROW, ROWS, Backdrop, LevelError, Palette, Scenery, Terrain

Form = Literal[
    "block", "row", "column", "pipe", "spring", "tree", "mushroom", "hole", "bridge", "stairs", "castle", "pulley",
    "rope", "exit", "signal", "look", "enemy", "group", "fixture",
]  # fmt: skip


class Part(NamedTuple):
    form: Form
    code: int
    """The second byte of its entry, at its first row and size."""

    rows: Sequence[int] = ()
    sizes: Sequence[int] = ()
    looks: Sequence[str] = ()
    """These three are what it may be given. Each is empty if it takes none."""

    band: int = 0
    """What its entry has in the place of a row, if the code says the row or there is none."""

    enemy_slots: int = 0

    @property
    def size_name(self) -> str:
        return {"column": "height", "pipe": "height", "rope": "height", "group": "count"}.get(self.form, "width")


_ROWS, _SIZES = range(12), range(1, 17)
_BLOCKS = {
    "power-block": 0, "coin-block": 1, "hidden-coin": 2, "power-brick": 4, "star-brick": 6, "coin-brick": 7,
    "life-brick": 8, "used-block": 10,
}  # fmt: skip
_ENEMIES = {
    "koopa": 0x00, "beetle": 0x02, "red-koopa": 0x03, "hammer-bro": 0x05, "goomba": 0x06, "blooper": 0x07,
    "fish": 0x0A, "red-fish": 0x0B, "paratroopa": 0x0E, "vertical-paratroopa": 0x0F, "horizontal-paratroopa": 0x10,
    "lakitu": 0x11,
}  # fmt: skip
_FIXTURES = {
    "fire-bar": 0x1B, "fast-fire-bar": 0x1C, "reverse-fire-bar": 0x1D, "fast-reverse-fire-bar": 0x1E,
    "balance-lift": 0x24, "rising-lift": 0x26, "sinking-lift": 0x27, "horizontal-lift": 0x28,
    "falling-lift": 0x29, "rightward-lift": 0x2A, "small-rising-lift": 0x2B, "small-sinking-lift": 0x2C,
}  # fmt: skip

PARTS: dict[str, Part] = {
    **{name: Part("block", code, _ROWS) for name, code in _BLOCKS.items()},
    "bricks": Part("row", 0x20, _ROWS, _SIZES),
    "stones": Part("row", 0x30, _ROWS, _SIZES),
    "coins": Part("row", 0x40, _ROWS, _SIZES),
    "coin-blocks": Part("row", 0x60, (3, 7), _SIZES, band=12),
    "brick-column": Part("column", 0x50, _ROWS, range(1, 14)),
    "stone-column": Part("column", 0x60, _ROWS, range(1, 14)),
    "cannon": Part("column", 0x10, _ROWS, range(1, 14)),
    "pipe": Part("pipe", 0x71, _ROWS, range(2, 9)),
    "spring": Part("spring", 0x0B, _ROWS, enemy_slots=1),
    "tree": Part("tree", 0x11, _ROWS, range(2, 17)),
    "mushroom": Part("mushroom", 0x11, _ROWS, range(2, 17)),
    "hole": Part("hole", 0x00, (), _SIZES, band=12),
    "pool": Part("hole", 0x50, (), _SIZES, band=12),
    "bridge": Part("bridge", 0x20, (7, 8, 10), _SIZES, band=12),
    "stairs": Part("stairs", 0x30, (), range(1, 10), band=15),
    "small-castle": Part("castle", 0x26, band=15),
    "tall-castle": Part("castle", 0x20, band=15),
    "pulley": Part("pulley", 0x11, (), range(2, 17), band=12),
    "pulley-rope": Part("rope", 0x10, (), range(1, 13), band=15),
    "rope": Part("rope", 0x00, band=15),
    "flying-fish": Part("signal", 0x48, band=13),
    "bullets": Part("signal", 0x49, band=13),
    "calm": Part("signal", 0x4A, band=13),
    "terrain": Part("look", 0x00, looks=get_args(Terrain), band=14),
    "scenery": Part("look", 0x00, looks=get_args(Scenery), band=14),
    "backdrop": Part("look", 0x40, looks=get_args(Backdrop), band=14),
    **{name: Part("enemy", code, _ROWS, enemy_slots=1) for name, code in _ENEMIES.items()},
    "goombas": Part("group", 0x37, (10, 6), (2, 3)),
    "koopas": Part("group", 0x3B, (10, 6), (2, 3)),
    **{name: Part("fixture", code, _ROWS, enemy_slots=1) for name, code in _FIXTURES.items()},
    "vertical-lift": Part("fixture", 0x25, (0, 1, 2, 3, 4, 5, 10, 11), enemy_slots=1),  # from other rows it runs wild
    "long-fire-bar": Part("fixture", 0x1F, _ROWS, enemy_slots=2),
    "podoboo": Part("fixture", 0x0C, band=11, enemy_slots=1),
    "flames": Part("enemy", 0x15, band=8, enemy_slots=1),
}

# Only the encoder places these. No word of a level file has a space, so none can name them.
ALL_PARTS = PARTS | {
    "the palette": Part("look", 0x44, looks=get_args(Palette), band=14),
    "the flag": Part("signal", 0x41, band=13),
    "the castle": Part("castle", 0x26, band=15),
    "the axe": Part("signal", 0x42, band=13),
    "the chain": Part("signal", 0x43, band=13),
    "Bowser's bridge": Part("signal", 0x44, band=13),
    "the exit": Part("exit", 0x42, (), range(3, 12), band=15),
    "the sunken exit": Part("spring", 0x09, _ROWS),
    "the last screen": Part("signal", 0x47, band=13),
    "the enemy Bowser": Part("fixture", 0x2D, band=8, enemy_slots=2),
    "Mario's friend": Part("enemy", 0x35, band=1),
}
BRIDGE_WIDTH = 13
_GROUP_LEAD = 3  # a group appears this many columns before its entry
_DRAWING_LEAD = 8  # the game builds a column when it is at most this far right of the screen


def tiles(column: int, row: int, width: int = 1, height: int = 1) -> int:
    """A rectangle as a set of tiles, which is a number with 16 bits for each column."""
    strip = ((1 << min(row + height, ROWS)) - 1) >> row << row
    return sum(strip << 16 * each for each in range(column, column + width))


class Shape(NamedTuple):
    """A part at one row and size, in column 0."""

    is_enemy: bool
    shift: int
    """Its entry is this many columns further right."""

    band: int
    code: int
    width: int = 1
    shows: int = 0
    """The tiles that are drawn."""

    erases: int = 0
    """The tiles that it empties, or fills with scenery such as a trunk."""

    fragile: int = 0
    """Those that it shows and another part could erase."""

    enemy_slots: int = 0
    stay: range = range(0)
    """The columns, from its own, at which the screen's right edge is while it holds these slots."""


def choices(values: Sequence[object]) -> str:
    if isinstance(values, range):
        return f"{values[0]} to {values[-1]}"
    return " or ".join(filter(None, [", ".join(map(str, values[:-1])), str(values[-1])]))


@functools.cache
def shape_of(name: str, row: int, size: int) -> Shape:
    if not (part := ALL_PARTS.get(name)):
        raise LevelError(f"there is no {name[:40]!r}: {suggest(name, PARTS, 'see docs/levels.md for the names')}")
    for word, value, allowed in ("row", row, part.rows or (0,)), (part.size_name, size, part.sizes or (1,)):
        if value not in allowed:
            raise LevelError(f"the {word} of {name} cannot be {value}: give {choices(allowed)}")
    if part.size_name == "height" and row + size > ROWS:
        raise LevelError(f"{name} grows down from row {row}, past the last row: give a height of {ROWS - row} at most")
    if part.form == "group":
        code = part.code + 2 * part.rows.index(row) + part.sizes.index(size)
        return Shape(True, _GROUP_LEAD, row + 1, code, enemy_slots=size, stay=range(7))
    if part.form == "enemy":  # it may be killed, or fall, soon after it is seen
        return Shape(True, 0, part.band or row + 1, part.code, enemy_slots=part.enemy_slots, stay=range(-3, 6))
    if part.form == "fixture":
        return Shape(True, 0, part.band or row + 2, part.code, enemy_slots=part.enemy_slots, stay=range(-3, 21))
    code = part.code + (part.sizes.index(size) if part.sizes else 0)
    code += 16 * part.rows.index(row) if part.band and part.rows else 0
    width, shows, erases = _drawing(name, row, size)
    is_ledge = part.form in ("tree", "mushroom")
    fragile = shows & ~tiles(1, row, size - 2) if is_ledge else 0 if name == "coins" else shows
    shift, stay = -(part.form == "look"), range(-_DRAWING_LEAD, 19 if name == "pipe" else 21)
    return Shape(False, shift, part.band or row, code, width, shows, erases, fragile, part.enemy_slots, stay)


def _drawing(name: str, row: int, size: int) -> tuple[int, int, int]:
    """An object's width, the tiles that it shows, and those that it erases."""
    match ALL_PARTS[name].form:
        case "block" | "row" | "pulley":
            return size, tiles(0, row, size), 0
        case "column":
            return 1, tiles(0, row, 1, size), 0
        case "pipe":
            return 2, tiles(0, row, 2, size), 0
        case "spring":
            return 1, tiles(0, row, 1, 2), 0
        case "tree":
            return size, tiles(0, row, size), tiles(1, row + 1, size - 2, ROWS)
        case "mushroom" if size > 2:
            return size, tiles(0, row, size) | tiles(size // 2, row + 1), tiles(size // 2, row + 2, 1, ROWS)
        case "mushroom":
            return size, tiles(0, row, size), 0
        case "hole" if name == "pool":
            return size, tiles(0, 10, size), tiles(0, 11, size, ROWS)
        case "hole":
            return size, 0, tiles(0, 8, size, ROWS)
        case "bridge":
            return size, tiles(0, row - 1, size, 2), 0
        case "stairs":
            return size, sum(tiles(step, max(3, 10 - step), 1, min(8, step + 1)) for step in range(size)), 0
        case "castle":
            top = ALL_PARTS[name].code & 15
            return 5, tiles(0, top, 5, FLOOR_ROW - top), 0
        case "exit":
            return 4, tiles(0, size - 2, 4, 2) | tiles(2, 0, 2, size), 0
        case "rope":
            return 1, 0, tiles(0, name == "pulley-rope", 1, ROWS)
    return {
        "the flag": (1, tiles(0, 0, 1, FLOOR_ROW), 0),
        "the axe": (1, tiles(0, 6), 0),
        "the chain": (1, tiles(0, 7), 0),
        "Bowser's bridge": (BRIDGE_WIDTH, tiles(0, 8, BRIDGE_WIDTH), 0),
    }.get(name, (1, 0, 0))
