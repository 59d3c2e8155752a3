"""A vector environment's consoles, in batches that threads step at once. The emulator lets other threads run."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mario_ppo.base.batch import Array, Episode
from mario_ppo.emulator.interface import PALETTE, Bytes
from mario_ppo.game.environment import MarioEnv, MarioTask
from mario_ppo.game.memory import Facts, Flags

_COLOUR_MAP = np.resize(PALETTE, (256, 1, 3))


class Batches:
    """A console plays the same in any batch."""

    def __init__(self, task: MarioTask, count: int, threads: int) -> None:
        self.observations = task.spec.allocate(count)
        self._rows = [slice(each[0], each[-1] + 1) for each in np.array_split(range(count), min(threads, count))]
        self._games: list[MarioEnv] = []
        for rows in self._rows:
            view = {name: array[rows] for name, array in self.observations.items()}
            self._games.append(game := task.make(range(count)[rows], 0, view))
            game.restarts_itself = False
        self._places = [(game, index) for game in self._games for index in range(len(game.state.steps))]

    def __getitem__(self, console: int) -> tuple[MarioEnv, int]:
        """Its batch, and its place there."""
        return self._places[console]

    def __iter__(self) -> Iterator[tuple[MarioEnv, int]]:
        return iter(self._places)

    def step(self, actions: Array, active: Flags) -> tuple[Array, list[Episode]]:
        (own, *others), parts = self._games, [(actions[rows], active[rows]) for rows in self._rows]
        pending = [self._threads.submit(game.step, *part) for game, part in zip(others, parts[1:], strict=True)]
        steps = [own.step(*parts[0]), *(each.result() for each in pending)]
        return np.concatenate([step.rewards for step in steps]), [each for step in steps for each in step.episodes]

    @property
    def facts(self) -> Facts:
        """From before a cutscene is skipped, as in gym-super-mario-bros."""
        return Facts(np.concatenate([game.state.facts for game in self._games]))

    @property
    def x(self) -> Array:
        return np.concatenate([game.consoles.facts(np.arange(len(game.state.steps))).x for game in self._games])

    def screen(self, console: int) -> Bytes:
        import cv2  # only here, as it is slow to import. It colours a picture three times as fast as NumPy

        game, index = self[console]
        return np.asarray(cv2.applyColorMap(game.consoles.emulator.colours(np.array([index]))[0], _COLOUR_MAP))

    @functools.cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(len(self._games) - 1, "consoles")
