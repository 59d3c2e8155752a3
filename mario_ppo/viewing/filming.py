"""From a console to an outlet: each frame's picture and sound, and the ending that follows the play."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from mario_ppo.emulator.interface import Bytes
from mario_ppo.game import memory
from mario_ppo.game.consoles import Consoles
from mario_ppo.sound.chip import Chip
from mario_ppo.viewing.outlets import Outlet

_ONLY = np.array([0])
_LONGEST_ENDING = 1100  # frames. Only the last castle's needs them all, as the princess waits for ever


class Play(Protocol):
    """Iterating plays one frame at a time on the first of its consoles."""

    consoles: Consoles

    def __iter__(self) -> Iterator[object]: ...


class Shot(NamedTuple):
    number: int
    """How many frames were shown before."""

    picture: Bytes
    ram: Bytes
    """That of the frame before, since the picture is always one frame behind the game."""


Decoration = Callable[[Shot], Bytes]
"""Gives the picture to show."""


def plain(shot: Shot) -> Bytes:
    return shot.picture


class Filming:
    """Follows the first console. Make it before the stage is entered, so that it hears the music begin."""

    def __init__(self, consoles: Consoles, rate: int, outlet: Outlet, decoration: Decoration = plain) -> None:
        self._consoles, self._outlet, self._decoration = consoles, outlet, decoration
        self._writes, self._chip = consoles.emulator.listen(0), Chip(rate)
        self._count, self._ram = 0, consoles.emulator.ram[0].copy()

    def show_frame(self) -> None:
        """Show the frame that was played last. Any that were played unseen before it are not heard either."""
        sounds = [self._chip.run_frame(writes) for writes in self._writes]
        self._writes.clear()
        screen, ram = self._consoles.emulator.screen(0), self._consoles.emulator.ram[0].copy()
        picture = self._decoration(Shot(self._count, screen, self._ram if self._count else ram))
        self._count, self._ram = self._count + 1, ram
        self._outlet(picture, sounds[-1] if sounds else None)

    def show_start(self) -> None:
        """Show the stage's first picture, silently, without counting it as a frame."""
        self._outlet(self._decoration(Shot(0, self._consoles.emulator.screen(0), self._consoles.emulator.ram[0])))

    def show_ending(self) -> None:
        for _ in ending(self._consoles):
            self.show_frame()


def ending(consoles: Consoles) -> Iterator[None]:
    """Plays on through the flag, the axe, the death or the game's end, if there is one, until the next screen."""
    ram, facts = consoles.emulator.ram[0], consoles.facts(_ONLY)
    mode = ram[memory.GAME_MODE]
    is_lost = mode == memory.GAME_OVER_MODE
    for _ in range(_LONGEST_ENDING if is_lost or facts.cleared[0] or facts.dead[0] else 0):
        consoles.run_frame(_ONLY, np.zeros(1, np.uint8))
        is_loading = mode < memory.VICTORY_MODE and ram[memory.GAME_TASK] != memory.RUNNING_TASK
        if is_loading or ram[memory.GAME_MODE] != mode:
            return
        yield


def film(play: Play, rate: int, outlet: Outlet, decoration: Decoration = plain) -> None:
    filming = Filming(play.consoles, rate, outlet, decoration)
    for _ in play:
        filming.show_frame()
    filming.show_ending()
