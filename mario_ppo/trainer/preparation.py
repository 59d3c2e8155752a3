"""From what the user asked for to a run that can start. All input is checked here, before any process starts."""

import contextlib
import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mario_ppo.agents.folders import checkpoint_for, find_checkpoint
from mario_ppo.base import user_code
from mario_ppo.base.files import Json, check_writable, exists, expanded, is_folder
from mario_ppo.base.machine import versions
from mario_ppo.config import Config, as_meant, warn_of_retired
from mario_ppo.config.choices import Choices, check_one_choice_of_stage, check_storable, is_as_written
from mario_ppo.config.trust import check_trusted
from mario_ppo.emulator.roms import cartridge
from mario_ppo.errors import InputError
from mario_ppo.explore.curriculum import CurriculumState, StageProgress
from mario_ppo.explore.search import require_snapshots
from mario_ppo.game.replay import play_replay, read_replay
from mario_ppo.game.settings import GameSettings
from mario_ppo.game.stages import Stage, levels_checksum
from mario_ppo.levels.generator import VERSION as GENERATOR_VERSION
from mario_ppo.runs.checkpoint import Checkpoint, sha256
from mario_ppo.runs.folder import RunFolder, locked
from mario_ppo.trainer import inheritance
from mario_ppo.trainer.placement import check_machine, policy_on_device
from mario_ppo.trainer.state import TrainingState

if TYPE_CHECKING:
    from mario_ppo.learning.networks.policy import Policy

_MARKS = "sampled_mark", "sticky_mark", "shuffled_mark", "unaided_mark", "eval_episodes", "target_return"
_ORIGIN = "fine_tuned", "started_from", "new_reward"


@dataclass(frozen=True)
class Request:
    choices: Choices
    run_dir: Path | None = None
    resume: bool = False
    """Continue the run in `run_dir` if there is one."""

    init_from: Path | None = None


@dataclass(frozen=True)
class Prepared:
    policy: "Policy"
    folder: RunFolder
    start: Checkpoint
    config_was_edited: bool
    """Whether the user has changed the folder's config.toml, which is about to be written again."""


def prepare(request: Request, ranks: int, stack: contextlib.ExitStack) -> Prepared:
    """The folder stays locked until `stack` closes."""
    if ranks > 1 and not (request.run_dir and request.resume):
        raise InputError("under torchrun a restart must find its run again: add --run-dir DIR --resume")
    folder, stored = RunFolder(request.run_dir) if request.run_dir else None, None
    existed = folder is not None and is_folder(folder.path)
    if folder and existed:
        stack.enter_context(locked(folder.path))
        if request.resume and folder.resumable():
            stored = folder.read_latest()
        else:
            folder.check_unused()
    config, source = _resolve(request, stored)
    check_storable(config)
    _find_user_code(config)
    _check_actions(config)
    check_machine(config)
    if ranks > 1 and config.network.algorithm != "ppo":
        raise InputError(f"{config.network.algorithm} cannot be spread over ranks: start it without torchrun")
    training = TrainingState.from_json(stored.training, config.game.rom) if stored else _given_help(config)
    if config.guidance.guide == "on" or training.coach.routes:
        require_snapshots(config.run.backend, "the guide")
    if training.learner and (before := len(training.other_ranks) + 1) != ranks:
        raise InputError(
            f"this run has {before} ranks, not {ranks}: resume it with as many, or start a new run with --init-from"
        )

    played_on = _played_on(config, stored)
    taught_by = inheritance.teachers_fingerprint(config, stored)
    weights = source.weights if source else None
    config, policy = policy_on_device(config, weights, request.run_dir if stored else request.init_from)
    for shared_folder in filter(None, (config.run.log_path, config.run.saved_path)):
        check_writable(expanded(shared_folder) / "check")
    folder = folder or RunFolder.new(config.title)
    check_writable(folder.latest)
    check_writable(folder.config)
    if not existed:
        stack.enter_context(locked(folder.path))
        folder.check_unused()

    start, values = stored or Checkpoint({}, policy.weights(), {}), config.values()
    earlier = as_meant(start.settings)
    if any(_is_raised(earlier.get(mark, values[mark]), values[mark]) for mark in _MARKS):
        start.progress.update(met_marks=False, solved=False)
    spec = {name: value for name, value in dataclasses.asdict(config.task.spec).items() if name != "side_views"}
    about = {"versions": versions(), **spec, "temperature": config.temperature, **played_on}
    about |= {"teachers_sha256": taught_by} if taught_by else {}
    about |= {name: value for name, value in start.about.items() if name in _ORIGIN}
    if source and not stored:
        new_reward = inheritance.has_own_reward(config, source)
        about |= {"fine_tuned": True, "started_from": sha256(source.weights), "new_reward": new_reward}
    edited = exists(folder.config) and not is_as_written(folder.config, start.settings, values)
    start = Checkpoint(values, start.weights, start.progress, about, start.training or training.to_json())
    return Prepared(policy, folder, start, edited)


