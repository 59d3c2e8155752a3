"""Foveated views: sharp at the point looked at, and coarse far from it."""

from typing import NamedTuple

import numpy as np

from mario_ppo.base.batch import Array
from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH, Sampling, Shape
from mario_ppo.game.settings import ObservationSettings

MARIO_COLOUR = 0x18  # the olive of his hair and clothes, which no scenery or enemy has
_FIRE_MARIO_COLOUR = 0x37  # the cream of his cap and overalls


def _faces(rows: str, down: int) -> tuple[Shape, Shape]:
    """Looking right, and looking left. His middle is `down` pixels below his eye."""
    pixels = np.array([[".#o".index(pixel) for pixel in row] for row in rows.split()], np.uint8)
    return Shape(pixels, (4, down)), Shape(pixels[:, ::-1], (2, down))


# Under a star his colours change all the time, so he is found by the hair (#) and the skin (o) around his ear.
_FACES = *_faces(".###oo# #o#ooo# #o##ooo", down=5), *_faces(".###oo# #oo#oo# #oo##oo", down=10)

_USUAL_X = 120  # where scrolling keeps him

# In pixels.
_INNER_RADIUS = 4.0
_ACROSS = -72, 140  # more ahead than behind


class _Lens(NamedTuple):
    down: tuple[int, int]
    """Its reach above and below Mario, in pixels. The ground is seen from the top of a jump."""

    sharp: int
    """How many pixels from the centre it is still sharp."""

    colours: tuple[int, ...]
    """Those by which it finds Mario."""


_LENSES = {
    "lens": _Lens((-88, 140), 30, (MARIO_COLOUR,)),
    "wide-lens": _Lens((-112, 136), 80, (MARIO_COLOUR, _FIRE_MARIO_COLOUR)),
    "sharp-lens": _Lens((-112, 136), 32, (MARIO_COLOUR, _FIRE_MARIO_COLOUR)),
}


def _log_polar(rings: int, spokes: int, lines: int) -> Array:
    """Rows are rings, from the inside out. Columns go clockwise from the left, so the way ahead is in the middle."""
    radii = np.geomspace(_INNER_RADIUS, np.hypot(SCREEN_WIDTH, lines) / 2, 2 * rings).reshape(rings, 1, 2, 1, 1)
    angles = ((np.arange(2 * spokes) + 0.5) * np.pi / spokes - np.pi).reshape(spokes, 1, 2)
    return np.asarray(radii * np.stack([np.cos(angles), np.sin(angles)], -1))


def _upright(height: int, width: int, lens: _Lens) -> Array:
    """Rows and columns as on the screen, evenly spaced near the centre and ever wider apart beyond."""

    def spaced(ends: tuple[int, int], count: int) -> Array:
        first, last = np.arcsinh(np.divide(ends, lens.sharp))
        return np.asarray(lens.sharp * np.sinh(np.linspace(first, last, 2 * count)))

    return _grid(spaced(_ACROSS, width), spaced(lens.down, height))


def _grid(across: Array, down: Array) -> Array:
    return np.stack(np.broadcast_arrays(across.reshape(1, -1, 1, 2), down.reshape(-1, 1, 2, 1)), -1)


def _even(length: int, count: int) -> Array:
    return np.asarray(np.floor((np.arange(2 * count) + 0.5) * length / (2 * count)) - length // 2)


def retina(settings: ObservationSettings) -> Sampling:
    view, height, width = settings.view, settings.height, settings.width
    top, bottom = settings.crop_top, SCREEN_HEIGHT - settings.crop_bottom
    # Two samples along each side of a pixel, so that thin things far out are seldom missed.
    if lens := _LENSES.get(view):
        places = _upright(height, width, lens)
    elif view == "plain":
        places = _grid(_even(SCREEN_WIDTH, width), _even(bottom - top, height))
    else:
        places = _log_polar(height, width, bottom - top)
    offsets = np.rint(places).astype(np.int32, order="C").reshape(height, width, 4, 2)
    if view in ("plain", "retina"):
        return Sampling(offsets, (), (SCREEN_WIDTH // 2, (top + bottom) // 2))
    # He is found in the picture, not in RAM. When he is not in it, he has most often jumped above it.
    return Sampling(offsets, lens.colours if lens else (MARIO_COLOUR,), (_USUAL_X, top), _FACES)
