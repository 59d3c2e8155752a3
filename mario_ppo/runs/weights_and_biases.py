"""A copy of a run's tables and clips in Weights & Biases. Whatever goes wrong there, training goes on.

A resumed run asks W&B what it already has, and sends the rest from the tables. Offline, W&B has nothing, so the
whole run is written again, in place of the earlier offline copy. Either way each update is there once.
"""

import contextlib
import heapq
import importlib.util
import logging
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mario_ppo.base.files import write_atomically
from mario_ppo.base.settings import Values
from mario_ppo.base.terminal import pip_install, python_command, tell
from mario_ppo.errors import InputError
from mario_ppo.runs.board import numbers_in
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.table import Row, read_rows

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


def check_wandb() -> None:
    if not importlib.util.find_spec("wandb"):
        install = pip_install("wandb")
        raise InputError(f"--wandb needs the wandb extra: run {install}, or leave out --wandb")


class WandbLog:
    """It does nothing until it is opened, and nothing after a failure."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._run: Any = None
        self._sent: dict[str, float] = {}
        """The last `steps` that W&B has for each group: train, eval and best."""

    def open(self, project: str, settings: Values) -> None:
        with self._failure_as_warning():
            self._run = self._start(project, settings)
            self._run.define_metric("*", step_metric="steps")
            self._sent = {group: self._run.summary.get(f"{group}/steps", 0) for group in ("train", "eval", "best")}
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
            self._send(group, int(str(row["steps"])), numbers_in(row))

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
