"""Where a campaign's jobs run. An executor gives each one's outcome as it finishes."""

import logging
import os
import queue
import signal
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from mario_ppo.base.terminal import pip_install
from mario_ppo.campaign.job import Finished, carry_out
from mario_ppo.campaign.plan import Job
from mario_ppo.errors import InputError

_NODE_LOSSES = 5  # that one run may suffer


class Executor(Protocol):
    def run(self, jobs: Sequence[Job], runs: Path, marker: str) -> Generator[Finished, None, None]:
        """Closing the generator saves and stops the runs."""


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
        self._needs = {"CPU": cpus, "GPU": gpus}
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError):
            raise InputError(f"there is no Ray cluster at {address}: start one with ray start --head") from None
        if not any(self._fits(node["Resources"]) for node in self._ray.nodes() if node["Alive"]):
            logging.getLogger(__name__).warning(
                "no node has %s CPUs and %s GPUs for a run; waiting for one", cpus, gpus
            )

    def run(self, jobs: Sequence[Job], runs: Path, marker: str) -> Generator[Finished, None, None]:
        ray, needs = self._ray, self._needs
        task = ray.remote(num_cpus=needs["CPU"], num_gpus=needs["GPU"], max_retries=_NODE_LOSSES)(_until_cancelled)
        gpu = None if needs["GPU"] else ""  # Ray shows every GPU to a task that has reserved none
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

    def _fits(self, resources: dict[str, float]) -> bool:
        return all(resources.get(name, 0) >= need for name, need in self._needs.items())
