"""A CSV that grows by updates, survives a spreadsheet holding it, and rewinds when a run resumes."""

import csv
import errno
import itertools
import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from mario_ppo.base.files import as_text, replacing, sync_to_disk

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
    """Every whole row, also after a spreadsheet has saved the file with semicolons and decimal commas."""
    if not path.exists():
        return
    with as_text(path.open("rb"), str(path)) as file:
        header = file.readline()
        delimiter = max(",;\t", key=header.count)
        lines = (line.replace(",", ".") if delimiter == ";" else line for line in file if "\0" not in line)
        for row in csv.DictReader(itertools.chain([header], lines), delimiter=delimiter):
            if None not in row and None not in row.values() and row.get("update", "").isdigit():
                yield row


class Table:
    """`unwritten` holds the rows that have not reached the file. A checkpoint stores them, so none is lost."""

    def __init__(self, path: Path, columns: Sequence[str], update: int, unwritten: Sequence[dict[str, str]]) -> None:
        self.path, self.columns = path, list(columns)
        self.unwritten = list(unwritten)
        self._rewind_to: int | None = update  # set while the file may hold rows that must go
        self._warned = False
        self.flush()

    def append(self, rows: Iterable[Row]) -> None:
        self.unwritten += [{column: cell(row.get(column)) for column in self.columns} for row in rows]

    def widen(self, row: Row) -> None:
        """Add the columns that it lacks for `row`, which is the next to be appended."""
        if added := [name for name in row if name not in self.columns]:
            self.columns += added
            self._rewind_to = int(str(row["update"])) if self._rewind_to is None else self._rewind_to

    def rows(self) -> Iterator[dict[str, str]]:
        """Every row, written or not, without those of updates that will be made again."""
        last = math.inf if self._rewind_to is None else self._rewind_to
        if self.unwritten:
            last = min(last, int(self.unwritten[0]["update"]) - 1)
        yield from (row for row in read_rows(self.path) if int(row["update"]) <= last)
        yield from self.unwritten

    def flush(self) -> None:
        try:
            if self._rewind_to is not None:
                self._rewrite()
            elif self.unwritten:
                with self.path.open("a", encoding="utf-8", newline="") as file:
                    self._rewind_to = int(self.unwritten[0]["update"]) - 1  # a full disk could tear a row
                    csv.DictWriter(file, self.columns).writerows(self.unwritten)
        except OSError as error:
            if error.errno not in _HELD_OPEN:
                raise
            if not self._warned:
                logging.getLogger(__name__).warning("%s is held by another program; its rows wait", self.path)
            self._warned = True
        else:
            self.unwritten, self._rewind_to, self._warned = [], None, False

    def sync(self) -> None:
        sync_to_disk(self.path)

    def _rewrite(self) -> None:
        for row in (next(read_rows(self.path), {}), *self.unwritten[-1:]):
            self.columns += [name for name in row if name not in self.columns]
        with replacing(self.path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            writer.writerows(self.rows())
