"""Learning at a glance: several checkpoints of a run play one stage, as ghosts in one film."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mario_ppo.agents.model import read_model
from mario_ppo.base.files import exists
from mario_ppo.config.trust import Named
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Rom
from mario_ppo.errors import InputError
from mario_ppo.evaluation.recording import record_episode
from mario_ppo.evaluation.settings import Mode
from mario_ppo.runs.folder import RunFolder

if TYPE_CHECKING:
    from mario_ppo.viewing.watching import Viewing


def show_ghosts(
    run: Path,
    count: int,
    viewing: "Viewing",
    stage: str,
    mode: Mode,
    seed: int = 0,
    backend: Backend = "auto",
    named: Named | None = None,
    rom: Rom | None = None,
) -> None:
    """Each plays the first episode that `eval` would. They are spread evenly, from the oldest to the latest."""
    folder, replays = RunFolder(run), {}
    files = [*folder.numbered(), *filter(exists, [folder.latest])]
    for place in np.linspace(0, len(files) - 1, min(count, len(files))).round().astype(int):
        model = read_model(files[place], named, rom=rom)
        recording = record_episode(model.policy, model.task(stage, mode, backend), mode, seed)
        replays[f"step {model.steps or 0:,}"] = recording.replay
    if len(replays) < 2:
        raise InputError(
            f"--ghosts needs a run folder with several checkpoints, and {run} is not one: "
            "train with --save-interval 20 --keep-checkpoints 100"
        )
    viewing.show_ghosts(replays, backend, f"{stage}, {mode}, {len(replays)} checkpoints")
