"""What scripts/check-kills runs."""

import collections
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.running import alive, outcome, rows, run, signal_group, small_run, started, wait_until

SETTINGS = {"save_seconds": 0, "save_interval": 7, "hidden": 64}  # a save after every update, so that kills meet saves


def kill_once(folder, chance):
    """Gives what happened."""
    number = chance.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
    moment = chance.choice(["starting", "training", "training", "saving", "saving"])
    with started(*small_run(folder, 10**6, **SETTINGS), "--resume") as process:
        if moment == "starting":
            time.sleep(chance.uniform(0.5, 4))
        else:
            assert "warning" not in process.stderr.readline()
            process.stderr.readline()  # the first update is done
            time.sleep(chance.uniform(0, 0.4))
        while moment == "saving" and not any(folder.glob("checkpoints/.partial-*")):
            assert process.poll() is None
        children = process.children(recursive=True)
        process.kill() if number == signal.SIGKILL else signal_group(process, number)
        _, errors = process.communicate(timeout=60)
    assert process.returncode in (-number, 128 + number), errors
    assert "warning" not in errors, errors
    wait_until(lambda: not alive(children), 20)
    return f"{number.name} while {moment}"


def main(kills):
    with tempfile.TemporaryDirectory() as work:
        broken, whole, chance = Path(work, "broken"), Path(work, "whole"), random.Random(0)
        counts = collections.Counter(kill_once(broken, chance) for _ in range(kills))
        updates = len(rows(broken / "metrics.csv")) + 5
        for folder in broken, whole:
            run(*small_run(folder, updates, **SETTINGS), "--resume", check=True)
        assert outcome(broken) == outcome(whole)
    print(*(f"{count} x {what}" for what, count in sorted(counts.items())), sep="\n")
    print(f"After {kills} kills and {updates} updates, weights, tables and TensorBoard equal an unbroken run's.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
