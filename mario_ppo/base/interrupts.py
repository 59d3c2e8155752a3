"""Ctrl-C and SIGTERM as an exception, which can be held back while something must not be split."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.exit_code = 128 + number


class Interrupts:
    def __init__(self) -> None:
        self.received: int | None = None
        self._holding = False
        self.deferred = False
        """If true, a signal raises nothing. Ranks must agree on where they stop, so they poll `received`."""

    @contextlib.contextmanager
    def caught(self) -> Iterator["Interrupts"]:
        on_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
        before = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield self
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        self.release()

    def hold_from_now(self) -> None:
        self._holding = True

    def release(self) -> None:
        self._holding = False
        if self.received and not self.deferred:  # also one that Python swallowed in a finaliser
            raise Interrupted(self.received)

    def _handle(self, number: int, _: object) -> None:
        if self.received is None:
            self.received = number
            if not self._holding:
                self.release()
        elif number == signal.SIGINT:
            os._exit(128 + number)  # files are replaced whole, and children follow their parent
