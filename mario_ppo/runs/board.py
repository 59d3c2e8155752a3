"""TensorBoard events. They mirror the CSVs, and are written anew from them when a run resumes."""

import contextlib
import heapq
import itertools
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

from mario_ppo.base.files import replacing
from mario_ppo.base.settings import as_number
from mario_ppo.runs.table import Row

_SUFFIX = ".mario-ppo"


class Board:
    def __init__(self, folder: Path, earlier_rows: Mapping[str, Iterable[Row]]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / f"events.out.tfevents.{time.time_ns()}{_SUFFIX}"
        with replacing(self._path) as partial, partial.open("wb") as file:
            _write_header(file)
            labelled = (zip(itertools.repeat(group), rows) for group, rows in earlier_rows.items())
            for group, row in heapq.merge(*labelled, key=lambda entry: int(str(entry[1]["steps"]))):
                _write(file, group, row)
            for old in folder.glob(f"events.out.tfevents.*{_SUFFIX}"):
                with contextlib.suppress(PermissionError):  # on Windows, TensorBoard may hold it
                    old.unlink()

    def add(self, group: str, row: Row) -> None:
        with self._path.open("ab") as file:
            _write(file, group, row)


def _write(file: BinaryIO, group: str, row: Row) -> None:
    event = Event(wall_time=time.time(), step=int(str(row["steps"])))
    for name, value in row.items():
        number = float(value) if isinstance(value, bool) else as_number(value, float)
        if name != "steps" and number is not None:
            event.summary.value.add(tag=f"{group}/{name}", simple_value=number)
    RecordWriter(file).write(event.SerializeToString())


def _write_header(file: BinaryIO) -> None:
    RecordWriter(file).write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())


def write_clip(folder: Path, steps: int, gif: bytes) -> None:
    """Clips get a folder of their own, since TensorBoard follows only the newest file in a folder."""
    event = Event(wall_time=time.time(), step=steps)
    event.summary.value.add(tag="best/greedy").image.encoded_image_string = gif
    (folder / "clips").mkdir(exist_ok=True)
    with replacing(folder / "clips" / f"events.out.tfevents.{time.time_ns()}") as partial, partial.open("wb") as file:
        _write_header(file)
        RecordWriter(file).write(event.SerializeToString())
