"""A vector environment's consoles: one batch in this process, or one in each worker process."""

import functools
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from mario_ppo.base.batch import Array, Arrays, Step
from mario_ppo.emulator.interface import PALETTE, Bytes
from mario_ppo.errors import RunError
from mario_ppo.game.environment import MarioTask, Moment
from mario_ppo.game.memory import Facts, Flags
from mario_ppo.game.stages import Stages
from mario_ppo.game.starts import Stream
from mario_ppo.workers.child import Child, ChildFailed
from mario_ppo.workers.shared import SharedArray

_COLOUR_MAP = np.resize(PALETTE, (256, 1, 3))


class Batch:
    """Some of the consoles. Each argument of its methods has an entry for each of them."""

    def __init__(self, task: MarioTask, slots: range, view: Arrays) -> None:
        self.game, self._slots = task.make(slots, 0, view), slots
        self.game.restarts_itself = False

    @classmethod
    def in_worker(cls, task: MarioTask, slots: range, shared: dict[str, SharedArray]) -> "Batch":
        return cls(task, slots, {name: array.view()[slots.start : slots.stop] for name, array in shared.items()})

    def answer(self, method: str, *arguments: Any) -> tuple[Any, Array, Array]:
        """With what `info` needs, which spares a second call."""
        result = getattr(self, method)(*arguments)
        return result, self.game.state.facts, self.game.consoles.facts(np.arange(len(self._slots))).x

    def begin(self, mask: Flags, seeds: Sequence[int], levels: Sequence[Stages | None]) -> None:
        for index in np.flatnonzero(mask).tolist():
            stream = Stream(seeds[index], self._slots[index])
            self.game.begin(index, stream, self.game.fresh_start(stream, 0, levels[index]))

    def restart(self, mask: Flags) -> None:
        for index in np.flatnonzero(mask).tolist():
            self.game.restart(index)

    def step(self, actions: Array, active: Flags) -> Step:
        return self.game.step(actions, active)

    def save(self) -> list[Moment]:
        return list(map(self.game.save, range(len(self._slots))))

    def restore(self, moments: Sequence[Moment]) -> None:
        for index, moment in enumerate(moments):
            self.game.restore(index, moment)

    def screens(self) -> list[Bytes]:
        import cv2  # only here, as it is slow to import. It colours a picture three times as fast as NumPy

        pictures = self.game.consoles.emulator.colours(np.arange(len(self._slots)))
        return [np.asarray(cv2.applyColorMap(picture, _COLOUR_MAP)) for picture in pictures]


class Batches:
    """A console plays the same in any batch."""

    def __init__(self, task: MarioTask, count: int, workers: int) -> None:
        self._workers: dict[range, Child] = {}
        self.close = weakref.finalize(self, _close, self._workers)
        self.own: Batch | None = None
        if not workers:
            self.observations = task.spec.allocate(count)
            self.own = Batch(task, range(count), self.observations)
            return
        shared = {name: SharedArray((count, *shape), dtype) for name, (shape, dtype) in task.spec.observations.items()}
        self.observations = {name: array.view() for name, array in shared.items()}
        for number, share in enumerate(np.array_split(range(count), min(workers, count)), start=1):
            slots = range(share[0], share[-1] + 1)
            self._workers[slots] = Child(f"worker {number}", functools.partial(Batch.in_worker, task, slots, shared))

    def call(self, method: str, *arguments: Any) -> list[Any]:
        """Gives each batch's answer, and brings `facts` and `x` up to date."""
        answers = [self.own.answer(method, *arguments)] if self.own else self._ask_workers(method, arguments)
        results, watched, xs = zip(*answers, strict=True)
        self.facts, self.x = Facts(np.concatenate(watched)), np.concatenate(xs)
        return list(results)

    def _ask_workers(self, method: str, arguments: Sequence[Any]) -> list[Any]:
        if not self.close.alive:
            raise RunError("this environment's workers have ended: make a new environment")
        try:
            for slots, worker in self._workers.items():
                worker.send("answer", method, *(each[slots.start : slots.stop] for each in arguments))
            return [worker.receive() for worker in self._workers.values()]
        except BaseException as error:  # also Ctrl-C: an answer left unread would be taken for the next one
            self.close()
            if isinstance(error, ChildFailed):
                remedy = 'put your script under `if __name__ == "__main__":`, or give workers=0 to see the cause'
                raise RunError(f"a worker of the environment failed ({error}): {remedy}") from None
            raise


def _close(workers: dict[range, Child]) -> None:
    for worker in workers.values():
        worker.close()
