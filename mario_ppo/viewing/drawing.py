"""The dark panel beside the game, on which the overlay and the ghosts write."""

import cv2
import numpy as np

from mario_ppo.emulator.interface import SCREEN_HEIGHT, Bytes

Colour = tuple[int, int, int]
WHITE, _BACKGROUND = (235, 235, 235), (24, 24, 28)
MARGIN, _WIDTH = 16, 288


def blank_panel() -> Bytes:
    return np.tile(np.array([_BACKGROUND] * _WIDTH, np.uint8), (2 * SCREEN_HEIGHT, 1, 1))


def beside(picture: Bytes, panel: Bytes) -> Bytes:
    """The game's picture is doubled, since text needs more pixels than it has."""
    return np.hstack([cv2.resize(picture, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST), panel])


def write(picture: Bytes, text: str, x: int, y: int, colour: Colour = WHITE) -> None:
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
