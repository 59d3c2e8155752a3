"""A table that grows by updates and rewinds when a run resumes. Rows go to its history, and from there to its CSV.

The history of metrics.csv is history/metrics.rows, which only the trainer writes and which holds exactly what the CSV
should. A run of release 1 has only the CSVs. A spreadsheet may have saved those again, so every cell is checked.
"""

import contextlib
import csv
import errno
import logging
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

from mario_ppo.base.files import as_text, exists, reading, replacing, set_aside, sync_to_disk
from mario_ppo.errors import InputError
from mario_ppo.runs.metrics import COLUMNS

Row = Mapping[str, object]

_WHOLE_NUMBERS = {"update": "[0-9]{1,18}", "steps": "[0-9]{1,18}", "x": "-?[0-9]{0,6}"}
_WORDS = {"world": "[0-9]*", "stage": "[0-9]*", "start": "[a-z_]*", "outcome": "[a-z_]*", "mode": "[a-z_]*"}
_WORDS |= {"y": "[0-9]{0,6}", "area": "[0-9]{0,6}", "cause": "[a-z-]*", "level": '[^,"]*'}
_NUMBER = r"(?:-?[0-9]++(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]++)?+|-?inf|nan|)"
_HELD_OPEN = (errno.EACCES, errno.EPERM, errno.EBUSY, errno.ETXTBSY)


class _Unclear(Exception):
    """Why a table cannot be read for certain."""


def history_of(table: Path) -> Path:
    return table.parent / "history" / f"{table.stem}.rows"


def read_lines(table: Path) -> Iterator[tuple[int, str]]:
    """Each line of the table, with its update. The header comes first, as update 0."""
    is_ours = exists(history_of(table))
    path = history_of(table) if is_ours else table
    if not exists(path):
        return
    try:
        with reading(path, "table") as file, as_text(file, str(path)) as lines:
            if header := lines.readline():
                yield from _checked(header.rstrip("\n"), lines, table, is_ours)
    except (_Unclear, csv.Error) as error:
        remedy = (
            f"delete it, and the rows are taken from {table.name}"
            if is_ours
            else "restore it as it was written, or move it away to go on without its rows"
        )
        raise InputError(f"{path} cannot be read for certain, as {error}: {remedy}") from None


def cells_of(line: str) -> list[str]:
    return next(csv.reader([line])) if '"' in line else line.split(",")


def _checked(header: str, lines: Iterable[str], table: Path, is_ours: bool) -> Iterator[tuple[int, str]]:
    columns, known = cells_of(header), COLUMNS.get(table.stem, ("update",))
    if columns[0] != "update":
        raise _Unclear(f"its first line starts with {header[:20].rstrip()!r}, not with 'update,'")
    if missing := [name for name in known if name not in columns]:
        raise _Unclear(f"it has no column {missing[0]!r}")
    if len(set(columns)) < len(columns):
        raise _Unclear("two of its columns have the same name")
    yield 0, header

    kinds, otherwise = (_WHOLE_NUMBERS, "[^,]*+") if is_ours else (_WHOLE_NUMBERS | _WORDS, _NUMBER)
    patterns = {name: kinds.get(name, otherwise) for name in columns}
    is_plain = re.compile(",".join(patterns.values())).fullmatch  # one match for a line is what keeps this fast
    one_per_update, last, count = table.stem == "metrics", 0, 0
    for number, written in enumerate(lines, start=2):
        line = written.removesuffix("\n")
        # An editor may leave a whole line with no ending, but we never do.
        is_torn = line == written and (is_ours or line.endswith("\0") or len(cells_of(line)) < len(columns))
        if is_torn or "\0\0" in line:
            continue  # left by a power cut or a full disk, after the last checkpoint
        if not is_plain(line):
            if not "".join(cells := cells_of(line)).strip():
                continue
            plain = _without_notes(cells, patterns, known, number)
            line = line if is_ours else ",".join(plain)
        update = int(line.partition(",")[0])
        if update < last + one_per_update:
            raise _Unclear(f"line {number} has update {update} after update {last}")
        last, count = update, count + 1
        yield update, line
    if one_per_update and count < last and not is_ours:
        logging.getLogger(__name__).warning("%s has rows for only %s of %s updates", table, count, last)


def _without_notes(cells: list[str], patterns: Mapping[str, str], known: Sequence[str], number: int) -> list[str]:
    """A user may have written notes in columns of their own, but not in the `known` ones."""
    if len(cells) != len(patterns):
        raise _Unclear(f"line {number} has {len(cells)} cells under {len(patterns)} columns")
    row = dict(zip(patterns, cells, strict=True))
    notes = [name for name, text in row.items() if not re.fullmatch(patterns[name], text)]
    if wrong := next((name for name in notes if name in known), None):
        raise _Unclear(f"line {number} has {row[wrong][:20]!r} for {wrong}")
    return ["" if name in notes else text for name, text in row.items()]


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
