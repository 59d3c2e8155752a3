"""What resuming and plotting cost as a run grows: python benchmarks/long_history.py FOLDER [build]

It makes runs of 10,000 and 100,000 updates in FOLDER, unless they are there. Each is a real run of one update,
whose rows and events are then repeated through the real writers. With `build`, it stops before measuring.
"""

import dataclasses
import os
import subprocess
import sys
import time
from pathlib import Path

from mario_ppo.runs import metrics
from mario_ppo.runs.dashboards import Board, Source
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.table import Table, open_tables, read_rows

LENGTHS = 10_000, 100_000
STEPS_PER_UPDATE = 2048  # as with the default settings
EPISODES_PER_UPDATE = 20


def measured(*words):
    """The seconds and the peak megabytes of a command."""
    started = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "mario_ppo", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, words
    return time.monotonic() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def build(folder, updates):
    measured("train", "--run-dir", folder.path, "--total-steps", 1, "--workers", 0, "--eval-share", 0)
    row = {name: float(value or 0.5) for name, value in next(read_rows(folder.metrics)).items()}
    episode = {"world": 1, "stage": 1, "start": "stage", "outcome": "died", "steps": 100, "reward": 12.345678}
    tables = Table(folder.metrics, metrics.METRICS, 1, []), Table(folder.episodes, metrics.EPISODES, 1, [])
    open_tables(tables)
    board = Board(folder.tensorboard, {"train": Source(folder.metrics, 1)})
    for update in range(2, updates + 1):
        row |= {"update": update, "steps": update * STEPS_PER_UPDATE}
        tables[0].append([row])
        tables[1].append(episode | {"update": update, "x": 150 * each} for each in range(EPISODES_PER_UPDATE))
        board.add("train", row)
        if update % 1000 == 0:
            for table in tables:
                table.flush()
    latest = folder.read_latest()
    progress = latest.progress | {"update": updates, "steps": updates * STEPS_PER_UPDATE}
    folder.write_latest(dataclasses.replace(latest, progress=progress))


def main(place, only_build=None):
    folders = {updates: RunFolder(Path(place, str(updates))) for updates in LENGTHS}
    for updates, folder in folders.items():
        if not folder.resumable():
            build(folder, updates)
    for updates, folder in () if only_build else folders.items():
        one_more = folder.read_latest().progress["steps"] + 1
        resuming = measured("train", "--resume", folder.path, "--total-steps", one_more)
        plotting = measured("plot", folder.path, "--out", folder.path / "plot.pdf")
        for name, (seconds, megabytes) in ("resume, train one update and end", resuming), ("plot", plotting):
            print(f"{updates:7,} updates: {seconds:5.1f} s {megabytes:5.0f} MB  {name}")


if __name__ == "__main__":
    main(*sys.argv[1:])
