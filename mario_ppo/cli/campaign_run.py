"""One run of a campaign, in a process of its own: train it, store its model, and score that.

The job comes as a line of JSON on standard input. Standard output carries lines for the campaign to show. When it
is no longer read, the run is saved and stops, so it cannot outlive whoever started it.
"""

import contextlib
import dataclasses
import json
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mario_ppo
from mario_ppo.agents.sharing import as_model
from mario_ppo.base.files import Json, write_atomically
from mario_ppo.base.heartbeat import Clock
from mario_ppo.base.machine import set_process_title, usable_cores
from mario_ppo.base.terminal import tell
from mario_ppo.campaign.executors import MODEL_FILE, RESULT_FILE
from mario_ppo.campaign.held_out import read_curves, side_figures
from mario_ppo.campaign.plan import Job
from mario_ppo.campaign.report import PROVENANCE
from mario_ppo.cli import run_command
from mario_ppo.cli.models import start_torch
from mario_ppo.config import Config
from mario_ppo.config.choices import Choices
from mario_ppo.config.trust import CODE_SETTINGS
from mario_ppo.evaluation.settings import ALL_MODES, MODES, SOLVED_EPISODES, SOLVED_RATES, Mode
from mario_ppo.game.stages import Stage
from mario_ppo.runs.checkpoint import Checkpoint
from mario_ppo.runs.folder import FolderInUse, RunFolder
from mario_ppo.runs.recorder import WeightAverage
from mario_ppo.trainer.launch import launch
from mario_ppo.trainer.preparation import Request

if TYPE_CHECKING:
    from mario_ppo.agents.agent import Agent
    from mario_ppo.evaluation.scoring import Score

_CONTROL_EPISODES = 10
_LOCK_SECONDS = 60  # a run whose node was lost may still be saving
_NEWS: queue.SimpleQueue[str] = queue.SimpleQueue()


def _stop_when_unheard(pipe: int) -> None:
    """It writes, since a thread that waits to read from a pipe can hang the loading of a DLL on Windows."""
    with contextlib.suppress(OSError):
        while os.write(pipe, b"\n"):
            with contextlib.suppress(queue.Empty):
                os.write(pipe, _NEWS.get(timeout=0.2).encode())
    signal.raise_signal(signal.SIGTERM)


def _announce(news: str) -> None:
    """In the run's log, and on the campaign's terminal."""
    tell(news)
    _NEWS.put(news)


def _train(job: Job, folder: Path, **changes: int) -> Json:
    init_from = Path(job.init_from) if job.init_from and not RunFolder(folder).resumable() else None
    request = Request(Choices(job.values | changes), folder, resume=True, init_from=init_from)
    for _ in range(_LOCK_SECONDS):
        try:
            return launch(request)
        except FolderInUse:
            time.sleep(1)
    return launch(request)


def _stored_model(job: Job, folder: Path, checkpoint: Checkpoint) -> "Agent":
    write_atomically(folder / MODEL_FILE, as_model(checkpoint).to_bytes())
    start_torch()
    named = {name: job.values[name] for name in (*CODE_SETTINGS, "env_arg", "rom") if name in job.values}
    return mario_ppo.load(folder / MODEL_FILE, **named)


def _played(job: Job) -> tuple[Stage, ...]:
    return Config().updated(job.values).game.played_stages


def _score(job: Job, agent: "Agent", mode: Mode, stage: Stage | None = None, **options: Any) -> "Score":
    """The stage is always named, since a stored model does not say where its level's file is."""
    cores, name = usable_cores(job.values["max_cores"]), job.values.get("env") or str(stage or _played(job)[0])
    options = {"episodes": job.episodes, "workers": cores if cores > 1 else 0} | options
    return agent.score(mode, stage=name, **options)


def _scores(job: Job, agent: "Agent", modes: Sequence[Mode], episodes: int, seed: int = 0) -> list["Score"]:
    scores = []
    for number, mode in enumerate(modes, start=1):
        _announce(f"{'checking' if seed else 'scoring'} its model in {mode} mode ({number} of {len(modes)})")
        scores.append(_score(job, agent, mode, episodes=episodes, seed=seed))
    return scores


def _last_mean(folder: Path) -> Checkpoint:
    last = RunFolder(folder).read_latest()
    return dataclasses.replace(last, weights=WeightAverage.stored_in(last).weights)


