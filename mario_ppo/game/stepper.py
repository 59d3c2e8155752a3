"""One step of the game: hold the buttons for some frames, then show the policy the result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mario_ppo.base.batch import Array, Arrays
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.memory import Facts, Numbers
from mario_ppo.game.observations import Camera, push_onto_stack, restart_stack
from mario_ppo.game.settings import ObservationSettings

_MOTION_FRAMES = 3  # odd, so that a blinking Mario is in one of the two pictures

FrameListener = Callable[[Indices, Bytes], None]
"""Called after each frame, with the consoles that played it and their buttons."""


class Stepped(NamedTuple):
    facts: Facts
    """Frames x consoles: before the step, and after each of its frames. They stop changing when an episode ends."""

    outcomes: Numbers


class Stepper:
    """Keeps `observations`, which has a row for each console, up to date with the play."""

    def __init__(
        self, consoles: Consoles, settings: ObservationSettings, observations: Arrays, frozen_picture: bool = False
    ) -> None:
        self.facts = consoles.facts(np.arange(len(observations["frames"])))
        """Each console's facts at the end of its last step."""

        self.on_frame: FrameListener | None = None
        self._consoles, self._observations = consoles, observations
        self._camera = Camera(consoles.emulator, settings)
        self._max_pool, self._frozen_picture = settings.max_pool, frozen_picture

    def begin(self, console: int) -> Facts:
        """Take the console's present state as the start of an episode."""
        only = np.array([console])
        facts = self._consoles.facts(only)
        self.facts.watched[console] = facts.watched[0]
        self._camera.remember(only)
        restart_stack(self._observations, console, self._camera.look(only)[0])
        if "stage" in self._observations:
            self._observations["stage"][console] = facts.stage_index
        return facts

    def step(self, consoles: Indices, buttons: Bytes, actions: Array) -> Stepped:
        """`buttons` is frames x consoles, and `actions` is what the policy chose. An ending stops a console's step.

        A frame's buttons are read only when it is played, so `on_frame` may still change those of later frames.
        """
        watched = self.facts.watched.take(consoles, axis=0)[None].repeat(len(buttons) + 1, axis=0)
        outcomes = np.zeros(len(consoles), np.int64)
        playing: slice | Indices = slice(None)  # a slice is much quicker than indices, and endings are rare
        second_last = None
        for frame, pressed in enumerate(buttons, start=1):
            if frame == max(len(buttons) - _MOTION_FRAMES, 0) + 1:
                self._camera.remember(consoles)
            endings, facts = self._consoles.advance(consoles[playing], pressed[playing])
            watched[frame:, playing] = facts.watched
            if self.on_frame and len(endings):
                self.on_frame(consoles[playing], pressed[playing])
            if np.count_nonzero(endings):
                outcomes[playing] = endings
                playing = (outcomes == 0).nonzero()[0]
            if self._max_pool and frame == len(buttons) - 1:
                second_last = self._camera.look(consoles)
        self.facts.watched[consoles] = watched[-1]

        pictures = self._camera.look(consoles)
        if second_last is not None:
            pictures = np.maximum(pictures, second_last)
        if self._frozen_picture:
            pictures = self._observations["frames"][consoles, : pictures.shape[1]]
        push_onto_stack(self._observations, consoles, pictures, actions)
        return Stepped(Facts(watched), outcomes)
