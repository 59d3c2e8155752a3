"""mario-ppo publish"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mario_ppo.agents import hub
from mario_ppo.agents.folders import checkpoint_for, find_checkpoint
from mario_ppo.base.files import check_writable, exists, is_folder
from mario_ppo.base.machine import usable_cores
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import command_line, say
from mario_ppo.cli.checkpoint_options import CHECKPOINT_HELP, CodeOptions, chosen_stage
from mario_ppo.cli.parsing import parse
from mario_ppo.config.trust import code_flags
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import SOLVED_EPISODES


@dataclass(frozen=True)
class Options(CodeOptions):
    checkpoint: Path | None = setting(None, CHECKPOINT_HELP)
    repo: str | None = setting(None, "The repository on the Hugging Face Hub, as USER/REPO. It is made if need be.")
    private: bool = setting(False, "Let only you see the repository.")
    out: Path | None = setting(None, "Upload nothing, and write the files to this new folder to look at.")
    world: int | None = setting(None, "With --stage, the model to take from a folder of models.", 1, 8)
    stage: int | None = setting(None, "The stage of that world.", 1, 4)
    episodes: int = setting(SOLVED_EPISODES, "Episodes in each mode, for the scores on the card.", 1, 1_000_000)
    workers: int | Literal["auto"] = setting("auto", "Processes that run the game.", 0, 1024)


def _check_unused(folder: Path) -> None:
    if exists(folder) and (not is_folder(folder) or any(folder.iterdir())):
        raise InputError(f"{folder} is in use: give --out a new or empty folder")
    check_writable(folder / hub.MODEL_FILE)


def main(words: Sequence[str]) -> None:
    options = parse("publish", Options, words)
    if not (options.checkpoint and options.repo):
        raise InputError("publish needs a model and a place: give --checkpoint FILE_OR_RUN_DIR and --repo USER/REPO")
    repo, stage = hub.repo_id(options.repo), chosen_stage(options.world, options.stage)
    checkpoint = find_checkpoint(path := checkpoint_for(options.checkpoint, stage), stage)

    from mario_ppo.agents.agent import load
    from mario_ppo.agents.publishing import write_repository
    from mario_ppo.learning.device import set_up_torch

    set_up_torch(threads=1)
    # Whatever can be refused is refused now, before the time that scoring takes.
    stages = load(path, stage=str(stage) if stage else None, **options.named).stages
    workers = usable_cores() if options.workers == "auto" else options.workers
    if options.out:
        _check_unused(options.out)
        write_repository(options.out, checkpoint, repo, options.named, options.episodes, workers)
        say(f"Wrote {options.out}. To upload it, leave out --out.")
        return
    hub.check_logged_in()
    with tempfile.TemporaryDirectory() as folder:
        write_repository(Path(folder), checkpoint, repo, options.named, options.episodes, workers)
        address = hub.upload(Path(folder), repo, options.private)
    say(f"Published the agent for {', '.join(stages)} at {address}")
    say(f"Next: {command_line('eval', '--checkpoint', f'hf://{repo}', *code_flags(options.named))}")
