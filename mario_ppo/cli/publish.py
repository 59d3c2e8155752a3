"""mario-ppo publish"""

import contextlib
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mario_ppo.agents import hub
from mario_ppo.agents.description import describe
from mario_ppo.agents.folders import find_checkpoint
from mario_ppo.agents.sharing import for_sharing
from mario_ppo.base.files import check_output, exists, is_folder, write_atomically
from mario_ppo.base.machine import usable_cores
from mario_ppo.base.settings import Values, setting
from mario_ppo.base.terminal import command_line, say, tell
from mario_ppo.cli.checkpoint_options import SharingOptions
from mario_ppo.cli.parsing import parse
from mario_ppo.config.sharing import with_env_args
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import MODES, SOLVED_EPISODES

if TYPE_CHECKING:
    from mario_ppo.agents.agent import Agent

_FILM_SECONDS = 40


@dataclass(frozen=True)
class Options(SharingOptions):
    repo: str | None = setting(None, "The repository on the Hugging Face Hub, as USER/REPO. It is made if need be.")
    private: bool = setting(False, "Make it private. Without this, a new repository gets its owner's default.")
    out: Path | None = setting(None, "Upload nothing, and write the files to this new folder to look at.")
    episodes: int = setting(SOLVED_EPISODES, "Episodes in each mode, for the scores on the card.", 1, 1_000_000)
    workers: int | Literal["auto"] = setting("auto", "Processes that run the game.", 0, 1024)


def _film(agent: "Agent", path: Path) -> bool:
    """Gives whether there is a film, since not every other game can draw itself."""
    try:
        with contextlib.closing(agent.make_env()) as env:
            steps = int(_FILM_SECONDS * env.metadata["render_fps"])
        agent.watch(video=path, max_steps=steps)
    except InputError:
        logging.getLogger(__name__).warning("%s gives no picture, so there is no film", agent.stages[0])
        return False
    return True


def _write_repository(folder: Path, repo: str, options: Options) -> Values:
    """Gives the shared settings. The scores come from the written file, so anyone who loads it gets them."""
    from mario_ppo.agents.agent import load
    from mario_ppo.agents.card import FILM_FILE, model_card, needed_to_load

    path, stage = options.path, options.chosen_stage
    source = load(path, stage=str(stage) if stage else None, **options.named)
    stages, env_arg = source.stages, with_env_args(source.settings["env_arg"], options.env_arg, path)
    shared = for_sharing(find_checkpoint(path, stage), options.share_env_arg)
    write_atomically(file := folder / hub.MODEL_FILE, shared.to_bytes())
    model, scores = describe(file), []
    needs: Values = needed_to_load(model.settings) | {"env_arg": env_arg}
    agent = load(file, **needs)
    workers = usable_cores() if options.workers == "auto" else options.workers
    for each in stages:
        tell(f"Scoring {each}")
        modes = MODES[:2] if model.env else MODES
        scores += [agent.score(mode, stage=each, episodes=options.episodes, workers=workers) for mode in modes]
    write_atomically(folder / "README.md", model_card(repo, model, scores, _film(agent, folder / FILM_FILE)).encode())
    return model.settings


def main(words: Sequence[str]) -> None:
    options = parse("publish", Options, words)
    if not (options.checkpoint and options.repo):
        raise InputError("publish needs a model and a place: give --checkpoint FILE_OR_RUN_DIR and --repo USER/REPO")
    repo = hub.repo_id(options.repo)

    from mario_ppo.agents.card import eval_words
    from mario_ppo.learning.device import set_up_torch

    set_up_torch(threads=1)
    if out := options.out:
        if exists(out) and (not is_folder(out) or any(out.iterdir())):
            raise InputError(f"{out} is in use: give --out a new or empty folder")
        check_output(out / hub.MODEL_FILE, [".safetensors"])
        _write_repository(out, repo, options)
        say(f"Wrote {', '.join(map(str, sorted(out.iterdir())))}. To upload them, leave out --out.")
        return
    hub.check_logged_in()
    with tempfile.TemporaryDirectory() as folder:
        settings = _write_repository(Path(folder), repo, options)
        address, is_private = hub.upload(Path(folder), repo, options.private)
    say(f"Published the agent at {address}, which is {'private' if is_private else 'public'}")
    say(f"Next: {command_line(*eval_words(repo, settings))}")
