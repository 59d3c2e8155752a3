"""Keeps the run's PDFs fresh from another process, so that the learner never waits for matplotlib."""

import contextlib
import gc
import logging
import time
from pathlib import Path

from mario_ppo.base.files import write_atomically
from mario_ppo.errors import RunError
from mario_ppo.workers.background import Background

_PAUSE_SECONDS = 30.0
_LARGEST_SHARE = 0.02  # of one core: a long run's tables take longer to read, so it is drawn less often


class _Artist:
    def __init__(self) -> None:
        from mario_ppo.runs.plots import run_plots  # here, where a slow import is not taken for a hang

        self._run_plots = run_plots

    def draw(self, folder: Path, title: str) -> tuple[dict[str, bytes], float]:
        started = time.process_time()
        files = self._run_plots(folder, title)
        gc.collect()  # figures are cycles, and would pile up between collections
        return files, time.process_time() - started


class Plotter:
    def __init__(self, folder: Path, title: str, in_process: bool, hang_seconds: float) -> None:
        self._folder, self._title = folder, title
        self._artist = Background("plotter", _Artist, in_process, hang_seconds)
        self._due = 0.0
        self._given_up = False

    def refresh(self) -> None:
        self._write_finished(wait=0)
        if time.monotonic() >= self._due:
            self._request()

    def finish(self, wait: float) -> None:
        self._write_finished(wait)
        self._request()
        self._write_finished(wait)

    def close(self) -> None:
        self._artist.close()

    def _request(self) -> None:
        if not self._artist.busy and not self._given_up:
            self._artist.submit("draw", self._folder, self._title)

    def _write_finished(self, wait: float) -> None:
        try:
            answer = None if self._given_up else self._artist.answer(wait)
        except RunError as error:
            logging.getLogger(__name__).warning("training goes on without plots: %s", error)
            answer, self._given_up = None, True
        if answer:
            files, seconds = answer
            self._due = time.monotonic() + max(_PAUSE_SECONDS, seconds / _LARGEST_SHARE)
            for name, content in files.items():
                with contextlib.suppress(PermissionError):  # a PDF reader on Windows holds its file
                    write_atomically(self._folder / name, content)
