"""A foveated view: a log-polar mapping, sharp at the point looked at and coarse far from it."""

import cv2
import numpy as np

from mario_ppo.batch import Array

_INNER_RADIUS = 4.0  # pixels
_SAMPLES = 2  # along each side of an output pixel, so that thin things in the outer rings are seldom missed


class Retina:
    """Rows are rings, from the inside out. Columns go clockwise from the left, so the way ahead is in the middle."""

    def __init__(self, rings: int, spokes: int, outer_radius: float) -> None:
        self._size = spokes, rings
        radii = np.geomspace(_INNER_RADIUS, outer_radius, rings * _SAMPLES)[:, None]
        angles = (np.arange(spokes * _SAMPLES) + 0.5) / (spokes * _SAMPLES) * 2 * np.pi - np.pi
        self._across, self._down = ((radii * part(angles)).astype(np.float32) for part in (np.cos, np.sin))

    def look(self, picture: Array, x: float, y: float) -> Array:
        """Beyond the picture's edges it sees 0."""
        samples = cv2.remap(picture, self._across + np.float32(x), self._down + np.float32(y), cv2.INTER_LINEAR)
        return cv2.resize(samples, self._size, interpolation=cv2.INTER_AREA)
