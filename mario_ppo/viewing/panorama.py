"""A whole level in one picture. The game itself draws it: it is made to scroll by, while its enemies stand still."""

from typing import NamedTuple

import numpy as np

from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH, Bytes
from mario_ppo.game import memory
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.lengths import lengths_of
from mario_ppo.game.stages import Stage

_ONLY = np.array([0])
_STATUS_BAR = 32  # lines
_STRIDE, _EDGE = 64, 16  # pixels: from one picture to the next, and at a picture's edge, where sprites are cut
_BEYOND_LAST_OBJECT = 112  # pixels, which hold a castle
_TOP_SPEED = 0x30  # sixteenths of a pixel in a frame; the game builds its scenery no faster
_SCROLLING_PLACE = 112  # the screen follows Mario once he is this far across it
_SETTLING_FRAMES, _LOADING_FRAMES = 3, 200

Destination = tuple[int, ...]
"""Where a pipe or a vine leads: the bytes at `memory.DESTINATION`."""


class Area(NamedTuple):
    number: int
    """As `Facts.area` gives it."""

    left: int
    """The x of the picture's first column. A bonus room is one screen of a longer area."""

    picture: Bytes
    """240 x its width x RGB. A line is at the height that it has on the screen."""

    def holds(self, number: int, x: int) -> bool:
        return number == self.number and self.left <= x < self.left + self.picture.shape[1]


def panorama(stage: Stage, backend: Backend = "auto") -> list[Area]:
    """The area in which the level begins, and then each that its pipes and vines lead to."""
    tour = _Tour(stage, backend)
    areas = [tour.photograph(stops_at_lock=False)]
    for destination in list(tour.destinations):
        tour.enter(destination)
        if not any(area.holds(tour.area, tour.left) for area in areas):
            areas.append(tour.photograph(stops_at_lock=True))
    return areas


class _Tour:
    """Flies Mario above the screen, where nothing can touch him."""

    def __init__(self, stage: Stage, backend: Backend) -> None:
        self._stage, self._consoles = stage, Consoles(backend, 1)
        self._consoles.start(0, stage)
        self._ram = self._consoles.emulator.ram[0]
        self.destinations: dict[Destination, None] = {}
        """The game sets each as the screen comes near its pipe."""

    @property
    def area(self) -> int:
        return int(self._consoles.facts(_ONLY).area[0])

    @property
    def left(self) -> int:
        return int(self._ram[memory.SCREEN_PAGE]) * 256 + int(self._ram[memory.SCREEN_PIXEL])

    def enter(self, destination: Destination) -> None:
        """As if Mario were at the end of going down a pipe."""
        self._consoles.start(0, self._stage)
        self._ram[list(memory.DESTINATION)] = destination
        self._ram[[memory.PLAYER_STATE, memory.AREA_CHANGE_TIMER]] = memory.GOING_DOWN_PIPE, 1
        for frame in range(_LOADING_FRAMES):
            self._consoles.run_frame(_ONLY, np.zeros(1, np.uint8))
            if frame > _SETTLING_FRAMES and self._ram[memory.GAME_TASK] == memory.RUNNING_TASK:
                break

    def photograph(self, stops_at_lock: bool) -> Area:
        """From here to the last object. The game locks the screen at the end of a room, and before a warp zone."""
        first = self.left
        last = lengths_of(self._stage.image, self.area).to_last_object + _BEYOND_LAST_OBJECT - SCREEN_WIDTH
        pictures = {first: self._look()}
        while self.left < last and self._scroll_to(min(self.left + _STRIDE, last), stops_at_lock):
            screen = self._look()
            pictures[self.left] = screen
        whole = np.zeros((SCREEN_HEIGHT, max(pictures) - first + SCREEN_WIDTH, 3), np.uint8)
        for left, screen in pictures.items():
            edge = _EDGE if left > first else 0
            whole[:, left - first + edge : left - first + SCREEN_WIDTH] = screen[:, edge:]
        return Area(self.area, first, whole)

    def _scroll_to(self, left: int, stops_at_lock: bool) -> bool:
        """Gives whether the screen has moved."""
        before = self.left
        for _ in range(_STRIDE):
            if self.left >= left or (stops_at_lock and self._ram[memory.SCROLL_LOCK]):
                break
            self._ram[memory.SCROLL_LOCK] = 0
            self._fly(_TOP_SPEED)
        return self.left > before

    def _look(self) -> Bytes:
        self._ram[memory.FRAME_COUNTER] = 0xFF  # on the frame that it wraps, Bowser turns both his halves one way
        for frame in range(_SETTLING_FRAMES):
            self._fly(0, freezes=frame > 0)
        screen = self._consoles.emulator.screen(0).copy()
        screen[:_STATUS_BAR] = screen[0, 0]
        return screen

    def _fly(self, speed: int, freezes: bool = True) -> None:
        ram = self._ram
        ram[memory.X_PAGE], ram[memory.X_PIXEL] = divmod(self.left + _SCROLLING_PLACE, 256)
        ram[memory.Y_PAGE], ram[memory.Y_PIXEL], ram[memory.Y_SPEED], ram[memory.X_SPEED] = 0, 128, 0, speed
        ram[memory.PLAYER_STATE], ram[memory.FLOAT_STATE] = memory.PLAYING, memory.FALLING
        ram[memory.FREEZE_TIMER], ram[memory.MAZE_CHECK_DUE], ram[memory.GLITTER] = 0xFF * freezes, 0, 0
        self._consoles.run_frame(_ONLY, np.zeros(1, np.uint8))
        self.destinations[tuple(ram[list(memory.DESTINATION)].tolist())] = None
