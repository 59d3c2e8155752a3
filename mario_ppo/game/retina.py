"""Foveated views: sharp at the point looked at, and coarse far from it."""

import numpy as np

from mario_ppo.base.batch import Array
from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH, Sampling
from mario_ppo.game.settings import ObservationSettings

MARIO_COLOUR = 0x18  # the olive of his hair and clothes, which no scenery or enemy has

_USUAL_X = 120  # where scrolling keeps him

# In pixels.
_INNER_RADIUS = 4.0
_ACROSS, _DOWN = (-72, 140), (-88, 140)  # more ahead than behind, and the ground from the top of a jump
_SHARP = 30


def _log_polar(rings: int, spokes: int, lines: int) -> Array:
    """Rows are rings, from the inside out. Columns go clockwise from the left, so the way ahead is in the middle."""
    radii = np.geomspace(_INNER_RADIUS, np.hypot(SCREEN_WIDTH, lines) / 2, 2 * rings).reshape(rings, 1, 2, 1, 1)
    angles = ((np.arange(2 * spokes) + 0.5) * np.pi / spokes - np.pi).reshape(spokes, 1, 2)
    return np.asarray(radii * np.stack([np.cos(angles), np.sin(angles)], -1))


def _upright(height: int, width: int) -> Array:
    """Rows and columns as on the screen, evenly spaced near the centre and ever wider apart beyond."""

    def spaced(ends: tuple[int, int], count: int) -> Array:
        first, last = np.arcsinh(np.divide(ends, _SHARP))
        return np.asarray(_SHARP * np.sinh(np.linspace(first, last, 2 * count)))

    across, down = spaced(_ACROSS, width).reshape(1, width, 1, 2), spaced(_DOWN, height).reshape(height, 1, 2, 1)
    return np.stack(np.broadcast_arrays(across, down), -1)


def retina(settings: ObservationSettings) -> Sampling:
    height, width = settings.height, settings.width
    top, bottom = settings.crop_top, SCREEN_HEIGHT - settings.crop_bottom
    # Two samples along each side of a pixel, so that thin things far out are seldom missed.
    places = _upright(height, width) if settings.view == "lens" else _log_polar(height, width, bottom - top)
    offsets = np.rint(places).astype(np.int32, order="C").reshape(height, width, 4, 2)
    if settings.view == "retina":
        return Sampling(offsets, None, (SCREEN_WIDTH // 2, (top + bottom) // 2))
    # He is found in the picture, not in RAM. When he is not in it, he has most often jumped above it.
    return Sampling(offsets, MARIO_COLOUR, (_USUAL_X, top))
