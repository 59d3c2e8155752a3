"""A table that grows by updates and rewinds when a run resumes. Rows go to its history, and from there to its CSV."""

import contextlib
import csv
import errno
import logging
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from mario_ppo.base.files import exists, replacing, set_aside, sync_to_disk
from mario_ppo.runs.history import cells_of, history_of, read_lines

Row = Mapping[str, object]

_HELD_OPEN = (errno.EACCES, errno.EPERM, errno.EBUSY, errno.ETXTBSY)


def cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(int(value))
    if isinstance(value, float):
        return f"{value:.8g}"
    text = str(value)
    return "'" + text if isinstance(value, str) and text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def read_rows(path: Path) -> Iterator[dict[str, str]]:
    """Every row of the table whose CSV is at `path`, as it was recorded. They are read one at a time."""
    lines = (cells_of(line) for _, line in read_lines(path))
    columns = next(lines, [])
    return (dict(zip(columns, cells, strict=True)) for cells in lines)


class Table:
    """`unwritten` holds the rows that have not reached the history. A checkpoint stores them, so none is lost.

    It starts with the stored rows up to `update`, and touches no file until it is opened.
    """

    def __init__(self, path: Path, columns: Sequence[str], update: int, unwritten: Sequence[dict[str, str]]) -> None:
        self.path, self.columns, self.unwritten = path, list(columns), list(unwritten)
        self.history = history_of(path)
        self.last_stored = 0
        """The last update that it had a row for when the history was last rewritten."""

        self._mirror = _Mirror(path, self.history)
        self._rewind_to: int | None = update  # set while the history must be rewritten
        self._warned = False

    def append(self, rows: Iterable[Row]) -> None:
        self.unwritten += [{column: cell(row.get(column)) for column in self.columns} for row in rows]

    def widen(self, row: Row) -> None:
        """Add the columns that it lacks for `row`, which is the next to be appended."""
        if added := [name for name in row if name not in self.columns]:
            self.columns += added
            self._rewind_to = int(str(row["update"])) if self._rewind_to is None else self._rewind_to

    def flush(self, check_csv: bool = False) -> None:
        """With `check_csv`, the CSV is read whole, which finds even a change that left its size and time alone."""
        try:
            self._write_history()
            if check_csv:
                self._mirror.check()
            self._mirror.catch_up()
            self._warned = False
        except OSError as error:
            if error.errno not in _HELD_OPEN:
                raise
            if not self._warned:
                logging.getLogger(__name__).warning("%s is held by another program; its rows wait", self.path)
            self._warned = True

    def sync(self) -> None:
        sync_to_disk(self.history)

    @contextlib.contextmanager
    def rewriting(self) -> Iterator[None]:
        """Writes a new history before the block, and puts it in place if the block finishes."""
        with replacing(self.history) as partial:
            with partial.open("w", encoding="utf-8", newline="") as file:
                self._write_whole(file)
            sync_to_disk(partial)
            yield
            with contextlib.suppress(OSError):  # the next flush tries again, and reports it
                self._mirror.switch_to(partial)
        self.unwritten, self._rewind_to = [], None

    def _write_history(self) -> None:
        if not exists(self.history):  # it has been deleted, so the rows come back from the CSV
            self.history.parent.mkdir(exist_ok=True)
            self._rewind_to = sys.maxsize
        if self._rewind_to is not None:
            with self.rewriting():
                return
        if self.unwritten:
            with self.history.open("a", encoding="utf-8", newline="") as file:
                self._rewind_to = int(self.unwritten[0]["update"]) - 1  # a full disk could tear a row
                csv.DictWriter(file, self.columns).writerows(self.unwritten)
            self.unwritten, self._rewind_to = [], None

    def _write_whole(self, file: TextIO) -> None:
        assert self._rewind_to is not None
        last = min(self._rewind_to, int(self.unwritten[0]["update"]) - 1) if self.unwritten else self._rewind_to
        lines = read_lines(self.path)
        header = next(lines, None)
        stored = cells_of(header[1]) if header else []
        self.columns = list(dict.fromkeys([*self.columns, *stored, *(name for row in self.unwritten for name in row)]))
        writer, same_columns = csv.DictWriter(file, self.columns), stored == self.columns
        writer.writeheader()
        for update, line in lines:  # to the end, since a later line may show that the table was sorted
            if update <= last:
                self.last_stored = update
                if same_columns:
                    file.write(line + "\r\n")
                else:
                    writer.writerow(dict(zip(stored, cells_of(line), strict=True)))
        writer.writerows(self.unwritten)
        if self.unwritten:
            self.last_stored = int(self.unwritten[-1]["update"])


def open_tables(tables: Sequence[Table]) -> None:
    """Rewind the tables of one folder. If any of them cannot be read, no file is changed."""
    folder = tables[0].history.parent
    folder.mkdir(exist_ok=True)
    try:
        with contextlib.ExitStack() as stack:
            for table in tables:
                stack.enter_context(table.rewriting())
    finally:
        if not any(folder.iterdir()):
            folder.rmdir()
    for table in tables:
        table.flush()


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
        return all(block == longer.read(len(block)) for block in iter(lambda: shorter.read(2**20), b""))


class _Mirror:
    """The CSV that users see: a copy of the history, which they are free to open, change or delete.

    It overwrites only bytes that it has found in the history. A file with any others is set aside.
    """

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
