"""Starting the real command, and looking at what it leaves."""

import contextlib
import csv
import json
import os
import subprocess
import sys
import time

import psutil

COMMAND = [sys.executable, "-m", "mario_ppo"]

# Tiny, but with deaths, truncations and sticky frames in it.
SMALL = {"consoles": 4, "rollout_steps": 16, "hidden": 8, "height": 24, "width": 32, "stall_steps": 12}
SMALL |= {"threads": 1, "device": "cpu", "eval_share": 0, "workers": 2, "overlap": True}
STEPS_PER_UPDATE = 64


def flags(values):
    words = []
    for name, value in values.items():
        words += [f"--{'' if value else 'no-'}{name}"] if isinstance(value, bool) else [f"--{name}", str(value)]
    return words


def small_run(folder, updates, **values):
    return ["train", "--run-dir", str(folder), *flags(SMALL | {"total_steps": updates * STEPS_PER_UPDATE} | values)]


def run(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=300, **options)


@contextlib.contextmanager
def started(*words, command=COMMAND, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with psutil.Popen([*command, *map(str, words)], **pipes | options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def rows(path):
    if not path.exists():
        return []
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def wait_for_updates(folder, count):
    wait_until(lambda: len(rows(folder / "metrics.csv")) >= count)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def alive(processes):
    living = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            living += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return living


def signal_group(process, number):
    """As a terminal or a job scheduler does."""
    os.killpg(process.pid, number)


def board_steps(folder, tag):
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    events = (e for path in sorted((folder / "tensorboard").iterdir()) for e in LegacyEventFileLoader(str(path)).Load())
    return [event.step for event in events if any(value.tag == tag for value in event.summary.value)]


def outcome(folder):
    """All that a run leaves which must not depend on how it was stopped and resumed."""
    timeless = [{k: v for k, v in row.items() if "second" not in k} for row in rows(folder / "metrics.csv")]
    return summary(folder)["weights_sha256"], timeless, rows(folder / "episodes.csv"), board_steps(folder, "train/kl")
