"""Whether a level plainly cannot be finished. Mario is given the benefit of every doubt: only a search shows a way."""

import math

from mario_ppo.levels.encoding import ending_of
from mario_ppo.levels.level import ROWS, Level, LevelError, Thing, floor_row
from mario_ppo.levels.parts import ALL_PARTS, shape_of, tiles

_START_COLUMNS, _START_ROWS = (2, 3), {"sky": 0, "fall": 1, "high": 4, "floor": 10}
_COLUMN = tiles(0, 0, 1, ROWS)
# For each column from where he jumps: how many rows higher his feet can be.
_ARC = [min(5, 17 - 1.5 * distance) for distance in range(24)]
# What else he can jump from: how many rows it can take him above its own, and how many columns to the right.
_HELPERS = {
    "spring": (6, 0), "vertical-lift": (9, 3), "balance-lift": (ROWS, 3), "rightward-lift": (0, 512),
    "horizontal-lift": (0, 3), "falling-lift": (0, 3), "paratroopa": (2, 0), "vertical-paratroopa": (1, 0),
    "horizontal-paratroopa": (1, 0), "rising-lift": (ROWS, 4), "sinking-lift": (ROWS, 4),
    "small-rising-lift": (ROWS, 3), "small-sinking-lift": (ROWS, 3),
}  # fmt: skip


def check_way(level: Level) -> None:
    """The level must be one that the encoder accepts."""
    walls = _walls(level)
    start, row = walls[_START_COLUMNS[0]] | walls[_START_COLUMNS[1]], _START_ROWS[level.entrance]
    if start >> row & 1 or not start >> row:
        cause = "is solid" if start >> row else "has nothing under it"
        remedy = "change the entrance or the terrain, or what is built there"
        raise LevelError(f"Mario enters in columns 2 and 3 of row {row}, which {cause}: {remedy}", _nearest(level, 3))
    heights = [math.inf] * len(walls)  # the highest row that he can jump from in each column
    for thing in level.things:
        if thing.name in _HELPERS:
            rise, carry = _HELPERS[thing.name]
            for column in range(thing.column, min(thing.column + carry + 1, len(walls))):
                heights[column] = min(heights[column], thing.row - rise)
    for column, wall in enumerate(walls):
        arcs = zip(reversed(heights[: column + 1]), _ARC, strict=False)
        feet = 1 if level.kind == "water" or column <= _START_COLUMNS[1] else min(top - rise for top, rise in arcs)
        if column > _START_COLUMNS[1] and feet > 0 and (feet > ROWS or not (_COLUMN & ~wall) >> math.ceil(feet) - 1):
            cause = f"Mario cannot get to column {column}, so the level cannot end"
            raise LevelError(f"{cause}: make the gap narrower or the wall lower", _nearest(level, column))
        if tops := wall & ~(wall << 1) & ~int(feet > 0):  # the roof counts only if he can get on it
            heights[column] = min(heights[column], (tops & -tops).bit_length() - 1)


def _nearest(level: Level, column: int) -> Thing | str:
    built = (thing for thing in level.things if not shape_of(thing.name, thing.row, thing.size).is_enemy)
    return max((thing for thing in built if thing.column <= column), default="terrain")


def _walls(level: Level) -> list[int]:
    """The solid rows of each column before the goal, as bits."""
    things, solid, erased = [*level.things, *ending_of(level)], 0, 0
    terrains = {0: level.terrain} | {thing.column: thing.look for thing in things if thing.name == "terrain"}
    for column, name, row, size, _ in things:
        shape, form = shape_of(name, row, size), ALL_PARTS[name].form
        erased |= shape.erases << 16 * column
        if form in ("tree", "mushroom", "bridge"):
            solid |= tiles(column, row, size)
        elif form not in ("castle", "pulley", "hole") and name != "coins":
            solid |= shape.shows << 16 * column
    walls, ground = [], 0
    for column in range(level.goal):
        ground = _tiles_of(terrains[column]) if column in terrains else ground
        walls.append((ground & ~(erased >> 16 * column) | solid >> 16 * column) & _COLUMN)
    return walls


def _tiles_of(terrain: str) -> int:
    ceiling, *slab, _ = map(int, terrain.replace("solid", "0/0").split("/"))
    return tiles(0, 0, 1, ceiling) | tiles(0, 8 - sum(slab), 1, sum(slab)) | tiles(0, floor_row(terrain), 1, ROWS)
