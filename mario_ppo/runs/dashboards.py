"""Copies of a run's tables and clips in TensorBoard and in Weights & Biases. Both show each update once."""

import contextlib
import heapq
import importlib.util
import itertools
import logging
import os
import re
import shutil
import struct
import time
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from google.protobuf.message import DecodeError  # type: ignore[import-untyped,unused-ignore]
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from mario_ppo.base.files import replacing, write_atomically
from mario_ppo.base.settings import Values, as_number
from mario_ppo.base.terminal import pip_install, python_command, tell
from mario_ppo.errors import InputError
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.table import Row, read_rows

MOST_REFILLED = 2_000
"""If more events than this are missing, evenly spaced ones are written. TensorBoard itself shows 1,000."""

_FILE_VERSION = "brain.Event:2"
_NAME = re.compile(r"events\.out\.tfevents\.([0-9]+)\.mario-ppo")
_BEFORE_EVENT = struct.Struct("<Q4x")  # its length, and a checksum of that
_AFTER_EVENT = 4  # the bytes of its own checksum

_PATIENCE_SECONDS = 30.0  # the longest wait for W&B, at the start of a run and at its end

# Left alone, W&B's client also sends the command line, paths, the host's name, git's remote, code and the packages.
_NOTHING_BUT_THE_RUN: dict[str, Any] = {
    **dict.fromkeys(("x_disable_meta", "x_disable_machine_info", "x_disable_stats", "sagemaker_disable"), True),
    **dict.fromkeys(("disable_git", "disable_code", "disable_job_creation", "label_disable"), True),
    **dict.fromkeys(("save_code", "x_save_requirements"), False),
    **dict.fromkeys(("program", "program_relpath", "program_abspath"), "mario-ppo"),
    "host": "",
    "docker": "",
    "console": "off",
}


class Source(NamedTuple):
    """The table that a group of curves shows, and the last update that the run has kept of it."""

    table: Path
    update: int


class Board:
    """An open TensorBoard follows one file at a time, and stops for good if that file goes away. So no event file is
    ever replaced: a resumed run cuts off the events that it will make again, and goes on in a new file.
    """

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


def _numbers_in(row: Row) -> dict[str, float]:
    """The cells that a curve can show."""
    numbers = {name: float(cell) if isinstance(cell, bool) else as_number(cell, float) for name, cell in row.items()}
    return {name: number for name, number in numbers.items() if number is not None}


def _write(file: BinaryIO, **fields: Any) -> None:
    RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())


def _write_row(file: BinaryIO, group: str, row: Row) -> None:
    values = [{"tag": f"{group}/{name}", "simple_value": x} for name, x in _numbers_in(row).items() if name != "steps"]
    _write(file, step=int(str(row["steps"])), summary={"value": values})


def write_clip(folder: Path, steps: int, gif: bytes) -> None:
    """Clips get a folder of their own, since TensorBoard follows only the newest file in a folder."""
    (folder / "clips").mkdir(exist_ok=True)
    with replacing(folder / "clips" / f"events.out.tfevents.{time.time_ns()}") as partial, partial.open("wb") as file:
        _write(file, file_version=_FILE_VERSION)
        _write(file, step=steps, summary={"value": [{"tag": "best/greedy", "image": {"encoded_image_string": gif}}]})


def check_wandb() -> None:
    if not importlib.util.find_spec("wandb"):
        raise InputError(f"--wandb needs the wandb extra: run {pip_install('wandb')}, or leave out --wandb")


class WandbLog:
    """It does nothing until it is opened, and nothing after a failure, so that training goes on.

    A resumed run asks W&B what it already has, and sends the rest from the tables. Offline, W&B has nothing, so the
    whole run is written again, in place of the earlier offline copy.
    """

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._run: Any = None
        self._sent: dict[str, float] = {}
        """The last `steps` that W&B has for each group: train, eval and best."""

    def open(self, project: str, settings: Values) -> None:
        with self._failure_as_warning():
            self._run = self._start(project, settings)
            self._run.define_metric("*", step_metric="steps")
            self._sent = {group: self._run.summary.get(f"{group}/steps", -1) for group in ("train", "eval", "best")}
            rows = heapq.merge(
                (("train", row) for row in read_rows(self._folder.metrics)),
                (("eval", row) for row in read_rows(self._folder.evaluations)),
                key=lambda each: int(each[1]["update"]),
            )
            for group, row in rows:
                self.add(group, row)
            if clips := self._folder.clips():
                self.add_clip(*max(clips.items()))

    def add(self, group: str, row: Row) -> None:
        if self._run:
            self._send(group, int(str(row["steps"])), _numbers_in(row))

    def add_clip(self, steps: int, path: Path) -> None:
        if self._run:
            import wandb

            with self._failure_as_warning():
                self._send("best", steps, {"greedy": wandb.Video(str(path), format="mp4")})

    def close(self, failed: bool = False) -> None:
        run, self._run = self._run, None
        if run:
            with self._failure_as_warning():
                run.finish(exit_code=int(failed))

    def _send(self, group: str, steps: int, values: dict[str, Any]) -> None:
        if steps > self._sent[group]:
            named = {f"{group}/{name}": value for name, value in (values | {"steps": steps}).items()}
            with self._failure_as_warning():
                self._run.log(named | {"steps": steps})

    def _start(self, project: str, settings: Values) -> Any:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # its reports of errors have tracebacks, with paths
        import wandb

        entity, _, project = project.rpartition("/")
        arguments: dict[str, Any] = {"entity": entity or None, "project": project, "config": settings}
        arguments |= {"id": self._run_id(), "dir": self._folder.path, "allow_val_change": True}
        arguments["reinit"] = "create_new"  # leaves a caller's run open
        arguments["settings"] = ours = wandb.Settings(
            silent=True, init_timeout=_PATIENCE_SECONDS, finish_timeout=_PATIENCE_SECONDS, **_NOTHING_BUT_THE_RUN
        )
        for earlier in self._folder.wandb.glob(f"offline-run-*-{arguments['id']}"):
            shutil.rmtree(earlier)
        if (users := wandb.setup().settings).mode not in ("offline", "dryrun"):
            wandb.termsetup(ours, None)  # the prompt to log in takes no notice of a run's own settings
            try:
                run = wandb.init(**arguments, resume="allow")
                tell(f"W&B: {run.url}")
                return run
            except wandb.Error as error:
                logging.getLogger(__name__).warning("W&B cannot be used online (%s), so it logs offline", _brief(error))
            finally:
                wandb.termsetup(users, None)
        run = wandb.init(**arguments, mode="offline")  # with `resume`, a sync would number its rows anew
        tell("W&B is offline. To upload later: " + python_command("wandb", "sync", str(Path(run.dir).parent.resolve())))
        return run

    def _run_id(self) -> str:
        """It is kept in the run folder, so that it goes wherever the folder is moved."""
        path = self._folder.wandb / "run-id.txt"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, uuid.uuid4().hex[:12].encode())
        return path.read_text().strip()

    @contextlib.contextmanager
    def _failure_as_warning(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # W&B's library raises many kinds
            logging.getLogger(__name__).warning("W&B failed (%s); resuming the run sends what it missed", _brief(error))
            run, self._run = self._run, None
            if run:
                with contextlib.suppress(Exception):
                    run.finish(exit_code=1)


def _brief(error: Exception) -> str:
    return str(error).partition("\n")[0][:200] or type(error).__name__
