"""Where a campaign's jobs run: each in a process of its own, on this machine or on Ray.

An executor's `run` gives each job's outcome as it finishes. Closing that generator saves and stops the runs.
"""

import contextlib
import json
import logging
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mario_ppo.base.files import Json, exists
from mario_ppo.base.terminal import pip_install, tell
from mario_ppo.campaign.plan import Job
from mario_ppo.errors import InputError

MODEL_FILE, RESULT_FILE, LOG_FILE = "model.safetensors", "result.json", "log.txt"

_ATTEMPTS = 3  # if the process is stopped from outside
_NODE_LOSSES = 5  # that one run may suffer
_log = logging.getLogger(__name__)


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
                result = json.loads((folder / RESULT_FILE).read_bytes())
                return Finished(job, result, (folder / MODEL_FILE).read_bytes())
            log = (folder / LOG_FILE).read_text("utf-8", "replace").replace(str(runs), runs.name)
        except OSError as error:
            return Finished(job, {"error": str(error)})
        cause = ["", *log.splitlines()][-1].removeprefix("error: ") if code in (1, 2) else f"exit code {code}"
        return Finished(job, {"error": cause})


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


@dataclass(frozen=True)
class Local:
    at_once: int
    gpus: Sequence[str]

    def run(self, jobs: Sequence[Job], runs: Path, marker: str) -> Generator[Finished, None, None]:
        free_gpus: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        for place in range(self.at_once):
            free_gpus.put(self.gpus[place % len(self.gpus)] if self.gpus else None)
        stop = threading.Event()

        def on_a_free_gpu(job: Job) -> Finished:
            gpu = free_gpus.get()
            try:
                return carry_out(job, runs, marker, gpu, stop)
            finally:
                free_gpus.put(gpu)

        threads = ThreadPoolExecutor(self.at_once)
        try:
            for future in as_completed([threads.submit(on_a_free_gpu, job) for job in jobs]):
                yield future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            stop.set()
            threads.shutdown()


def _until_cancelled(job: Job, runs: Path, marker: str, gpu: str | None) -> Finished:
    """Ray cancels a task by calling its handler of SIGINT, which a node started in the background does not have."""
    stop = threading.Event()
    before = signal.signal(signal.SIGINT, lambda *_: stop.set())
    try:
        return carry_out(job, runs, marker, gpu, stop)
    finally:
        signal.signal(signal.SIGINT, before)


class OnRay:
    def __init__(self, address: str, cpus: int, gpus: float) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise InputError(f"--ray needs the ray extra: run {pip_install('ray')}") from None
        self._ray: Any = ray
        self._cpus, self._gpus = cpus, gpus
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError):
            raise InputError(f"there is no Ray cluster at {address}: start one with ray start --head") from None
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        if not any(node.get("CPU", 0) >= cpus and node.get("GPU", 0) >= gpus for node in nodes):
            _log.warning("no node has %s CPUs and %s GPUs for a run; waiting for one", cpus, gpus)

    def run(self, jobs: Sequence[Job], runs: Path, marker: str) -> Generator[Finished, None, None]:
        ray = self._ray
        task = ray.remote(num_cpus=self._cpus, num_gpus=self._gpus, max_retries=_NODE_LOSSES)(_until_cancelled)
        gpu = None if self._gpus else ""  # Ray shows every GPU to a task that has reserved none
        waiting = {task.remote(job, runs, marker, gpu): job for job in jobs}
        try:
            while waiting:
                for done in ray.wait(list(waiting), timeout=1)[0]:  # briefly, so that a signal is seen
                    job = waiting.pop(done)
                    try:
                        yield ray.get(done)
                    except ray.exceptions.RayError as error:
                        yield Finished(job, {"error": str(error).strip().splitlines()[-1]})
        finally:
            # A worker that Ray ends kills its children outright, so each task must first have stopped its run.
            unstopped = list(waiting)
            while unstopped:
                for running in unstopped:
                    ray.cancel(running)
                unstopped = ray.wait(unstopped, num_returns=len(unstopped), timeout=1)[1]
            ray.shutdown()


Executor = Local | OnRay
