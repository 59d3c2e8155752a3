"""What the policy sees: a stack of small pictures, and its own last actions."""

import numpy as np

from mario_ppo.base.batch import Array, Arrays, Shapes
from mario_ppo.emulator.interface import PALETTE, RAM_SIZE, SCREEN_HEIGHT, SCREEN_WIDTH, Bytes, Emulator, Indices
from mario_ppo.game import tiles
from mario_ppo.game.retina import retina
from mario_ppo.game.settings import ObservationSettings

_SKY, _WATER, _BLACK = 0x22, 0x12, 0x0F
_GLITTER = [0x27, 0x17, 0x07]  # the colours that coins and question blocks take in turn
_RAM_ROW = 64  # bytes


def _contrast() -> Array:
    """In gray, bricks and Goombas are nearly as bright as the sky, and vanish in a small picture.

    So the backdrops become 0, and the rest goes by its red, which sets Mario and most enemies off from the hills.
    """
    is_backdrop = (PALETTE[:, None] == PALETTE[[_SKY, _WATER, _BLACK]]).all(axis=2).any(axis=1)
    return np.where(is_backdrop, 0, 96 + PALETTE[:, 0].astype(int) * 5 // 8)


def _ink() -> Array:
    """`contrast` hides black enemies against the sky. Here black is brightest, and the rest lies in between."""
    return np.where((PALETTE == 0).all(axis=1), 255, _contrast() * 11 // 20)


def _dim() -> Array:
    """Leaves the bright shades to motion. Colours that meet in the game differ, or their motion would not show."""
    red, green, blue = PALETTE.astype(int).T
    shades = np.where(_contrast(), 48 + red * 5 // 16 + green // 32 + blue // 64, (PALETTE == 0).all(axis=1))
    shades[_GLITTER] = shades[_GLITTER[-1]]  # or coins would seem to move
    return np.asarray(shades)


# For each channel of the observation, the value of each NES colour.
SHADES: dict[str, list[Array]] = {
    "motion": [_dim()],  # and the motion itself
    "ink": [_ink()],
    "contrast": [_contrast()],
    "gray": [(PALETTE @ np.array([9798, 19235, 3735]) + (1 << 14)) >> 15],  # as OpenCV rounds it
    "rgb": list(PALETTE.T),
}


def picture_shape(view: ObservationSettings) -> tuple[int, int, int]:
    """RAM and tiles are laid out as pictures, so that every encoder can read them."""
    return {
        "pixels": (len(SHADES[view.colour]) + (view.colour == "motion"), view.height, view.width),
        "ram": (1, RAM_SIZE // _RAM_ROW, _RAM_ROW),
        "tiles": (len(tiles.PLANES), tiles.SIZE, tiles.SIZE),
    }[view.observe]


def observation_shapes(view: ObservationSettings, action_count: int) -> Shapes:
    channels, height, width = picture_shape(view)
    frames: Shapes = {"frames": ((view.stack * channels, height, width), "uint8")}
    past_actions = (view.past_actions, action_count)  # one-hot, oldest first
    return frames | {"past_actions": (past_actions, "uint8")} if view.past_actions else frames


class Camera:
    """Turns screens into the small pictures that are stacked."""

    def __init__(self, emulator: Emulator, settings: ObservationSettings) -> None:
        self._emulator = emulator
        self.settings = settings
        self._shades = [channel.astype(np.uint8).tobytes() for channel in SHADES[settings.colour]]
        self._lines = settings.crop_top, SCREEN_HEIGHT - settings.crop_bottom
        # Where each output pixel is the mean of a whole square, the emulator draws it directly.
        cell = SCREEN_WIDTH // settings.width
        fits = (settings.height * cell, settings.width * cell) == (self._lines[1] - self._lines[0], SCREEN_WIDTH)
        self._cell = cell if fits and settings.resize == "area" and 16 % cell == 0 else None
        self._shows_motion = settings.colour == "motion" and settings.observe == "pixels"
        self._retina = retina(settings) if settings.view != "plain" or self._shows_motion else None

    def remember(self, consoles: Indices) -> None:
        """Motion is what has changed between this call and `look`."""
        if self._shows_motion:
            self._emulator.remember(consoles)

    def look(self, consoles: Indices) -> Bytes:
        """Consoles x channels x height x width."""
        if self.settings.observe != "pixels":
            ram = self._emulator.ram[consoles]
            return tiles.tiles(ram) if self.settings.observe == "tiles" else ram.reshape(len(ram), 1, -1, _RAM_ROW)
        if self._retina and self._shows_motion:
            return self._emulator.sampled_with_motion(consoles, self._shades[0], *self._lines, self._retina)
        pictures = np.empty((len(consoles), len(self._shades), self.settings.height, self.settings.width), np.uint8)
        for channel, shades in enumerate(self._shades):
            if self._retina:
                pictures[:, channel] = self._emulator.sampled(consoles, shades, *self._lines, self._retina)
            elif self._cell:
                pictures[:, channel] = self._emulator.shaded(consoles, shades, *self._lines, self._cell)
            else:
                for index in range(len(consoles)):
                    full = self._emulator.shaded(consoles[index : index + 1], shades, *self._lines, 1)
                    pictures[index, channel] = self._resize(full[0])
        return pictures

    def _resize(self, picture: Bytes) -> Array:
        import cv2  # only here, to spare the workers of the default preset its memory

        method = cv2.INTER_AREA if self.settings.resize == "area" else cv2.INTER_LINEAR
        return cv2.resize(picture, (self.settings.width, self.settings.height), interpolation=method)


class Stack:
    """Keeps one view's arrays up to date. They have a row for each console."""

    def __init__(self, camera: Camera, view: Arrays, frozen_picture: bool) -> None:
        self.camera = camera
        self._frames, self._past_actions, self._frozen_picture = (
            view["frames"],
            view.get("past_actions"),
            frozen_picture,
        )
        self._second_last: Bytes | None = None

    def restart(self, console: int) -> None:
        only = np.array([console])
        self.camera.remember(only)
        picture = self.camera.look(only)[0]
        self._frames[console].reshape(-1, *picture.shape)[:] = picture
        if self._past_actions is not None:
            self._past_actions[console] = 0

    def before_last_frame(self, consoles: Indices) -> None:
        if self.camera.settings.max_pool and self.camera.settings.observe == "pixels":
            self._second_last = self.camera.look(consoles)

    def push(self, consoles: Indices, actions: Array) -> None:
        """`consoles` is in rising order."""
        frames, pictures = self._frames, self.camera.look(consoles)
        channels = pictures.shape[1]
        if self._second_last is not None:
            pictures = np.maximum(pictures, self._second_last)
        if self._frozen_picture:
            pictures = frames[consoles, :channels]
        rows = slice(None) if len(consoles) == len(frames) else consoles  # a slice spares a copy of every picture
        frames[rows, :-channels] = frames[rows, channels:]
        frames[rows, -channels:] = pictures
        if (past := self._past_actions) is not None:
            past[rows, :-1] = past[rows, 1:]
            past[rows, -1] = 0
            past[consoles, -1, actions] = 1
        self._second_last = None
