"""What a window uses beside the screen: the loudspeaker, the keyboard and gamepads. It needs pygame."""

import collections
import contextlib
from collections.abc import Iterator

import numpy as np
import pygame
from pygame._sdl2 import controller

from mario_ppo.sound.chip import SAMPLE_RATE, Samples

_LEAST_FRAMES, _MOST_FRAMES = 2, 8  # of sound that wait to be played

# By SDL's standard layout, in which A is the lowest of the four buttons and X the one to its left.
_PAD_BUTTONS = {
    pygame.CONTROLLER_BUTTON_DPAD_LEFT: "pad left",
    pygame.CONTROLLER_BUTTON_DPAD_RIGHT: "pad right",
    pygame.CONTROLLER_BUTTON_DPAD_UP: "pad up",
    pygame.CONTROLLER_BUTTON_DPAD_DOWN: "pad down",
    pygame.CONTROLLER_BUTTON_A: "pad a",
    pygame.CONTROLLER_BUTTON_B: "pad b",
    pygame.CONTROLLER_BUTTON_X: "pad x",
    pygame.CONTROLLER_BUTTON_Y: "tab",
    pygame.CONTROLLER_BUTTON_BACK: "r",
}
_STICK = {
    pygame.CONTROLLER_AXIS_LEFTX: ("stick left", "stick right"),
    pygame.CONTROLLER_AXIS_LEFTY: ("stick up", "stick down"),
}
_HALF_TILT = 2**14


class Speaker:
    """Plays each frame's sound after the last one's. Without a sound device, it stays silent."""

    def __init__(self) -> None:
        self._waiting = collections.deque[Samples](maxlen=_MOST_FRAMES)  # so that sound never lags far behind
        self._channel = None
        with contextlib.suppress(pygame.error):
            pygame.mixer.init(SAMPLE_RATE, size=-16, channels=1, buffer=512, allowedchanges=0)
            self._channel = pygame.mixer.Channel(0)

    def play(self, samples: Samples) -> None:
        self._waiting.append(samples)
        if self._channel and len(self._waiting) >= _LEAST_FRAMES and not self._channel.get_queue():
            # After a pause, a frame of silence comes first, so that the next sound is there before this one ends.
            lead = [] if self._channel.get_busy() else [np.zeros_like(samples)]
            self._channel.queue(pygame.mixer.Sound(buffer=np.concatenate([*lead, *self._waiting]).tobytes()))
            self._waiting.clear()

    def close(self) -> None:
        pygame.mixer.quit()


class Keys:
    """The keyboard's keys, and those of any gamepad, which may be plugged in at any time."""

    def __init__(self) -> None:
        controller.init()
        self._pads: list[controller.Controller] = []  # a pad sends events only while it is held open

    def moved_by(self, event: pygame.event.Event) -> Iterator[tuple[str, bool]]:
        """The name of each key that the event is about, and whether it is down."""
        if event.type in (pygame.KEYDOWN, pygame.KEYUP):
            yield pygame.key.name(event.key), event.type == pygame.KEYDOWN
        elif event.type in (pygame.CONTROLLERBUTTONDOWN, pygame.CONTROLLERBUTTONUP) and event.button in _PAD_BUTTONS:
            yield _PAD_BUTTONS[event.button], event.type == pygame.CONTROLLERBUTTONDOWN
        elif event.type == pygame.CONTROLLERAXISMOTION and event.axis in _STICK:
            yield from zip(_STICK[event.axis], (event.value < -_HALF_TILT, event.value > _HALF_TILT), strict=True)
        elif event.type == pygame.CONTROLLERDEVICEADDED:
            with contextlib.suppress(pygame.error):  # it may be gone again
                self._pads.append(controller.Controller(event.device_index))

    def close(self) -> None:
        self._pads.clear()
        controller.quit()
