"""Keeps the run's PDFs fresh. The learner draws them itself, since a process for this would cost 30 MB more."""

import contextlib
import gc
import logging
import time
from pathlib import Path

from mario_ppo.base.files import write_atomically

_PAUSE_SECONDS = 30.0
_LARGEST_SHARE = 0.01  # of the run's time: a long run's tables take longer to read, so it is drawn less often


class Plotter:
    def __init__(self, folder: Path, title: str) -> None:
        self._folder, self._title = folder, title
        self._due = time.monotonic() + _PAUSE_SECONDS

    def refresh(self) -> None:
        if time.monotonic() >= self._due:
            self.draw()

    def draw(self) -> None:
        """No failure here may end the run."""
        started = time.monotonic()
        try:
            self._write()
        except Exception as error:  # matplotlib raises many kinds, some for the user's own matplotlibrc
            logging.getLogger(__name__).warning("the run's PDFs could not be drawn: %s", error)
        gc.collect()  # figures are cycles, and would pile up between collections
        now = time.monotonic()
        self._due = now + max(_PAUSE_SECONDS, (now - started) / _LARGEST_SHARE)

    def _write(self) -> None:
        from mario_ppo.runs.plots import run_plots  # only here, as matplotlib is slow to import

        for name, content in run_plots(self._folder, self._title).items():
            with contextlib.suppress(PermissionError):  # a PDF reader on Windows holds its file
                write_atomically(self._folder / name, content)