def check_on_this_machine(config: Config) -> None:
    """For a run that will start later: whatever can be known to fail without starting it."""
    from mario_ppo.learning.networks.actor_critic import make_policy

    check_storable(config)
    _find_user_code(config)
    _check_actions(config)
    if config.guidance.guide_from:
        _given_help(config)
    _played_on(config, None)
    inheritance.read_teachers(config)
    make_policy(config.task.spec, config.network, seed=0)


def _played_on(config: Config, resumed: Checkpoint | None) -> Json:
    """What tells the cartridge and the levels from any others. A run goes on only with the same ones."""
    if config.other_game.env:
        return {}
    stages = config.game.played_stages
    levels_checksum(config.held_out_stages)  # refuses a file that is missing or faulty
    found = {
        "rom_crc32": cartridge(config.game.rom).checksum,
        "levels_crc32": levels_checksum(stages),
        "generator_version": GENERATOR_VERSION * any(each.is_generated for each in (*stages, *config.held_out_stages)),
    }
    for name, what in ("rom_crc32", config.game.rom), ("levels_crc32", config.game.levels):
        if resumed and resumed.about.get(name, found[name]) != found[name]:
            raise InputError(f"{what} has changed since the run began: put it back, or start anew with --init-from")
    return {name: value for name, value in found.items() if value}


def _find_user_code(config: Config) -> None:
    """Import a user's parts now, so that a wrong name is reported before a run has begun."""
    encoders = filter(user_code.names_module, [config.network.encoder])
    for word in (*encoders, *config.ppo.extra_loss, *config.reward.extra_reward):
        user_code.find(word.partition("=")[0])


def _check_actions(config: Config) -> None:
    if config.network.is_off_policy and not (config.task.spec.continuous and config.task.spec.bounded):
        kind = "unbounded" if config.task.spec.continuous else "discrete"
        raise InputError(
            f"{config.network.algorithm} needs continuous actions with bounds, and {config.title} has {kind} ones: "
            "use --algorithm ppo or a3c"
        )


def _only_stage(choices: Choices) -> Stage | None:
    """The run's stage, unless it has several."""
    place = {name: choices.own[name] for name in ("world", "stage", "stages", "levels", "rom") if name in choices.own}
    first, *others = GameSettings(**place).played_stages
    return None if others else first


def _is_raised(before: object, now: object) -> bool:
    return now > before if isinstance(before, int | float) and isinstance(now, int | float) else now != before


def _resolve(request: Request, stored: Checkpoint | None) -> tuple[Config, Checkpoint | None]:
    """The run's settings, and the checkpoint whose weights it goes on with, unless it starts from nothing."""
    choices = request.choices
    check_one_choice_of_stage(choices.own)
    if stored and request.run_dir:
        warn_of_retired(stored.settings)
        if request.init_from:
            logging.getLogger(__name__).warning("--init-from was not used, as %s holds a run already", request.run_dir)
        if request.init_from or choices.own.get("teachers"):
            choices = inheritance.for_resuming(choices, stored)
        return choices.resuming(Config.stored(stored, request.run_dir, choices.own)), stored
    if choices.own.get("teachers"):
        choices = inheritance.for_student(choices)
    if not request.init_from:
        return choices.config(), None
    choices, source = starting_from(request.init_from, choices)
    return choices.config(), source


def starting_from(path: Path, choices: Choices) -> tuple[Choices, Checkpoint]:
    """What a new run's choices become when it starts from old weights, and the checkpoint that has them."""
    source = find_checkpoint(checkpoint_for(path, _only_stage(choices)))
    inheriting = inheritance.for_fine_tuning(choices, source)
    check_trusted(inheriting.config().values(), choices.own, path)  # its encoder is inherited
    return inheriting, source


def _given_help(config: Config) -> TrainingState:
    """A route or head starts are stored with the run, so resuming needs none of the files that they came from."""
    guidance, stages = config.guidance, config.game.played_stages
    if guidance.guide_from:
        replay = read_replay(path := expanded(guidance.guide_from), config.game.rom)
        if (rom := replay.stage.rom) != config.game.rom:
            raise InputError(f"{path} is of {rom}, not {config.game.rom}: give --rom {rom}")
        same = (
            each
            for each in stages
            if each == replay.stage or (replay.stage.text and each.window == replay.stage.window)
        )
        if not (stage := next(same, None)):
            raise InputError(f"{path} is of {replay.stage}, not {config.title}: give that --world and --stage")
        if replay.random_state or replay.lives:
            raise InputError(f"{path} is of a shuffled episode or a whole game: give one that mario-ppo search writes")
        if (result := play_replay(replay, config.run.backend)).outcome != "cleared":
            raise InputError(f"{path} does not clear {replay.stage}: give one that does, as mario-ppo search writes")
        progress = StageProgress(searched=True, route=replay.frames[: result.steps * replay.frame_skip])
        return TrainingState(coach=CurriculumState(stages={stage: progress}))
    if guidance.assist:
        from mario_ppo.agents.model import Assistant

        assistant = Assistant(expanded(guidance.assist), guidance.assist_until_x, config.values(), config.game.rom)
        return TrainingState(head_starts=assistant.training_starts(str(stages[0]), config.run.seed, config.run.backend))
    return TrainingState()
