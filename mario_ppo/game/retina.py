"""A foveated view: a log-polar mapping, sharp at the point looked at and coarse far from it."""

import numpy as np

from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH, Sampling
from mario_ppo.game.settings import ObservationSettings

MARIO_COLOUR = 0x18  # the olive of his hair and clothes, which no scenery or enemy has

_INNER_RADIUS = 4.0  # pixels
_USUAL_X = 120  # where scrolling keeps him


def retina(settings: ObservationSettings) -> Sampling:
    """Rows are rings, from the inside out. Columns go clockwise from the left, so the way ahead is in the middle."""
    rings, spokes, top, bottom = (
        settings.height,
        settings.width,
        settings.crop_top,
        SCREEN_HEIGHT - settings.crop_bottom,
    )
    # Two samples along each side of a pixel, so that thin things in the outer rings are seldom missed.
    radii = np.geomspace(_INNER_RADIUS, np.hypot(SCREEN_WIDTH, bottom - top) / 2, 2 * rings).reshape(rings, 1, 2, 1, 1)
    angles = ((np.arange(2 * spokes) + 0.5) * np.pi / spokes - np.pi).reshape(spokes, 1, 2)
    offsets = (
        np.rint(radii * np.stack([np.cos(angles), np.sin(angles)], -1)).astype(np.int32).reshape(rings, spokes, 4, 2)
    )
    if settings.view == "retina":
        return Sampling(offsets, None, (SCREEN_WIDTH // 2, (top + bottom) // 2))
    # He is found in the picture, not in RAM. When he is not in it, he has most often jumped above it.
    return Sampling(offsets, MARIO_COLOUR, (_USUAL_X, top))
