"""What a level is. Places are in tiles of 16 pixels: columns from the left, and rows 0 to 12 from the top."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from mario_ppo.errors import InputError

# The game's code for each of these words is its place in the list.
Kind = Literal["water", "ground", "underground", "castle"]
Entrance = Literal["sky", "fall", "floor", "high"]
Scenery = Literal["none", "clouds", "hills", "fences"]
Backdrop = Literal["none", "underwater", "wall", "water"]
Palette = Literal["night", "snow", "snowy-night", "grey", "usual"]
Terrain = Literal[
    "0/0", "0/2", "1/2", "3/2", "4/2", "8/2", "1/5", "3/5", "4/5", "1/6", "1/0", "4/6", "1/9", "1/5/2", "1/4/2", "solid"
]
"""The thickness of the ceiling, of a slab that ends on row 7 if there is one, and of the floor."""

Ending = Literal["flag", "axe", "exit"]
"""An exit is a pipe in a wall, which leads to a yard with the flag."""

TILE = 16  # pixels
ROWS = 13
FLOOR_ROW = 11  # the top of the usual floor


class Thing(NamedTuple):
    """An object, an enemy, or a change of the looks. `parts.PARTS` says which fields each name uses."""

    column: int
    name: str
    row: int = 0
    size: int = 1
    look: str = ""


@dataclass(frozen=True)
class Level:
    things: tuple[Thing, ...]
    goal: int
    """The column of the flag, the axe or the exit. The encoder builds the rest of the ending."""

    ending: Ending = "flag"
    kind: Kind = "ground"
    world: int = 2
    """Whose rules hold. World 1 has no piranhas, enemies are harder from 5 on, and Bowser has hammers from 6 on."""

    time: Literal[400, 300, 200] = 400
    entrance: Entrance = "floor"
    terrain: Terrain = "0/2"
    scenery: Scenery = "none"
    backdrop: Backdrop = "none"
    palette: Palette = "usual"
    difficulty: float = 0.0
    """From 0 to 1, as the generator meant it. The game makes no use of it."""


def floor_row(terrain: str) -> int:
    """The top of its floor, which is ROWS if it has none."""
    return 0 if terrain == "solid" else ROWS - int(terrain[-1])


class LevelError(InputError):
    """The game could not play a level as it is written."""

    def __init__(self, cause: str, about: Thing | str = "goal") -> None:
        """It is about a thing, or a field of the level."""
        super().__init__(cause)
        self.about = about
