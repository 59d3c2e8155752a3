"""Wall time from launch to the first greedy clear and to solved, one run at a time.

python benchmarks/time_to_clear.py --stages 1-1 --seeds 0 1 2 3 4 --out runs/timing [more flags for train]
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from pathlib import Path


def measure(stage, seed, folder, flags):
    world, number = stage.split("-")
    command = [sys.executable, "-m", "mario_ppo", "train", "--world", world, "--stage", number, "--seed", str(seed)]
    started = time.monotonic()
    subprocess.run([*command, "--run-dir", folder, *flags], check=True, capture_output=True)
    wall = time.monotonic() - started
    summary = json.loads((folder / "summary.json").read_text())
    # Whatever the run's own clock missed, shutting down included, is charged to its start.
    greedy = (summary["first_greedy_clear_seconds"] or math.inf) + wall - summary["seconds"]
    return greedy, wall if summary["solved"] else math.inf, summary["steps"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--stages", nargs="+", default=["1-1"])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--out", type=Path, default=Path("runs/timing"))
    options, flags = parser.parse_known_args()
    for stage in options.stages:
        results = []
        for seed in options.seeds:
            results.append(measure(stage, seed, options.out / f"{stage}_seed{seed}", flags))
            print(
                "{} seed {}: greedy {:.0f} s, solved {:.0f} s, {:,} steps".format(stage, seed, *results[-1]), flush=True
            )
        medians = map(statistics.median, zip(*results, strict=True))
        print("{} median: greedy {:.0f} s, solved {:.0f} s, {:,.0f} steps".format(stage, *medians), flush=True)


if __name__ == "__main__":
    main()
