"""Foveated views: sharp at the point looked at, and coarse far from it."""

import numpy as np

from mario_ppo.base.batch import Array
from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH, Sampling
from mario_ppo.game.settings import ObservationSettings

MARIO_COLOUR = 0x18  # the olive of his hair and clothes, which no scenery or enemy has
_FIRE_MARIO_COLOUR = 0x37  # the cream of his cap and overalls

_USUAL_X = 120  # where scrolling keeps him

# In pixels.
_INNER_RADIUS = 4.0
_ACROSS = -72, 140  # more ahead than behind
_DOWN = {"lens": (-88, 140), "wide-lens": (-112, 136)}  # the ground is seen from the top of a jump
_SHARP = {"lens": 30, "wide-lens": 80}  # how far from the centre the view is still sharp


def _log_polar(rings: int, spokes: int, lines: int) -> Array:
    """Rows are rings, from the inside out. Columns go clockwise from the left, so the way ahead is in the middle."""
    radii = np.geomspace(_INNER_RADIUS, np.hypot(SCREEN_WIDTH, lines) / 2, 2 * rings).reshape(rings, 1, 2, 1, 1)
    angles = ((np.arange(2 * spokes) + 0.5) * np.pi / spokes - np.pi).reshape(spokes, 1, 2)
    return np.asarray(radii * np.stack([np.cos(angles), np.sin(angles)], -1))


def _upright(height: int, width: int, view: str) -> Array:
    """Rows and columns as on the screen, evenly spaced near the centre and ever wider apart beyond."""
    sharp = _SHARP[view]

    def spaced(ends: tuple[int, int], count: int) -> Array:
        first, last = np.arcsinh(np.divide(ends, sharp))
        return np.asarray(sharp * np.sinh(np.linspace(first, last, 2 * count)))

    return _grid(spaced(_ACROSS, width), spaced(_DOWN[view], height))


def _grid(across: Array, down: Array) -> Array:
    return np.stack(np.broadcast_arrays(across.reshape(1, -1, 1, 2), down.reshape(-1, 1, 2, 1)), -1)


def _even(length: int, count: int) -> Array:
    return np.asarray(np.floor((np.arange(2 * count) + 0.5) * length / (2 * count)) - length // 2)


def retina(settings: ObservationSettings) -> Sampling:
    view, height, width = settings.view, settings.height, settings.width
    top, bottom = settings.crop_top, SCREEN_HEIGHT - settings.crop_bottom
    # Two samples along each side of a pixel, so that thin things far out are seldom missed.
    if view in _SHARP:
        places = _upright(height, width, view)
    elif view == "plain":
        places = _grid(_even(SCREEN_WIDTH, width), _even(bottom - top, height))
    else:
        places = _log_polar(height, width, bottom - top)
    offsets = np.rint(places).astype(np.int32, order="C").reshape(height, width, 4, 2)
    if view in ("plain", "retina"):
        return Sampling(offsets, (), (SCREEN_WIDTH // 2, (top + bottom) // 2))
    # He is found in the picture, not in RAM. When he is not in it, he has most often jumped above it.
    colours = (MARIO_COLOUR, _FIRE_MARIO_COLOUR) if view == "wide-lens" else (MARIO_COLOUR,)
    return Sampling(offsets, colours, (_USUAL_X, top))
