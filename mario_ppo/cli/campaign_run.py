"""One run of a campaign, in a process of its own: train it, store its model, and score that.

The job comes as a line of JSON on standard input. When standard output is no longer read, the run is saved
and stops, so it cannot outlive whoever started it.
"""

import contextlib
import dataclasses
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from mario_ppo.agents.hub import for_sharing
from mario_ppo.base.files import Json, write_atomically
from mario_ppo.base.machine import set_process_title, usable_cores
from mario_ppo.campaign.job import MODEL_FILE, RESULT_FILE
from mario_ppo.campaign.plan import Job
from mario_ppo.cli import run_command
from mario_ppo.config.choices import Choices
from mario_ppo.config.trust import CODE_SETTINGS
from mario_ppo.evaluation.settings import MODES
from mario_ppo.runs.checkpoint import in_half_precision
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.lock import FolderInUse
from mario_ppo.trainer.launch import launch
from mario_ppo.trainer.preparation import Request

_CONTROL_EPISODES = 10
_LOCK_SECONDS = 60  # a run whose node was lost may still be saving


def _stop_when_unheard(pipe: int) -> None:
    """It writes, since a thread that waits to read from a pipe can hang the loading of a DLL on Windows."""
    with contextlib.suppress(OSError):
        while os.write(pipe, b"."):
            time.sleep(0.2)
    signal.raise_signal(signal.SIGTERM)


def _train(job: Job, folder: Path) -> Json:
    for _ in range(_LOCK_SECONDS):
        try:
            return launch(Request(Choices(job.values), folder, resume=True))
        except FolderInUse:
            time.sleep(1)
    return launch(Request(Choices(job.values), folder, resume=True))


def _score(job: Job, model: Path) -> Json:
    from mario_ppo.agents.agent import load
    from mario_ppo.evaluation.scoring import is_solved
    from mario_ppo.learning.device import set_up_torch

    set_up_torch(threads=1)
    named = {name: job.values[name] for name in CODE_SETTINGS if name in job.values}
    agent, cores = load(model, **named), usable_cores(job.values["max_cores"])
    modes = MODES[:2] if job.values.get("env") else MODES
    scores = [agent.score(mode, episodes=job.episodes, workers=cores if cores > 1 else 0) for mode in modes]
    figures: Json = {
        f"{s.mode}_{name}": getattr(s, name) for s in scores for name in ("clear_rate", "mean_x", "mean_return")
    }
    if job.values.get("env"):
        return {name: value for name, value in figures.items() if name.endswith("return")}
    control = agent.score(episodes=min(job.episodes, _CONTROL_EPISODES), frozen_picture=True)
    figures["frozen_picture_clear_rate"] = control.clear_rate
    if scores[0].clear_rate:
        figures["nes_py_greedy_clear_rate"] = agent.score("greedy", backend="nes-py").clear_rate
    return figures | {"solved": is_solved(scores)}


def main(words: Sequence[str]) -> None:
    folder, job = Path(words[0]), Job(**json.loads(sys.stdin.readline()))
    set_process_title(f"learner: {job.name}")
    threading.Thread(target=_stop_when_unheard, args=(os.dup(1),), daemon=True).start()
    os.dup2(2, 1)  # whatever else is printed goes to the log
    summary = _train(job, folder)
    best = for_sharing(RunFolder(folder).read_best())
    model = dataclasses.replace(best, weights=in_half_precision(best.weights))
    write_atomically(folder / MODEL_FILE, model.to_bytes())
    result = {name: summary[name] for name in ("ended", "steps", "seconds", "guide_used", "weights_sha256")}
    write_atomically(folder / RESULT_FILE, json.dumps(result | _score(job, folder / MODEL_FILE)).encode())


if __name__ == "__main__":
    sys.exit(run_command(main, sys.argv[1:]))
