"""mario-ppo info, export and publish, and the options of every command that reads a checkpoint."""

import contextlib
import json
import logging
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import mario_ppo
from mario_ppo.agents.description import (
    FILM_FILE,
    Description,
    describe,
    eval_words,
    model_card,
    needed_to_load,
    score_cells,
)
from mario_ppo.agents.folders import checkpoint_for, find_checkpoint, stage_files
from mario_ppo.agents.sharing import (
    MODEL_FILE,
    as_model,
    check_logged_in,
    for_sharing,
    is_onnx,
    repo_id,
    upload,
)
from mario_ppo.base.files import check_output, exists, is_folder, write_atomically
from mario_ppo.base.machine import usable_cores
from mario_ppo.base.settings import Values, setting
from mario_ppo.base.terminal import command_line, say, say_written, tell, text_table
from mario_ppo.config import Config
from mario_ppo.config.sharing import LEFT_OUT, with_env_args
from mario_ppo.config.trust import CODE_SETTINGS
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import MODES, SOLVED_EPISODES, Mode
from mario_ppo.game.stages import Stage

if TYPE_CHECKING:
    from mario_ppo.agents.agent import Agent
    from mario_ppo.evaluation.scoring import Score

_CHECKPOINT_HELP = (
    "A checkpoint, a run folder, a folder of models, builtin:stages, builtin:game, builtin:general or hf://USER/REPO."
)
_ABOUT_SCORES = "These scores are from training, and chose the checkpoint. mario-ppo eval plays fresh episodes."
_FILM_SECONDS = 40


def start_torch() -> None:
    """For playing a policy. Importing torch takes seconds, so a command first checks all that it can."""
    from mario_ppo.learning.device import set_up_torch

    set_up_torch(threads=1)


@dataclass(frozen=True)
class CodeOptions:
    """The flags of `train` that name a user's code. Repeating one allows that import."""

    env: str | None = setting(None, "If the policy was trained on MODULE:ID, repeat that here to allow the import.")
    env_arg: tuple[str, ...] = setting((), "The game's arguments that a shared file leaves out, each as KEY=VALUE.")
    encoder: str | None = setting(None, "If its encoder is MODULE:NAME, repeat that here to allow the import.")
    extra_loss: tuple[str, ...] = setting((), "Its extra losses may be repeated here too. Playing never uses them.")
    extra_reward: tuple[str, ...] = setting((), "Repeat its extra rewards to have them paid, at their stored weights.")

    @property
    def named(self) -> Values:
        return {name: getattr(self, name) for name in (*CODE_SETTINGS, "env_arg")}


@dataclass(frozen=True)
class OneModel:
    checkpoint: Path | None = setting(None, _CHECKPOINT_HELP)
    world: int | None = setting(None, "With --stage, the model to take from a folder of models.", 1, 8)
    stage: int | None = setting(None, "The stage of that world.", 1, 4)

    @property
    def chosen_stage(self) -> Stage | None:
        if (self.world is None) != (self.stage is None):
            raise InputError("--world and --stage go together: give both")
        return Stage(self.world, self.stage) if self.world and self.stage else None

    @property
    def path(self) -> Path:
        if not self.checkpoint:
            raise InputError("no checkpoint was given: add --checkpoint FILE_OR_RUN_DIR")
        return checkpoint_for(self.checkpoint, self.chosen_stage)


@dataclass(frozen=True)
class SharingOptions(CodeOptions, OneModel):
    share_env_arg: tuple[str, ...] = setting((), "The keys of the game's arguments whose text others may see.")

    def load(self) -> "Agent":
        stage = self.chosen_stage
        return mario_ppo.load(self.path, stage=str(stage) if stage else None, **self.named)


@dataclass(frozen=True)
class ScoringOptions:
    episodes: int = setting(
        SOLVED_EPISODES, "Episodes in each mode. Mario's greedy mode plays a level once.", 1, 1_000_000
    )
    workers: int | Literal["auto"] = setting("auto", "Processes that run the game.", 0, 1024)

    def scores(self, agents: Mapping[str, "Agent"], modes: Sequence[Mode], **how: Any) -> list["Score"]:
        """`agents` has the agent for each stage."""
        scores, how = [], how | {"workers": usable_cores() if self.workers == "auto" else self.workers}
        for number, (stage, agent) in enumerate(agents.items(), start=1):
            if len(agents) > 1:
                tell(f"Scoring {stage} ({number} of {len(agents)})")
            scores += [agent.score(mode, stage=stage, episodes=self.episodes, **how) for mode in modes]
        return scores


@dataclass(frozen=True)
class InfoOptions(OneModel):
    POSITIONAL = "checkpoint"

    json: bool = setting(False, "Print it as JSON, with every setting.")


def _one_model(model: Description) -> str:
    lines = [f"{name:11} {text}" for name, text in ({"checkpoint": model.file} | model.facts()).items()]
    # A stranger's file must not be able to send control codes to the terminal.
    facts = "\n".join(line if line.isprintable() else repr(line)[1:-1] for line in lines)
    if not model.scores:
        return f"{facts}\n\nIt holds no scores. mario-ppo eval measures them."
    return f"{facts}\n\n{text_table(*score_cells(model.scores))}\n{_ABOUT_SCORES}"


