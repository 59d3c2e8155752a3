"""Reading a table's history: its rows, in a file that only the trainer writes.

The history of metrics.csv is history/metrics.rows, which holds exactly what the CSV should. A run of release 1
has only the CSVs. A spreadsheet may have saved those again, so every cell is checked, and nothing is guessed.
"""

import csv
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from mario_ppo.base.files import as_text, exists, reading
from mario_ppo.errors import InputError
from mario_ppo.runs.metrics import COLUMNS

FOLDER = "history"

_WHOLE_NUMBERS = {"update": "[0-9]{1,18}", "steps": "[0-9]{1,18}", "x": "-?[0-9]{0,6}"}
_WORDS = {"world": "[0-9]*", "stage": "[0-9]*", "start": "[a-z_]*", "outcome": "[a-z_]*", "mode": "[a-z_]*"}
_NUMBER = r"(?:-?[0-9]++(?:\.[0-9]++)?+(?:[eE][-+]?[0-9]++)?+|-?inf|nan|)"


class _Unclear(Exception):
    """Why a table cannot be read for certain."""


def history_of(table: Path) -> Path:
    return table.parent / FOLDER / f"{table.stem}.rows"


def read_lines(table: Path) -> Iterator[tuple[int, str]]:
    """Each line of the table, with its update. The header comes first, as update 0."""
    is_ours = exists(history_of(table))
    path = history_of(table) if is_ours else table
    if not exists(path):
        return
    try:
        with reading(path, "table") as file, as_text(file, str(path)) as lines:
            if header := lines.readline():
                form = _Form(header, table, is_ours)
                yield 0, header.rstrip("\n")
                yield from form.checked(lines)
    except (_Unclear, csv.Error) as error:
        remedy = (
            f"delete it, and the rows are taken from {table.name}"
            if is_ours
            else "restore it as it was written, or move it away to go on without its rows"
        )
        raise InputError(f"{path} cannot be read for certain, as {error}: {remedy}") from None


def cells_of(line: str) -> list[str]:
    return next(csv.reader([line])) if '"' in line else line.split(",")


class _Form:
    """What the rows under a header must look like."""

    def __init__(self, header: str, table: Path, is_ours: bool) -> None:
        self._table, self._is_ours = table, is_ours
        self._columns, self._known = cells_of(header.rstrip("\n")), COLUMNS.get(table.stem, ())
        if self._columns[0] != "update":
            raise _Unclear(f"its first line starts with {header[:20].rstrip()!r}, not with 'update,'")
        if missing := [name for name in self._known if name not in self._columns]:
            raise _Unclear(f"it has no column {missing[0]!r}")
        if len(set(self._columns)) < len(self._columns):
            raise _Unclear("two of its columns have the same name")
        kinds, otherwise = (_WHOLE_NUMBERS, "[^,]*+") if is_ours else (_WHOLE_NUMBERS | _WORDS, _NUMBER)
        self._patterns = [kinds.get(name, otherwise) for name in self._columns]

    def checked(self, lines: Iterable[str]) -> Iterator[tuple[int, str]]:
        is_plain = re.compile(",".join(self._patterns)).fullmatch  # one match for a line is what keeps this fast
        one_per_update, last, count = self._table.stem == "metrics", 0, 0
        for number, written in enumerate(lines, start=2):
            line = written.removesuffix("\n")
            if "\0\0" in line or (line == written and self._is_torn(line)):
                continue  # left by a power cut or a full disk, after the last checkpoint
            if not is_plain(line) and not (line := self._made_plain(line, number)):
                continue
            update = int(line.partition(",")[0])
            if update < last + one_per_update:
                raise _Unclear(f"line {number} has update {update} after update {last}")
            last, count = update, count + 1
            yield update, line
        if one_per_update and count < last and not self._is_ours:
            logging.getLogger(__name__).warning("%s has rows for only %s of %s updates", self._table, count, last)

    def _is_torn(self, last_line: str) -> bool:
        """For a line with no ending. An editor may leave one whole, but we never do."""
        return self._is_ours or last_line.endswith("\0") or len(cells_of(last_line)) < len(self._columns)

    def _made_plain(self, line: str, number: int) -> str:
        """The line without quotes, and without the user's notes in columns of their own. Empty if it has no cells."""
        cells = cells_of(line)
        if not any(cell.strip() for cell in cells):
            return ""
        if len(cells) != len(self._columns):
            raise _Unclear(f"line {number} has {len(cells)} cells under {len(self._columns)} columns")
        for place, (name, pattern, cell) in enumerate(zip(self._columns, self._patterns, cells, strict=True)):
            if not re.fullmatch(pattern, cell):
                if name in self._known or name == "update":
                    raise _Unclear(f"line {number} has {cell[:20]!r} for {name}")
                cells[place] = ""
        return line if self._is_ours else ",".join(cells)
