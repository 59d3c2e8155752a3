"""Speed and memory, measured on the real code."""

import contextlib
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import psutil

from mario_ppo.base.files import Json
from mario_ppo.config import Config
from mario_ppo.config.choices import Choices
from mario_ppo.config.presets import PRESETS
from mario_ppo.emulator import native_is_built
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.table import read_rows
from mario_ppo.trainer.launch import launch
from mario_ppo.trainer.preparation import Request
from mario_ppo.workers.pool import Pool

PHASES = ("emulation", "inference", "update", "waiting")

_TURNS = 5  # the pools take turns, so that a change in the machine's speed meets them all


def _random_play_rates(pools: list[Pool], seconds: float) -> list[float]:
    """Steps a second with random actions, with rules, rewards, observations and restarts included."""
    actions = np.random.default_rng(0)
    steps, spent = np.zeros(len(pools)), np.zeros(len(pools))
    for pool in pools:
        pool.load()
    for _ in range(_TURNS):
        for index, pool in enumerate(pools):
            started = time.perf_counter()
            while (elapsed := time.perf_counter() - started) < seconds / _TURNS:
                pool.step(actions.integers(pool.spec.actions, size=pool.count))
                steps[index] += pool.count
            spent[index] += elapsed
    return [float(rate) for rate in steps / spent]


def bench_emulator(seconds: float) -> list[Json]:
    cases = [
        (backend, preset) for backend in ["native"] * native_is_built() + ["nes-py"] for preset in ("fast", "classic")
    ]
    configs = [Config().updated(PRESETS[preset] | {"backend": backend}) for backend, preset in cases]
    counts = [1 if config.run.backend == "nes-py" else config.rollout.consoles for config in configs]
    pools = [Pool(config.task, count, seed=0, workers=0) for config, count in zip(configs, counts, strict=True)]
    rates = dict(zip(cases, _random_play_rates(pools, seconds), strict=True))
    return [
        {"backend": backend, "preset": preset, "steps_per_second": rate, "times_nes_py": rate / rates["nes-py", preset]}
        for (backend, preset), rate in rates.items()
    ]


def bench_workers(seconds: float) -> list[Json]:
    config = Config()
    cases = [(workers, times * config.rollout.consoles) for workers, times in ((1, 1), (2, 1), (2, 2), (2, 10))]
    with contextlib.ExitStack() as stack:
        pools = [stack.enter_context(Pool(config.task, consoles, 0, workers)) for workers, consoles in cases]
        rates = _random_play_rates(pools, seconds)
    return [
        {"workers": workers, "consoles": consoles, "steps_per_second": rate, "times_one_worker": rate / rates[0]}
        for (workers, consoles), rate in zip(cases, rates, strict=True)
    ]


def total_memory(process: psutil.Process) -> int:
    """Bytes in a process and its children: proportional set size, or resident where the system has none."""
    total = 0
    for member in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            usage = member.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
    return total


@contextlib.contextmanager
def _memory_samples() -> Iterator[list[int]]:
    samples, done = [0], threading.Event()

    def sample() -> None:
        while not done.wait(1):
            samples.append(total_memory(psutil.Process()))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def bench_train(values: Mapping[str, object], seconds: float) -> Json:
    """A real run in a temporary folder. The first fifth of its updates are warm-up."""
    if values.get("compile"):
        # Compiling can outlast the whole measurement, so one update fills torch's caches first.
        with tempfile.TemporaryDirectory() as folder:
            launch(Request(Choices({**values, "total_steps": 1, "eval_share": 0}), Path(folder), resume=True))
    with tempfile.TemporaryDirectory() as folder, _memory_samples() as memory:
        measured = {"guide": "off", **values, "max_seconds": seconds, "stop_when_solved": False}
        summary = launch(Request(Choices(measured), Path(folder), resume=True))  # ranks refuse a run that cannot resume
        if "steps" not in summary:  # rank 0 measures for all
            return {}
        rows = list(read_rows(RunFolder(Path(folder)).metrics))
        evaluating = sum(float(row["cpu_seconds"]) for row in read_rows(RunFolder(Path(folder)).evaluations))
    rows = rows[(len(rows) + 3) // 5 :]
    rate = statistics.harmonic_mean([float(row["steps_per_second"]) for row in rows] or [0])
    elapsed = len(rows) * summary["steps"] / summary["update"] / rate if rows else 1
    shares = {f"{phase}_share": sum(float(row[f"{phase}_seconds"]) for row in rows) / elapsed for phase in PHASES}
    return {
        **{name: summary[name] for name in ("backend", "device")},
        "steps_per_second": rate,
        **shares,
        "recording_share": 1 - shares["waiting_share"] - shares["update_share"],  # copying the state, logging, saving
        "evaluator_cores": evaluating / summary["seconds"],
        "peak_megabytes": max(memory) / 1e6,
    }