def _many_models(models: dict[str, Description]) -> str:
    rows = []
    for stage, model in models.items():
        rates = {score["mode"]: f"{score.get('clear_rate', 0):.0%}" for score in model.scores}
        rows.append([stage, model.facts().get("steps", "-"), *(rates.get(mode, "-") for mode in MODES)])
    return f"{text_table(['stage', 'steps', *MODES], rows)}\n{_ABOUT_SCORES}\nFor one model, add --world and --stage."


def info(options: InfoOptions) -> None:
    if not options.checkpoint:
        raise InputError("no checkpoint was given: run mario-ppo info FILE_OR_RUN_DIR")
    if not options.chosen_stage and (files := stage_files(options.checkpoint)):
        models = {str(each): describe(file) for each, file in files.items()}
        say(json.dumps({"models": list(map(vars, models.values()))}) if options.json else _many_models(models))
    else:
        model = describe(options.path)
        say(json.dumps(vars(model)) if options.json else _one_model(model))


@dataclass(frozen=True)
class ExportOptions(SharingOptions):
    out: Path = setting(Path("policy.onnx"), "The .onnx or .safetensors file to write.")
    sharpness: float | None = setting(None, "For .safetensors: the policy explores less, the higher this is.", 1, 100)


def export(options: ExportOptions) -> None:
    path, stage = options.path, options.chosen_stage
    if not is_onnx(options.out):  # this builds no network, and so needs neither torch nor the user's code
        source = find_checkpoint(path, stage)
        Config.as_written(source, path)  # refuses settings of which we cannot tell whether they may be shared
        write_atomically(options.out, as_model(source, options.sharpness, options.share_env_arg).to_bytes())
    elif options.sharpness:
        raise InputError("--sharpness is for a .safetensors file: write that first, and export it as ONNX")
    else:
        options.load().export(options.out, share_env_arg=options.share_env_arg)
    say_written(options.out)


@dataclass(frozen=True)
class PublishOptions(ScoringOptions, SharingOptions):
    repo: str | None = setting(None, "The repository on the Hugging Face Hub, as USER/REPO. It is made if need be.")
    private: bool = setting(False, "Make it private. Without this, a new repository gets its owner's default.")
    out: Path | None = setting(None, "Upload nothing, and write the files to this new folder to look at.")


def _film(agent: "Agent", stage: str, path: Path) -> bool:
    """Gives whether there is a film, since not every other game can draw itself."""
    try:
        with contextlib.closing(agent.make_env(stage)) as env:
            steps = int(_FILM_SECONDS * env.metadata["render_fps"])
        agent.watch(video=path, stage=stage, max_steps=steps)
    except InputError:
        logging.getLogger(__name__).warning("%s gives no picture, so there is no film", agent.stages[0])
        return False
    return True


def _write_repository(folder: Path, repo: str, options: PublishOptions) -> Values:
    """Gives the shared settings. The scores come from the written file, so anyone who loads it gets them."""
    source = options.load()
    stages, env_arg = source.stages, with_env_args(source.settings["env_arg"], options.env_arg, options.path)
    shared = for_sharing(find_checkpoint(options.path, options.chosen_stage), options.share_env_arg)
    write_atomically(file := folder / MODEL_FILE, shared.to_bytes())
    model = describe(file)
    needs: Values = needed_to_load(model.settings) | {"env_arg": env_arg}
    agent = mario_ppo.load(file, rom=source.settings["rom"] if model.settings["rom"] == LEFT_OUT else None, **needs)
    tell("Scoring it for the card")
    scores = options.scores(dict.fromkeys(stages, agent), MODES[:2] if model.env else MODES)
    if model.settings["levels"] == LEFT_OUT:
        scores = [replace(score, stage=f"level {stages.index(score.stage) + 1}") for score in scores]
    has_film = _film(agent, stages[0], folder / FILM_FILE)
    write_atomically(folder / "README.md", model_card(repo, model, scores, has_film).encode())
    return model.settings


def publish(options: PublishOptions) -> None:
    if not (options.checkpoint and options.repo):
        raise InputError("publish needs a model and a place: give --checkpoint FILE_OR_RUN_DIR and --repo USER/REPO")
    repo = repo_id(options.repo)
    start_torch()
    if out := options.out:
        if exists(out) and (not is_folder(out) or any(out.iterdir())):
            raise InputError(f"{out} is in use: give --out a new or empty folder")
        check_output(out / MODEL_FILE, [".safetensors"])
        _write_repository(out, repo, options)
        say(f"Wrote {', '.join(map(str, sorted(out.iterdir())))}. To upload them, leave out --out.")
        return
    check_logged_in()
    with tempfile.TemporaryDirectory() as folder:
        settings = _write_repository(Path(folder), repo, options)
        address, is_private = upload(Path(folder), repo, options.private)
    say(f"Published the agent at {address}, which is {'private' if is_private else 'public'}")
    say(f"Next: {command_line(*eval_words(repo, settings))}")
