"""One step of the game: hold the buttons for some frames, then show the policy the result."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mario_ppo.base.batch import Array, Arrays
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.memory import Facts, Numbers
from mario_ppo.game.observations import Camera, Stack, Views

_MOTION_FRAMES = 3  # odd, so that a blinking Mario is in one of the two pictures

FrameListener = Callable[[Indices, Bytes], None]
"""Called after each frame, with the consoles that played it and their buttons."""


class Stepped(NamedTuple):
    facts: Facts
    """Frames x consoles: before the step, and after each of its frames. They stop changing when an episode ends."""

    outcomes: Numbers


class Stepper:
    """Keeps `observations`, which has a row for each console, up to date with the play."""

    def __init__(self, consoles: Consoles, views: Views, observations: Arrays, frozen_picture: bool = False) -> None:
        self.facts = consoles.facts(np.arange(len(observations["frames"])))
        """Each console's facts at the end of its last step."""

        self.advance = consoles.advance
        self.on_frame: FrameListener | None = None
        self._consoles, self._observations = consoles, observations
        self._stacks = []
        for prefix, view in views.items():
            frames, past_actions = observations[prefix + "frames"], observations.get(prefix + "past_actions")
            self._stacks.append(Stack(Camera(consoles.emulator, view), frames, past_actions, frozen_picture))

    def begin(self, console: int) -> Facts:
        """Take the console's present state as the start of an episode."""
        facts = self._consoles.facts(np.array([console]))
        self.facts.watched[console] = facts.watched[0]
        for stack in self._stacks:
            stack.restart(console)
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
        for frame, pressed in enumerate(buttons, start=1):
            if frame == max(len(buttons) - _MOTION_FRAMES, 0) + 1:
                for stack in self._stacks:
                    stack.camera.remember(consoles)
            endings, facts = self.advance(consoles[playing], pressed[playing])
            watched[frame:, playing] = facts.watched
            if self.on_frame and len(endings):
                self.on_frame(consoles[playing], pressed[playing])
            if np.count_nonzero(endings):
                outcomes[playing] = endings
                playing = (outcomes == 0).nonzero()[0]
            if frame == len(buttons) - 1:
                for stack in self._stacks:
                    stack.before_last_frame(consoles)
        self.facts.watched[consoles] = watched[-1]
        for stack in self._stacks:
            stack.push(consoles, actions)
        return Stepped(Facts(watched), outcomes)
