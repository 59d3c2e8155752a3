"""A policy as a player with a controller: a picture goes in on every frame, and the buttons come out."""

import collections
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from mario_ppo.emulator.interface import Bytes, Emulator, Indices
from mario_ppo.emulator.palettes import Palette
from mario_ppo.emulator.pictures import GivenScreens
from mario_ppo.errors import InputError
from mario_ppo.evaluation.scoring import Player
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.observations import Camera, Stack
from mario_ppo.game.stepper import look_after_frame
from mario_ppo.kernels.network import Chooser

CONSOLE_DELAY = 1
"""Policies learn with nes-py's timing, in which a button shows one frame later than on a console."""


@dataclass(frozen=True)
class Trained:
    """A policy, and the task that says how it sees and acts."""

    policy: Chooser
    task: MarioTask

    def __post_init__(self) -> None:
        if self.task.observation.observe != "pixels":
            raise InputError(f"this policy reads {self.task.observation.observe}, not the picture: give one that does")


class Controllers:
    """One policy at several consoles. It is told nothing but `pictures`, which gives their colours' numbers."""

    def __init__(
        self, trained: Trained, count: int, pictures: Callable[[Indices], Bytes], mode: Mode, seed: int, delay: int
    ) -> None:
        task = trained.task
        self._seen, self._frame_skip = task.spec.allocate(count), task.game.frame_skip
        screens = cast(Emulator, GivenScreens(count, pictures))  # a view of pixels needs no more
        self._stack = Stack(Camera(screens, task.observation), self._seen, frozen_picture=False)
        self._player = Player(trained.policy, mode, seed, count)
        self._action_buttons = np.array(task.action_buttons, np.uint8)
        self._actions, self._frames = np.zeros(count, np.int64), 0
        self._delayed = collections.deque([np.zeros(count, np.uint8)] * delay)

    def press(self, consoles: Indices) -> Bytes:
        """The buttons for the next frame. Consoles may drop out from one call to the next, but none may join."""
        if self._frames:
            frame = (self._frames - 1) % self._frame_skip + 1
            look_after_frame([self._stack], consoles, frame, self._frame_skip, self._actions[consoles])
        else:
            for console in consoles.tolist():
                self._stack.restart(console)
        if self._frames % self._frame_skip == 0:
            self._actions[consoles] = self._player.act(self._seen, consoles).actions
            look_after_frame([self._stack], consoles, 0, self._frame_skip, self._actions[consoles])
        self._frames += 1
        self._delayed.append(self._action_buttons[self._actions])
        return self._delayed.popleft()[consoles]


class Controller:
    """Call it once a frame with the RGB picture. It gives the controller's byte for the next frame."""

    def __init__(self, trained: Trained, palette: Palette, mode: Mode, seed: int, delay: int) -> None:
        self._palette = palette
        self._controllers = Controllers(trained, 1, lambda _: self._colours[None], mode, seed, delay)

    def __call__(self, picture: Bytes) -> int:
        self._colours = self._palette.colours(picture)
        return int(self._controllers.press(np.array([0]))[0])