def _better_of_best_and_last(job: Job, folder: Path, seed: int) -> Checkpoint:
    """Far from the marks the evaluator plays few episodes, so its best policy may only have been its luckiest."""
    best, last = RunFolder(folder).read_any(), _last_mean(folder)
    if best.progress["update"] == last.progress["update"]:
        return best

    def clears(checkpoint: Checkpoint) -> float:
        scores = _scores(job, _stored_model(job, folder, checkpoint), ALL_MODES[1:], job.episodes, seed)
        return sum(score.clear_rate for score in scores)

    return max(best, last, key=clears)


def _train_until_confirmed(job: Job, folder: Path) -> tuple[Json, "Agent"]:
    """A run that met its marks by luck goes on, and must then meet them over more episodes.

    The checks have seeds of their own, so those of the final scores have had no say in any choice.
    """
    from mario_ppo.evaluation.scoring import is_solved

    episodes = Config().updated(job.values).evaluation.eval_episodes
    while True:
        summary = _train(job, folder, eval_episodes=episodes)
        is_mario, seed = not job.values.get("env"), summary["update"] + 1
        if is_mario and not summary["met_marks"]:
            return summary, _stored_model(job, folder, _better_of_best_and_last(job, folder, seed))
        agent = _stored_model(job, folder, RunFolder(folder).read_best())
        if summary["ended"] != "solved" or not is_mario:
            return summary, agent
        if is_solved(_scores(job, agent, list(SOLVED_RATES), SOLVED_EPISODES, seed)):
            return summary, agent
        _announce("it met its marks, but is not solved on fresh seeds, so it goes on")
        episodes += SOLVED_EPISODES


def _final_scores(job: Job, agent: "Agent") -> Json:
    from mario_ppo.evaluation.scoring import is_solved

    scores = _scores(job, agent, MODES[:2] if job.values.get("env") else ALL_MODES, job.episodes)
    figures: Json = {
        f"{s.mode}_{name}": getattr(s, name) for s in scores for name in ("clear_rate", "mean_x", "mean_return")
    }
    if job.values.get("env"):
        return {name: value for name, value in figures.items() if name.endswith("return")}
    _announce("scoring its model with a frozen picture" + ", and on nes-py" * bool(scores[0].clear_rate))
    control = _score(
        job, agent, "sampled", episodes=min(job.episodes, _CONTROL_EPISODES), workers=0, frozen_picture=True
    )
    figures["frozen_picture_clear_rate"] = control.clear_rate
    if scores[0].clear_rate:
        figures["nes_py_greedy_clear_rate"] = _score(job, agent, "greedy", backend="nes-py").clear_rate
    return figures | side_figures("sampled", scores[1:2]) | {"solved": is_solved(scores)}


def _sampled(job: Job, agent: "Agent", side: str, stages: Sequence[Stage]) -> Json:
    _announce(f"scoring its model on {'what was held out' if side == 'held_out' else 'what it trained on'}")
    return side_figures(side, [_score(job, agent, "sampled", stage) for stage in stages])


def _train_and_score(job: Job, folder: Path) -> tuple[Json, Json]:
    """The run's summary, and its scores. No score chooses the model of a run that is there to measure a method."""
    config = Config().updated(job.values)
    played, held_out = config.game.played_stages, config.held_out_stages
    has_several = len(played) > 1 or played[0].is_set
    if has_several or (held_out and not config.run.stop_when_solved):
        summary = _train(job, folder)
        agent = _stored_model(job, folder, _last_mean(folder))
    else:
        summary, agent = _train_until_confirmed(job, folder)
    scores = _sampled(job, agent, "sampled", played) if has_several else _final_scores(job, agent)
    if held_out:
        scores |= _sampled(job, agent, "held_out", held_out) | {"curves": read_curves(folder)}
    return summary, scores


def main(words: Sequence[str]) -> None:
    folder, job = Path(words[0]), Job(**json.loads(sys.stdin.readline()))
    set_process_title(f"learner: {job.name}")
    threading.Thread(target=_stop_when_unheard, args=(os.dup(1),), daemon=True).start()
    os.dup2(2, 1)  # whatever else is printed goes to the log
    run, clock = RunFolder(folder), Clock()
    earlier_seconds = run.read_latest().progress.get("seconds", 0) if run.resumable() else 0
    summary, scores = _train_and_score(job, folder)
    result = {name: summary[name] for name in ("ended", "steps", "guide_used", "weights_sha256")} | scores
    origin = "teachers_sha256", "started_from", *PROVENANCE
    result |= {name: value for name, value in run.read_latest().about.items() if name in origin}
    write_atomically(folder / RESULT_FILE, json.dumps(result | {"seconds": earlier_seconds + clock.seconds}).encode())


if __name__ == "__main__":
    sys.exit(run_command(main, sys.argv[1:]))
