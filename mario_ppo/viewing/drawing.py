"""What the overlay and the ghosts both need to draw."""

import cv2

from mario_ppo.emulator.interface import Bytes

Colour = tuple[int, int, int]
WHITE = 235, 235, 235


def doubled(picture: Bytes) -> Bytes:
    """Text needs more pixels than the game has."""
    return picture.repeat(2, axis=1).repeat(2, axis=0)


def write(picture: Bytes, text: str, x: int, y: int, colour: Colour = WHITE) -> None:
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
