"""The CSV that users see: a copy of a table's history, which they are free to open, change or delete."""

import contextlib
import shutil
from pathlib import Path
from typing import NamedTuple

from mario_ppo.base.files import exists, replacing, set_aside

_BLOCK_BYTES = 2**20


class _Stamp(NamedTuple):
    size: int
    modified: int


def _stamp(path: Path) -> _Stamp | None:
    with contextlib.suppress(FileNotFoundError):
        status = path.stat()
        return _Stamp(status.st_size, status.st_mtime_ns)
    return None


def _is_start_of(part: Path, whole: Path) -> bool:
    if not (part.is_file() and whole.is_file()):
        return False
    with part.open("rb") as shorter, whole.open("rb") as longer:
        return all(block == longer.read(len(block)) for block in iter(lambda: shorter.read(_BLOCK_BYTES), b""))


class Mirror:
    """It overwrites only bytes that it has found in the history. A file with any others is set aside."""

    def __init__(self, path: Path, history: Path) -> None:
        self._path, self._history = path, history
        self._left: _Stamp | None = None  # the file as we left it, if we know

    def catch_up(self) -> None:
        """Append what the history has gained."""
        if _stamp(self._path) != self._left:
            self.check()
        if self._left and self._left.size == self._history.stat().st_size:
            return
        with self._history.open("rb") as history, self._path.open("ab") as file:
            self._left = None  # until the write has succeeded
            history.seek(file.tell())
            shutil.copyfileobj(history, file)
            size = history.tell()
        self._left = (stamp := _stamp(self._path)) and stamp._replace(size=size)

    def check(self) -> None:
        """Read the whole file, and set it aside unless it is ours."""
        if stamp := _stamp(self._path):
            resized = self._left and self._left.size != stamp.size  # a save that has just begun leaves it empty
            if resized or not _is_start_of(self._path, self._history):
                set_aside(self._path, "differs from the run's history")
                stamp = None
        self._left = stamp

    def switch_to(self, new_history: Path) -> None:
        """Call this just before `new_history` takes the history's place."""
        if exists(self._path) and not _is_start_of(self._path, new_history):
            self.check()
            with replacing(self._path) as partial:
                shutil.copyfile(new_history, partial)
        self._left = None
