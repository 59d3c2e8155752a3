"""One step of the game: hold the buttons for some frames, then show the policy the result."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mario_ppo.base.batch import Array, Arrays
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.memory import Facts, Flags, Numbers
from mario_ppo.game.observations import Camera, Stack
from mario_ppo.game.settings import ObservationSettings

_MOTION_FRAMES = 3  # odd, so that a blinking Mario is in one of the two pictures


class Stepped(NamedTuple):
    facts: Facts
    """Frames x consoles: before the step, and after each of its frames. They stop changing when an episode ends."""

    outcomes: Numbers
    frames: Numbers
    in_cutscene: Flags


class Stepper:
    """Keeps `views` up to date with the play. Their arrays have a row for each console."""

    def __init__(
        self, consoles: Consoles, settings: Sequence[ObservationSettings], views: Sequence[Arrays], frozen: bool = False
    ) -> None:
        pairs = zip(settings, views, strict=True)
        self._consoles = consoles
        self._stacks = [Stack(Camera(consoles.emulator, each), view, frozen) for each, view in pairs]

    def begin(self, console: int) -> None:
        """Take the console's present picture as the first of an episode."""
        for stack in self._stacks:
            stack.restart(console)

    def step(self, consoles: Indices, buttons: Bytes, actions: Array, before: Numbers) -> Stepped:
        """`buttons` is frames x consoles, and `actions` is what the policy chose. An ending stops a console's step.

        A frame's buttons are read only when it is played, so a listener may still change those of later frames.
        """
        watched = before[None].repeat(len(buttons) + 1, axis=0)
        outcomes, frames = np.zeros(len(consoles), np.int64), np.full(len(consoles), len(buttons))
        playing: slice | Indices = slice(None)  # a slice is much quicker than indices, and endings are rare
        look_after_frame(self._stacks, consoles, 0, len(buttons), actions)
        for frame, pressed in enumerate(buttons, start=1):
            endings, facts = self._consoles.advance(consoles[playing], pressed[playing])
            watched[frame:, playing] = facts.watched
            if np.count_nonzero(endings):
                outcomes[playing], frames[playing] = endings, np.where(endings, frame, len(buttons))
                playing = (outcomes == 0).nonzero()[0]
            look_after_frame(self._stacks, consoles, frame, len(buttons), actions)

        # In a cutscene the game moves Mario about, so his facts stand still until he has control again.
        waiting = Facts(watched[1:]).in_cutscene & (self._consoles.plays_cutscenes[consoles] & (outcomes == 0))
        for frame in np.flatnonzero(waiting.any(axis=1)).tolist():
            watched[frame + 1, waiting[frame]] = watched[frame, waiting[frame]]
        return Stepped(Facts(watched), outcomes, frames, waiting[-1])


def look_after_frame(stacks: Sequence[Stack], consoles: Indices, frame: int, frames: int, actions: Array) -> None:
    """What the views need once `frame` of a step's `frames` have been played."""
    for stack in stacks:
        if frame == max(frames - _MOTION_FRAMES, 0):
            stack.camera.remember(consoles)
        if 0 < frame == frames - 1:
            stack.before_last_frame(consoles)
        if frame == frames:
            stack.push(consoles, actions)
