"""Memory and time per update over a long run: python benchmarks/long_run.py SECONDS RUN_DIR [more flags for train]"""

import statistics
import sys
import time
from pathlib import Path

import psutil

from mario_ppo.benchmarks import total_memory
from mario_ppo.runs.table import read_rows

PARTS = 10  # the first is warm-up


def parts(values):
    return [values[len(values) * part // PARTS : len(values) * (part + 1) // PARTS] for part in range(PARTS)]


def main(seconds, folder, *flags):
    command = [sys.executable, "-m", "mario_ppo", "train", "--no-stop-when-solved", "--total-steps", "1e12"]
    trainer = psutil.Popen([*command, "--max-seconds", seconds, "--run-dir", folder, *flags])
    memory = []
    while trainer.poll() is None:
        memory.append(total_memory(trainer) / 1e6)
        time.sleep(3)
    rows = list(read_rows(Path(folder, "metrics.csv")))
    print("tenth  median MB  peak MB    ms per update     emulation ms      learning ms")
    for number, (megabytes, updates) in enumerate(zip(parts(memory), parts(rows), strict=True), start=1):
        each = (float(updates[-1]["seconds"]) - float(updates[0]["seconds"])) / (len(updates) - 1)
        split = [
            statistics.fmean(float(row[f"{phase}_seconds"]) for row in updates) for phase in ("emulation", "update")
        ]
        times = " ".join(f"{value * 1e3:16.1f}" for value in (each, *split))
        print(f"{number:5} {statistics.median(megabytes):10.0f} {max(megabytes):8.0f} {times}")
    settled = [statistics.median(megabytes) for megabytes in parts(memory)[1:]]
    print(f"{len(rows):,} updates. From the second tenth to the last, memory grew {settled[-1] / settled[0] - 1:.1%}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
