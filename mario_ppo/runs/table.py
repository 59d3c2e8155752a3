"""A CSV that grows by updates, survives a spreadsheet holding it, and rewinds when a run resumes."""

import csv
import errno
import io
import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from mario_ppo.batch import Json
from mario_ppo.files import replacing, sync_to_disk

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


def _open(path: Path) -> io.TextIOWrapper:
    return path.open(encoding="utf-8-sig", errors="replace", newline="")


def read_rows(path: Path) -> Iterator[dict[str, str]]:
    """Every whole row, also after a spreadsheet has saved the file with semicolons and decimal commas."""
    if not path.exists():
        return
    with _open(path) as file:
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
        self._resumed_at: int | None = update
        self._warned = False
        self.flush()

    def append(self, rows: Iterable[Json]) -> None:
        self.unwritten += [{column: cell(row.get(column)) for column in self.columns} for row in rows]

    def flush(self) -> None:
        try:
            if self._resumed_at is not None:
                self._rewrite(self._resumed_at)
            elif self.unwritten:
                with self.path.open("a", encoding="utf-8", newline="") as file:
                    csv.DictWriter(file, self.columns).writerows(self.unwritten)
        except OSError as error:
            if error.errno not in _HELD_OPEN:
                raise
            if not self._warned:
                logging.getLogger(__name__).warning("%s is held by another program; its rows wait", self.path)
            self._warned = True
        else:
            self.unwritten, self._resumed_at, self._warned = [], None, False

    def sync(self) -> None:
        sync_to_disk(self.path)

    def _rewrite(self, update: int) -> None:
        """Drop what came after the checkpoint, since those updates will be made again."""
        last = min([update, *(int(row["update"]) - 1 for row in self.unwritten[:1])])
        with replacing(self.path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            self.columns += [name for name in next(read_rows(self.path), {}) if name not in self.columns]
            writer = csv.DictWriter(file, self.columns)
            writer.writeheader()
            writer.writerows(row for row in read_rows(self.path) if int(row["update"]) <= last)
            writer.writerows(self.unwritten)
