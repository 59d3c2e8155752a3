"""Where things are in a run folder, who may write to it, and how its checkpoints take each other's place."""

import contextlib
import logging
import os
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from mario_ppo.base.files import (
    PARTIAL_PREFIX,
    check_writable,
    exists,
    expanded,
    file_name,
    set_aside,
    unused_name,
    write_durably,
)
from mario_ppo.base.settings import Values
from mario_ppo.errors import InputError
from mario_ppo.game.stages import parse_stages
from mario_ppo.runs.checkpoint import Checkpoint, DamagedCheckpoint, read_checkpoint

_warn = logging.getLogger(__name__).warning


def saved_name(world: int, stage: int) -> str:
    """How the name of a stage's policy starts in a --saved_path folder."""
    return f"ppo_super_mario_bros_{world}_{stage}"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.toml"
        self.metrics = path / "metrics.csv"
        self.evaluations = path / "eval.csv"
        self.stage_scores = path / "eval_stages.csv"
        self.held_out = path / "held_out.csv"
        self.episodes = path / "episodes.csv"
        self.map = path / "map.png"
        self.history = path / "history"
        self.summary = path / "summary.json"
        self.tensorboard = path / "tensorboard"
        self.videos = path / "videos"
        self.wandb = path / "wandb"
        self.checkpoints = path / "checkpoints"
        self.latest = self.checkpoints / "latest.safetensors"
        self.previous = self.checkpoints / "previous.safetensors"
        self.best = self.checkpoints / "best.safetensors"
        self.buffer = self.checkpoints / "buffer"
        self.last_read = self.best
        self._last_good: bytes | None = None
        self._damaged: list[Path] = []

    @classmethod
    def new(cls, name: str) -> "RunFolder":
        """A default folder, claimed by creating it, so that two runs started together never share one."""
        stem = f"{file_name(name)}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
        check_writable(Path("runs", stem + ".check"))
        while True:
            with contextlib.suppress(FileExistsError):
                (path := unused_name(f"runs/{stem}", "_", "")).mkdir()
                return cls(path)

    def extra_board(self, log_path: str) -> list[Path]:
        return [expanded(log_path) / self._unique_name] if log_path else []

    def extra_best(self, saved_path: str, settings: Values) -> list[Path]:
        if not saved_path:
            return []
        if settings.get("levels"):
            return [expanded(saved_path) / f"levels_{self._unique_name}.safetensors"]
        rom = settings.get("rom", "smb")
        stages = parse_stages(settings.get("stages") or f"{settings['world']}-{settings['stage']}", rom)
        return [
            expanded(saved_path) / f"{saved_name(stage.world, stage.number)}_{self._unique_name}.safetensors"
            for stage in stages
        ]

    @property
    def _unique_name(self) -> str:
        """A name for this run in folders that several runs share, so that none overwrites another's files."""
        return f"{self.path.resolve().name}_{zlib.crc32(bytes(self.path.resolve())):08x}"

    def clip(self, steps: int) -> Path:
        return self.videos / f"best-{steps:010d}.mp4"

    def clips(self) -> dict[int, Path]:
        """The clips of the best policies, by their steps."""
        return {int(path.stem.removeprefix("best-")): path for path in self.videos.glob(f"best-{'[0-9]' * 10}.mp4")}

    def numbered(self) -> list[Path]:
        return sorted(self.checkpoints.glob(f"update-{'[0-9]' * 9}.safetensors")) if exists(self.checkpoints) else []

    def resumable(self) -> list[Path]:
        """Newest first."""
        return [path for path in (self.latest, self.previous, *reversed(self.numbered())) if exists(path)]

    def check_unused(self) -> None:
        tables = self.metrics, self.evaluations, self.stage_scores, self.held_out, self.episodes, self.history
        plots = (self.path / name for name in ("reward.pdf", "return.pdf", "held_out.pdf"))
        ours = self.config, *tables, self.summary, self.tensorboard, self.best, self.buffer, self.map, *plots
        taken = [*self.resumable(), *filter(exists, ours)]
        if taken:
            remedy = (
                "add --resume to continue that run, or" if self.resumable() else "it has no checkpoint to resume, so"
            )
            raise InputError(f"{self.path} already holds {taken[0].name}: {remedy} choose another --run-dir")

    def remove_partial_files(self) -> None:
        for folder in self.path, self.checkpoints, self.buffer, self.tensorboard, self.history:
            for path in folder.glob(PARTIAL_PREFIX + "*"):
                path.unlink(missing_ok=True)

    def read_latest(self) -> Checkpoint:
        checkpoint = self._first_whole(self.resumable())
        if checkpoint.training is None and checkpoint.progress.get("update"):
            raise InputError(f"the checkpoint in {self.path} holds only weights: start from it with --init-from")
        self._last_good = checkpoint.to_bytes()
        return checkpoint

    def read_any(self) -> Checkpoint:
        """The evaluator's best, or else the newest."""
        return self._first_whole([self.best] * exists(self.best) + self.resumable())

    def read_best(self) -> Checkpoint:
        """`best`, if it has been compared with the newest policy or the run has stopped for it. Else the newest."""
        best, best_file = self.read_any(), self.last_read
        with contextlib.suppress(InputError):  # with no whole checkpoint beside it, `best` is all there is
            newest = self._first_whole(self.resumable()) if best_file == self.best else best
            progress = newest.progress
            has_stopped = progress.get("met_marks") and newest.settings.get("stop_when_solved")
            compared = max(progress.get("evaluated_update", 0), best.progress.get("update", 0))
            if not has_stopped and compared < progress.get("update", 0):
                _warn("taking the newest policy, as it was never compared with %s", self.best)
                return newest
        self.last_read = best_file
        return best

    def write_latest(self, checkpoint: Checkpoint) -> None:
        # Written from memory, not renamed: `latest` always exists, and a damaged one never becomes `previous`.
        content = checkpoint.to_bytes()
        if self._last_good:
            self._write(self.previous, self._last_good)
        self._write(self.latest, content)
        self._last_good = content

    def write_numbered(self, checkpoint: Checkpoint, keep: int) -> None:
        self._write(self.checkpoints / f"update-{checkpoint.progress['update']:09d}.safetensors", checkpoint.to_bytes())
        for old in self.numbered()[:-keep]:
            old.unlink()

    def _write(self, path: Path, content: bytes) -> None:
        self.checkpoints.mkdir(exist_ok=True)
        if path in self._damaged and exists(path):
            set_aside(path, "is damaged")
            self._damaged.remove(path)
        write_durably(path, content)

    def _first_whole(self, paths: list[Path]) -> Checkpoint:
        """After a damaged one, a checkpoint from before the first update does not count: that is starting again."""
        if not paths:
            raise InputError(
                f"there is no checkpoint in {self.path}: give the folder of a run, which holds checkpoints/"
            )
        damaged: dict[Path, DamagedCheckpoint] = {}
        for path in paths:
            try:
                checkpoint = read_checkpoint(path)
            except DamagedCheckpoint as error:
                damaged[path] = error
                continue
            self.last_read = path
            if not damaged:
                return checkpoint
            if checkpoint.progress.get("update"):
                _warn("%s is damaged; falling back to %s", paths[0], path.name)
                self._damaged = list(damaged)
                return checkpoint
        raise DamagedCheckpoint(f"{damaged[paths[0]]}. No other one in {self.checkpoints} holds any training")


class FolderInUse(InputError):
    pass


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a mounted cloud drive has no locks, and must still work
            if sys.platform == "win32":  # it cannot lock a folder, but deletes this file once it is closed
                descriptor = os.open(folder / ".lock", os.O_CREAT | os.O_RDWR | os.O_TEMPORARY)
            else:
                descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            if not filelock.lock_descriptor(descriptor, blocking=False):
                raise FolderInUse(f"another trainer is running in {folder}: stop it, or use another --run-dir")
        yield
