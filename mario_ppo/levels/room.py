"""The engine's limits, past which it drops a thing without a sign."""

from typing import NamedTuple

from mario_ppo.levels.level import LevelError, Thing
from mario_ppo.levels.parts import shape_of

OBJECT_SLOTS, ENEMY_SLOTS = 3, 5
MOST_OBJECTS, MOST_ENEMIES = 127, 126  # the game counts the bytes of each list in 8 bits
PAGE = 16  # columns

Tally = tuple[int, ...]
"""Sets of columns, as bits: those that are taken at least once, at least twice, and so on."""


def _counted(tally: Tally, columns: int) -> Tally:
    """Empty if any of these columns was full."""
    if tally[-1] & columns:
        return ()
    if not tally[0] & columns:  # the usual case, and quicker
        return tally[0] | columns, *tally[1:]
    return tuple([taken | fewer & columns for fewer, taken in zip((columns, *tally), tally, strict=False)])


class Room(NamedTuple):
    """What the things so far have taken. Their order makes no difference."""

    has_piranhas: bool
    objects: Tally = (0,) * OBJECT_SLOTS
    enemies: Tally = (0,) * ENEMY_SLOTS
    shown: int = 0
    erased: int = 0
    fragile: int = 0

    def after(self, thing: Thing) -> "Room":
        """Raises LevelError if there is no room for it."""
        has_piranhas, objects, enemies, shown, erased, fragile = self
        column, name, row, size, _ = thing
        shape = shape_of(name, row, size)
        if shape.is_enemy:
            if column < PAGE:
                raise LevelError(f"the game drops enemies and lifts on the first screen: start at column {PAGE}")
        else:
            if shape.band == 13 and column % PAGE == PAGE - 1:
                raise LevelError(f"the game would take {name} in column {column} for the end: move it by one column")
            if not (objects := _counted(objects, ((1 << shape.width) - 1) << column + shape.shift)):
                raise LevelError(
                    f"{name} is a fourth object in one column, and the game draws {OBJECT_SLOTS}: move or remove one"
                    " (a change of terrain, scenery or backdrop counts in the column before it)"
                )
            if shape.shows or shape.erases:
                at = 16 * column
                shows, erases, breaks = shape.shows << at, shape.erases << at, shape.fragile << at
                if shows & shown or breaks & erased or erases & fragile:
                    raise LevelError(
                        f"{name} shares a tile with another object, so one could hide the other: move it"
                        " (a hole takes rows 8 to 12, so build in a gap of terrain 0/0 instead)"
                    )
                shown, erased, fragile = shown | shows, erased | erases, fragile | breaks
        for _slot in range(shape.enemy_slots or (has_piranhas and name == "pipe")):
            stay = ((1 << len(shape.stay)) - 1) << column + PAGE + shape.stay.start
            if not (enemies := _counted(enemies, stay)):
                raise LevelError(
                    f"{name} needs a sixth enemy slot, and the game has {ENEMY_SLOTS}: spread the enemies out"
                    " (lifts, fire bars, springs and the piranhas in pipes keep theirs until they leave the screen)"
                )
        return Room(has_piranhas, objects, enemies, shown, erased, fragile)
