"""A helper that works on one request while the learner goes on, and is replaced if it fails."""

import functools
import time
from collections.abc import Callable
from typing import Any

from mario_ppo.workers.child import ChildFailed, Failures, start_helper


class Background:
    def __init__(self, role: str, build: Callable[[], object], in_process: bool, hang_seconds: float) -> None:
        self._start = functools.partial(start_helper, role, build, in_process, hang_seconds)
        self._helper = self._start()
        self._failures = Failures(role)
        self._request: tuple[Any, ...] = ()

    @property
    def busy(self) -> bool:
        return bool(self._request)

    def submit(self, method: str, *arguments: Any) -> None:
        self._request = (method, *arguments)
        self._helper.send(*self._request)

    def answer(self, wait: float = 0.0) -> Any:
        """The answer if it comes within `wait` seconds, else None."""
        deadline = time.monotonic() + wait
        while self.busy:
            if self._helper.ready(min(wait, 0.5)):
                try:
                    answer, self._request = self._helper.receive(), ()
                    return answer
                except ChildFailed as failure:
                    self._helper.close()
                    self._failures.note(failure)
                    self._helper = self._start()
                    self._helper.send(*self._request)
            if time.monotonic() >= deadline:
                break
        return None

    def close(self) -> None:
        self._helper.close()
