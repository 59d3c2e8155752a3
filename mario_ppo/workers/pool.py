"""A batch environment spread over worker processes. A worker that fails is replaced with nothing lost."""

import functools
import threading
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mario_ppo.base.batch import Array, Step, Task
from mario_ppo.base.machine import cores_for, keep_to_core
from mario_ppo.errors import RunError
from mario_ppo.workers.child import HANG_SECONDS, ChildFailed, Failures, Helper, start_helper
from mario_ppo.workers.shared import SharedArray

Call = tuple[Any, ...]  # a method's name, then its arguments
_View = dict[str, SharedArray]


def _rows(slots: range) -> slice:
    return slice(slots.start, slots.stop, slots.step)


class _Served:
    """The worker's side."""

    def __init__(self, task: Task, slots: range, seed: int, shared: Sequence[_View], core: int | None) -> None:
        if core is not None:
            keep_to_core(core)
        views = ({name: array.view()[_rows(slots)] for name, array in view.items()} for view in shared)
        self._env = task.make(slots, seed, *views)

    def __getattr__(self, method: str) -> Any:
        return getattr(self._env, method)


class _Worker:
    """The parent's side. It remembers the calls that would bring a new process to the same state."""

    def __init__(self, role: str, slots: range, start: "functools.partial[Helper]") -> None:
        self.rows = _rows(slots)
        self.journal: list[Call] = []
        self.helper = start()
        self._start = start
        self._unanswered = 0
        self._failures = Failures(role)
        self._closed = False
        self._replacing = threading.Lock()

    def send(self, call: Call) -> None:
        self.journal.append(call)
        self._unanswered += 1
        self.helper.send(*call)

    def receive(self) -> Any:
        """The answer to the oldest call that has had none."""
        to_repeat: Sequence[Call] = ()
        while True:
            try:
                for number, call in enumerate(to_repeat):
                    self.helper.send(*call)
                    if number < len(to_repeat) - self._unanswered:
                        self.helper.receive()
                answer = self.helper.receive()
                self._unanswered -= 1
                return answer
            except ChildFailed as failure:
                self._replace(failure)
                to_repeat = self.journal

    def close(self) -> None:
        with self._replacing:
            self._closed = True
            self.helper.close()

    def _replace(self, failure: ChildFailed) -> None:
        with self._replacing:
            if self._closed:
                raise RunError("the workers were closed")
            self.helper.close()
            self._failures.note(failure)
            self.helper = self._start()


class Pool:
    """`count` slots of `task`. With no workers they run in this process."""

    def __init__(self, task: Task, count: int, seed: int, workers: int, hang_seconds: float = HANG_SECONDS) -> None:
        self.task, self.spec, self.count = task, task.spec, count
        shared = [{n: SharedArray((count, *shape), dtype) for n, (shape, dtype) in v.items()} for v in self.spec.views]
        self.views = [{name: array.view() for name, array in view.items()} for view in shared]
        self.observations = self.views[0]
        self.orders: Any = None
        self._workers: list[_Worker] = []
        shares = min(max(workers, 1), count)
        cores = cores_for(shares if workers else 0)
        for number in range(1, shares + 1):
            # Slots are dealt out in turn, so that any stretch of them keeps every worker busy.
            role, slots = f"worker {number}", range(number - 1, count, shares)
            build = functools.partial(_Served, task, slots, seed, shared, cores[number - 1] if cores else None)
            start = functools.partial(start_helper, role, build, workers == 0, hang_seconds)
            self._workers.append(_Worker(role, slots, start))

    def load(self, states: Sequence[Any] | None = None) -> None:
        self._call([("load", states and states[worker.rows]) for worker in self._workers])

    def direct(self, orders: object) -> None:
        if orders != self.orders:
            self.orders = orders
            self.call_each("direct", orders)

    def step(self, actions: Array, active: NDArray[np.bool_] | None = None) -> Step:
        self.begin_step(actions, active)
        return self.end_step()

    def begin_step(self, actions: Array, active: NDArray[np.bool_] | None = None) -> None:
        """Start a step and return at once. Another may be begun meanwhile, for other slots."""
        for worker in self._workers:
            worker.send(("step", actions[worker.rows].copy(), None if active is None else active[worker.rows].copy()))

    def end_step(self) -> Step:
        """Wait for the oldest step that is under way."""
        steps: list[Step] = [worker.receive() for worker in self._workers]
        whole = {name: np.empty(self.count, part.dtype) for name, part in steps[0].arrays().items()}
        for worker, step in zip(self._workers, steps, strict=True):
            for name, part in step.arrays().items():
                whole[name][worker.rows] = part
        episodes = sorted((episode for step in steps for episode in step.episodes), key=lambda episode: episode.slot)
        return Step(episodes=episodes, **whole)

    def call_each(self, *call: Any) -> list[tuple[slice, Any]]:
        """Call a method of every worker's environment. Gives each one's rows, and its answer."""
        answers = self._call([call] * len(self._workers))
        return [(worker.rows, answer) for worker, answer in zip(self._workers, answers, strict=True)]

    def states(self) -> list[Any]:
        """Each slot's state. A replacement worker starts from the latest ones, so call this now and then."""
        states: list[Any] = [None] * self.count
        for worker, (_, own) in zip(self._workers, self.call_each("states"), strict=True):
            worker.journal = [("direct", self.orders), ("load", own)] if self.orders else [("load", own)]
            states[worker.rows] = own
        return states

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, calls: Sequence[Call]) -> list[Any]:
        for worker, call in zip(self._workers, calls, strict=True):
            worker.send(call)
        return [worker.receive() for worker in self._workers]
