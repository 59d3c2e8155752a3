"""Memory and time per update over a long run: python benchmarks/long_run.py SECONDS RUN_DIR [more flags for train]"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from mario_ppo.game.consoles import Consoles
from mario_ppo.game.stages import ALL_STAGES
from mario_ppo.runs.table import read_rows
from mario_ppo.trainer.benchmarks import total_memory

PARTS = 10  # the first is warm-up


def yardstick():
    """The processor time of a fixed piece of work. A shared machine's own speed drifts, and this drifts with it."""
    consoles, eight = Consoles("native", 8), np.arange(8)
    while True:
        started = time.thread_time()
        for console in eight:
            consoles.start(console, ALL_STAGES[0])
        for _ in range(50):
            consoles.advance(eight, np.zeros(8, np.uint8))
        yield time.thread_time() - started


def parts(values):
    return [values[len(values) * part // PARTS : len(values) * (part + 1) // PARTS] for part in range(PARTS)]


def main(seconds, folder, *flags):
    command = [sys.executable, "-m", "mario_ppo", "train", "--no-stop-when-solved", "--total-steps", "1e12"]
    trainer = psutil.Popen([*command, "--max-seconds", seconds, "--run-dir", folder, *flags])
    memory, yards, timings = [], [], yardstick()
    while trainer.poll() is None:
        memory.append(total_memory(trainer) / 1e6)
        yards.append(next(timings))
        time.sleep(3)
    rows = list(read_rows(Path(folder, "metrics.csv")))
    print("tenth  median MB  peak MB    ms per update     emulation ms      learning ms    in yardsticks")
    for number, (megabytes, updates, yard) in enumerate(
        zip(parts(memory), parts(rows), parts(yards), strict=True), start=1
    ):
        each = (float(updates[-1]["seconds"]) - float(updates[0]["seconds"])) / (len(updates) - 1)
        split = [
            statistics.fmean(float(row[f"{phase}_seconds"]) for row in updates) for phase in ("emulation", "update")
        ]
        times = [each * 1e3, *(seconds * 1e3 for seconds in split), each / statistics.median(yard)]
        print(f"{number:5} {statistics.median(megabytes):10.0f} {max(megabytes):8.0f}", *(f"{t:16.1f}" for t in times))
    settled = [statistics.median(megabytes) for megabytes in parts(memory)[1:]]
    print(f"{len(rows):,} updates. From the second tenth to the last, memory grew {settled[-1] / settled[0] - 1:.1%}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
