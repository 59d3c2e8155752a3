"""TensorBoard events, which mirror the tables.

An open TensorBoard follows one file at a time, and stops for good if that file goes away. So no event file is
ever replaced: a resumed run cuts off the events that it will make again, and goes on in a new file.
"""

import contextlib
import itertools
import os
import re
import struct
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from mario_ppo.base.files import replacing
from mario_ppo.base.settings import as_number
from mario_ppo.runs.table import Row, read_rows

MOST_REFILLED = 2_000
"""If more events than this are missing, evenly spaced ones are written. TensorBoard itself shows 1,000."""

_FILE_VERSION = "brain.Event:2"
_NAME = re.compile(r"events\.out\.tfevents\.([0-9]+)\.mario-ppo")
_BEFORE_EVENT = struct.Struct("<Q4x")  # its length, and a checksum of that
_AFTER_EVENT = 4  # the bytes of its own checksum


class Source(NamedTuple):
    """The table that a group of curves shows, and the last update that the run has kept of it."""

    table: Path
    update: int


class Board:
    def __init__(self, folder: Path, sources: Mapping[str, Source]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        earlier = {int(name[1]): path for path in folder.iterdir() if (name := _NAME.fullmatch(path.name))}
        shown, steps = _rewind([earlier[number] for number in sorted(earlier)], sources)
        number = max(time.time_ns(), max(earlier, default=0) + 1)  # the last by name, even if the clock was set back
        self._path = folder / f"events.out.tfevents.{number}.mario-ppo"
        with self._path.open("wb") as file:
            _write(file, file_version=_FILE_VERSION)
            # This makes an open TensorBoard forget the events that were cut off.
            _write(file, step=steps + 1, session_log=SessionLog(status=SessionLog.START))
            for group, source in sources.items():
                for row in _missing_rows(source, shown[group]):
                    _write_row(file, group, row)

    def add(self, group: str, row: Row) -> None:
        # If the folder has been deleted, the next resume fills it again.
        with contextlib.suppress(FileNotFoundError), self._path.open("ab") as file:
            _write_row(file, group, row)


def _rewind(paths: list[Path], sources: Mapping[str, Source]) -> tuple[dict[str, int], int]:
    """Cut the files at the first event that the run has not kept. Gives each group's last update, and the last step."""
    shown, steps, is_cut = dict.fromkeys(sources, 0), 0, False
    for path in paths:
        kept_bytes = 0
        for event, end in () if is_cut else _events(path):
            for first in itertools.islice(event.summary.value, 1):
                group, update = first.tag.removesuffix("/update"), int(first.simple_value)
                if not (is_cut := group not in sources or update > sources[group].update):
                    shown[group], steps = update, max(steps, event.step)
            if is_cut:
                break
            kept_bytes = end
        if kept_bytes < path.stat().st_size:
            is_cut = True
            with contextlib.suppress(PermissionError):  # on Windows, TensorBoard may hold it
                os.truncate(path, kept_bytes)
    return shown, steps


def _events(path: Path) -> Iterator[tuple[Event, int]]:
    """Each whole event, and where it ends. TensorBoard's own reader is far slower, for the checksums."""
    size, end = path.stat().st_size, 0
    with path.open("rb") as file, contextlib.suppress(struct.error, DecodeError):
        while length := _BEFORE_EVENT.unpack(file.read(_BEFORE_EVENT.size))[0]:
            end += _BEFORE_EVENT.size + length + _AFTER_EVENT
            if end > size:
                return
            yield Event.FromString(file.read(length + _AFTER_EVENT)[:length]), end


def _missing_rows(source: Source, shown: int) -> Iterator[Row]:
    stride = (source.update - shown) / MOST_REFILLED
    for row in read_rows(source.table) if shown < source.update else ():
        if (update := int(row["update"])) >= min(shown + stride, source.update):
            shown = update
            yield row


def numbers_in(row: Row) -> dict[str, float]:
    """The cells that a curve can show."""
    numbers = {name: float(cell) if isinstance(cell, bool) else as_number(cell, float) for name, cell in row.items()}
    return {name: number for name, number in numbers.items() if number is not None}


def _write(file: BinaryIO, **fields: Any) -> None:
    RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())


def _write_row(file: BinaryIO, group: str, row: Row) -> None:
    values = [{"tag": f"{group}/{name}", "simple_value": x} for name, x in numbers_in(row).items() if name != "steps"]
    _write(file, step=int(str(row["steps"])), summary={"value": values})


def write_clip(folder: Path, steps: int, gif: bytes) -> None:
    """Clips get a folder of their own, since TensorBoard follows only the newest file in a folder."""
    (folder / "clips").mkdir(exist_ok=True)
    with replacing(folder / "clips" / f"events.out.tfevents.{time.time_ns()}") as partial, partial.open("wb") as file:
        _write(file, file_version=_FILE_VERSION)
        _write(file, step=steps, summary={"value": [{"tag": "best/greedy", "image": {"encoded_image_string": gif}}]})
