"""Carrying out one job, wherever an executor has put it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.files import Json, exists
from mario_ppo.base.terminal import tell
from mario_ppo.campaign.plan import Job

MODEL_FILE, RESULT_FILE, LOG_FILE = "model.safetensors", "result.json", "log.txt"

_ATTEMPTS = 3  # if the process is stopped from outside


@dataclass(frozen=True)
class Finished:
    job: Job
    result: Json
    """It has `error` if the run failed."""

    model: bytes | None = None


def carry_out(
    job: Job, runs: Path, marker: str, gpu: str | None = None, stop: threading.Event | None = None
) -> Finished:
    """In `runs` if this machine sees the campaign's `marker` file there, else in a temporary folder."""
    with contextlib.ExitStack() as stack:
        if not exists(runs / marker):
            runs = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder, stop = runs / job.name, stop or threading.Event()
        try:
            folder.mkdir(exist_ok=True)
            for _ in range(_ATTEMPTS):
                if (code := _run_process(job, folder, gpu, stop)) in (0, 1, 2) or stop.is_set():
                    break
            if code == 0:
                return Finished(
                    job, json.loads((folder / RESULT_FILE).read_bytes()), (folder / MODEL_FILE).read_bytes()
                )
            last_line = ["", *(folder / LOG_FILE).read_text("utf-8", "replace").splitlines()][-1].replace(
                str(runs), runs.name
            )
        except OSError as error:
            return Finished(job, {"error": str(error)})
        return Finished(job, {"error": last_line.removeprefix("error: ") if code in (1, 2) else f"exit code {code}"})


def _run_process(job: Job, folder: Path, gpu: str | None, stop: threading.Event) -> int:
    command = [sys.executable, "-m", "mario_ppo.cli.campaign_run", str(folder)]
    variables = os.environ | {"PYTHONIOENCODING": "utf-8"} | ({} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu})
    # It gets a session of its own, so that a Ctrl-C reaches it only once: through the closing of its output.
    pipes = subprocess.PIPE
    with (
        (folder / LOG_FILE).open("ab") as log,
        subprocess.Popen(command, 0, None, pipes, pipes, log, env=variables, start_new_session=True) as process,
    ):
        assert process.stdin and process.stdout
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(json.dumps(vars(job)).encode() + b"\n")
        while (line := process.stdout.readline()) and not stop.is_set():
            if news := line.decode(errors="replace").strip():
                tell(f"{job.name}: {news}")
    return process.returncode
