"""What the policy sees: a stack of small pictures, and its own last actions."""

import numpy as np

from mario_ppo.batch import Array, Arrays, Spec
from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH, Bytes, Emulator, Indices
from mario_ppo.game.settings import ObservationSettings


def observation_spec(settings: ObservationSettings, action_count: int) -> Spec:
    shapes: dict[str, tuple[int, ...]] = {"frames": (settings.stack, settings.height, settings.width)}
    if settings.past_actions:
        shapes["past_actions"] = (settings.past_actions, action_count)  # one-hot, oldest first
    return Spec({name: (shape, "uint8") for name, shape in shapes.items()}, action_count)


class Camera:
    """Turns screens into the small pictures that are stacked."""

    def __init__(self, emulator: Emulator, settings: ObservationSettings) -> None:
        self._emulator = emulator
        self._settings = settings
        self._lines = settings.crop_top, SCREEN_HEIGHT - settings.crop_bottom
        # Where each output pixel is the mean of a whole square, the emulator draws it directly.
        cell = SCREEN_WIDTH // settings.width
        fits = (settings.height * cell, settings.width * cell) == (self._lines[1] - self._lines[0], SCREEN_WIDTH)
        self._cell = cell if fits and settings.resize == "area" and 16 % cell == 0 else None

    def look(self, consoles: Indices) -> Bytes:
        """Consoles x channels x height x width."""
        if self._cell:
            return self._emulator.gray(consoles, *self._lines, self._cell)[:, None]
        pictures = np.empty((len(consoles), 1, self._settings.height, self._settings.width), np.uint8)
        for index, picture in enumerate(pictures):
            picture[0] = self._resize(self._emulator.gray(consoles[index : index + 1], *self._lines, 1)[0])
        return pictures

    def _resize(self, picture: Bytes) -> Array:
        import cv2  # only here, to spare the workers of the default preset its memory

        method = cv2.INTER_AREA if self._settings.resize == "area" else cv2.INTER_LINEAR
        return cv2.resize(picture, (self._settings.width, self._settings.height), interpolation=method)


def restart_stack(observations: Arrays, console: int, picture: Bytes) -> None:
    frames = observations["frames"][console]
    frames.reshape(-1, *picture.shape)[:] = picture
    if "past_actions" in observations:
        observations["past_actions"][console] = 0


def push_onto_stack(observations: Arrays, consoles: Indices, pictures: Bytes, actions: Array) -> None:
    frames, channels = observations["frames"], pictures.shape[1]
    frames[consoles, :-channels] = frames[consoles, channels:]
    frames[consoles, -channels:] = pictures
    if (past := observations.get("past_actions")) is not None:
        past[consoles, :-1] = past[consoles, 1:]
        past[consoles, -1] = actions[:, None] == np.arange(past.shape[-1])
