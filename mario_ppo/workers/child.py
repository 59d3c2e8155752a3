"""An object in a process of its own, whose methods are called over a pipe."""

import atexit
import collections
import contextlib
import ctypes
import logging
import multiprocessing
import os
import pickle
import select
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any, Protocol

from mario_ppo.base.heartbeat import count_beats_in, heartbeat
from mario_ppo.base.machine import set_process_title
from mario_ppo.errors import RunError, UserCodeError

SPAWN = multiprocessing.get_context("spawn")
HANG_SECONDS = 60.0

_POLL_SECONDS = 0.5
_LONGEST_COUNTED_GAP = 10.0  # a longer one between two looks at a child may be a laptop's sleep
_START_SECONDS = 120.0  # imports can be slow on a network drive
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class ChildFailed(Exception):
    """The child died, hung or raised. The message says which."""


class Helper(Protocol):
    """`send` a call, then `receive` its answer. Calls are answered in the order that they were sent."""

    def send(self, method: str, *arguments: Any) -> None: ...

    def ready(self, wait: float = 0.0) -> bool:
        """Whether `receive` would return, or raise, at once."""

    def receive(self) -> Any: ...

    def close(self) -> None: ...


class InProcess:
    """Stands in for a Child under `--workers 0`, where a debugger can reach everything."""

    def __init__(self, build: Callable[[], object]) -> None:
        self._served = build()
        self._answers: collections.deque[Any] = collections.deque()

    def send(self, method: str, *arguments: Any) -> None:
        self._answers.append(getattr(self._served, method)(*arguments))

    def ready(self, wait: float = 0.0) -> bool:
        return True

    def receive(self) -> Any:
        return self._answers.popleft()

    def close(self) -> None:
        getattr(self._served, "close", lambda: None)()


class Child:
    def __init__(self, role: str, build: Callable[[], object], hang_seconds: float = HANG_SECONDS) -> None:
        self._hang_seconds = hang_seconds
        self._beats = SPAWN.RawValue(ctypes.c_uint64)
        self._beats_seen, self._silence, self._last_look = 0, 0.0, time.monotonic()
        self._pipe, far_end = SPAWN.Pipe()
        self.process = SPAWN.Process(target=_serve, args=(build, far_end, self._beats), name=role, daemon=True)
        with _stop_signals_blocked():
            self.process.start()
        far_end.close()
        atexit.register(self.process.kill)  # multiprocessing would send SIGTERM, which is ignored, and wait for ever
        self._poll = _poller(self._pipe)

    def send(self, method: str, *arguments: Any) -> None:
        self._silence, self._last_look = 0.0, time.monotonic()
        with contextlib.suppress(OSError):  # if the child is dead, `receive` says why
            self._pipe.send_bytes(pickle.dumps((method, arguments), pickle.HIGHEST_PROTOCOL))

    def ready(self, wait: float = 0.0) -> bool:
        try:
            return self._poll(wait) or self._has_hung(wait)
        except OSError:
            return True

    def receive(self) -> Any:
        while not self.ready(_POLL_SECONDS):
            pass
        try:
            if self._silence > self._patience and not self._pipe.poll():
                raise ChildFailed(f"no answer for {self._patience:g} seconds")
            succeeded, answer = self._pipe.recv()
        except (EOFError, OSError):
            raise ChildFailed(_describe_exit(self._exit_code())) from None
        if not succeeded:
            raise answer
        return answer

    def close(self) -> None:
        self.process.kill()  # a child owns nothing that needs saving
        atexit.unregister(self.process.kill)
        self.process.join()
        self._pipe.close()

    @property
    def _patience(self) -> float:
        return self._hang_seconds if self._beats_seen else max(self._hang_seconds, _START_SECONDS)

    def _exit_code(self) -> int | None:
        # Not join, which returns too soon if another thread, starting a process of its own, is reaping this one.
        deadline = time.monotonic() + 5
        while self.process.exitcode is None and time.monotonic() < deadline:
            time.sleep(0.01)
        return self.process.exitcode

    def _has_hung(self, waited: float) -> bool:
        now, beats = time.monotonic(), self._beats.value
        gap = min(now - self._last_look, waited or _LONGEST_COUNTED_GAP)
        self._silence = self._silence + gap if beats == self._beats_seen else 0.0
        self._beats_seen, self._last_look = beats, now
        return self._silence > self._patience


def start_helper(role: str, build: Callable[[], object], in_process: bool, hang_seconds: float) -> Helper:
    return InProcess(build) if in_process else Child(role, build, hang_seconds)


class Failures:
    """Lets a role's process be replaced, until its failures come too close together to be chance."""

    LIMIT = 3
    WINDOW_SECONDS = 600.0

    def __init__(self, role: str) -> None:
        self._role = role
        self._times: list[float] = []

    def note(self, failure: ChildFailed) -> None:
        now = time.monotonic()
        self._times = [then for then in self._times if now - then < self.WINDOW_SECONDS] + [now]
        if len(self._times) > self.LIMIT:
            raise RunError(
                f"{self._role} failed {len(self._times)} times, lastly with: {failure}. "
                "Mend that cause. If the game allows --workers 0, that shows it in full"
            ) from None
        logging.getLogger(__name__).warning("%s failed (%s); replacing it", self._role, failure)


def _poller(pipe: Connection) -> Callable[[float], bool]:
    """The pipe's own `poll` builds a selector at each call, which shows in a step's time."""
    if not hasattr(select, "poll"):
        return pipe.poll
    watcher = select.poll()
    watcher.register(pipe, select.POLLIN)
    return lambda seconds: bool(watcher.poll(seconds * 1000))


def _describe_exit(code: int | None) -> str:
    if code is None or code >= 0:
        return f"exit code {code}"
    name = signal.Signals(-code).name
    return f"killed by {name}" + (", perhaps for lack of memory" if name == "SIGKILL" else "")


@contextlib.contextmanager
def _stop_signals_blocked() -> Iterator[None]:
    """A child inherits the mask, so a Ctrl-C cannot catch it while it starts."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # starting it would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(0)


def _wake_without_preempting() -> None:
    """Stops the first child that gets a call from taking its parent's core before the others have got theirs."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _serve(build: Callable[[], object], pipe: Connection, beats: ctypes.c_uint64) -> None:
    count_beats_in(beats)
    set_process_title(multiprocessing.current_process().name)
    _wake_without_preempting()
    for number in _STOP_SIGNALS:  # terminals and schedulers signal the whole group; the parent decides
        signal.signal(number, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)  # libraries' notices; a child's failures reach the user through its parent
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        served = build()
        while True:
            heartbeat()
            method, arguments = pipe.recv()
            pipe.send_bytes(pickle.dumps((True, getattr(served, method)(*arguments)), pickle.HIGHEST_PROTOCOL))
    except Exception as error:
        # A new process would meet the same error in a user's code, so that one is passed on as it is.
        failure = error if isinstance(error, UserCodeError) else ChildFailed(f"{type(error).__name__}: {error}")
        with contextlib.suppress(OSError):
            pipe.send((False, failure))
