"""What a new run takes from trained models: from the weights that it starts with, and from its teachers."""

import dataclasses
import logging
from typing import TYPE_CHECKING

import numpy as np

from mario_ppo.agents.folders import checkpoint_for, find_checkpoint, is_builtin, stage_files
from mario_ppo.base.files import expanded
from mario_ppo.base.settings import Values, flag
from mario_ppo.config import SETTINGS, Config, as_meant
from mario_ppo.config.choices import Choices
from mario_ppo.errors import InputError
from mario_ppo.learning.settings import OFF_POLICY
from mario_ppo.runs.checkpoint import Checkpoint, sha256

if TYPE_CHECKING:
    from mario_ppo.agents.model import Model


def _names_in(*sections: str) -> list[str]:
    return [name for name, (section, _) in SETTINGS.items() if section in sections]


_PLACE = "world", "stage", "stages", "levels"
_ACTING = "actions", "frame_skip"
_VIEW = "rom", *_ACTING, *_names_in("observation")
_CRITIC = "gamma", "wait_cost", *(name for name in _names_in("reward") if name != "extra_reward")  # what it has learned
_GENTLER = "lr", "lr_floor", "entropy_weight", "entropy_floor", "imitation_weight", "eval_sharpness"

# A young policy gains from imitating a route even once it clears. A trained one would lose its better way.
_NOT_YOUNG: Values = {"wait_steps": 0, "imitation_limit": 0.1}


def _with(choices: Choices, stored: Values, *names: str) -> Choices:
    taken = {name: stored[name] for name in names if name in stored}
    return dataclasses.replace(choices, inherited=choices.inherited | taken)


def _with_network(choices: Choices, source: Checkpoint) -> Choices:
    """All that shapes the network, and the stage unless the user names one."""
    stored, own = as_meant(source.settings), choices.own
    algorithms = stored["algorithm"], own.get("algorithm", stored["algorithm"])
    if len({algorithm in OFF_POLICY for algorithm in algorithms}) > 1:
        raise InputError(f"{algorithms[1]} cannot use a network of {algorithms[0]}: leave out --init-from")
    kept = (
        () if own.get("stages") or own.get("levels") else _PLACE[:2] if own.get("world") or own.get("stage") else _PLACE
    )
    place = [name for name in kept if name in source.settings]
    return _with(choices, stored, *place, *_VIEW, *_names_in("network"), *["env_spaces"] * bool(stored["env"]))


def for_fine_tuning(choices: Choices, source: Checkpoint) -> Choices:
    """The run is set up so that it keeps what the weights have learned. The user's own settings still come first."""
    choices, before = _with_network(choices, source), as_meant(source.settings)
    if before["env"] != choices.own.get("env", ""):
        return choices
    choices = _with(choices, before, *_CRITIC, "muon_rows")
    config = choices.config()
    taken: Values = {} if config.other_game.env else dict(_NOT_YOUNG)
    if set(config.game.played_stages) <= set(Config().updated(before).game.played_stages):
        # On stages that it knows, a policy goes on as at the end of annealing, and imitates no route.
        ppo = config.ppo
        taken |= {"lr": ppo.lr * ppo.lr_floor, "entropy_weight": ppo.entropy_weight * ppo.entropy_floor}
        taken |= {"lr_floor": 1.0, "entropy_floor": 1.0}
        if not config.other_game.env:
            taken["imitation_weight"] = 0.0
            # Another temperature would change the starting policy, which `best` must never fall below.
            is_stored = "temperature" in source.about
            taken["eval_sharpness"] = round(1 / source.temperature, 9) if is_stored else before["eval_sharpness"]
    elif before["lr_floor"] < 1:  # so its lr is one that it began with, and a larger network needs a lower one
        taken["lr"] = min(config.ppo.lr, before["lr"])
    if has_own_reward(config, source):  # it may meet the marks already, and they say nothing of that reward
        taken["stop_when_solved"] = False
    return _with(choices, taken, *taken)


def has_own_reward(config: Config, source: Checkpoint) -> bool:
    """Whether its reward is new to the weights, and no goal says how to judge them by it."""
    is_new = config.reward != Config().updated(as_meant(source.settings)).reward
    return is_new and config.reward.goal == "clear" and not config.other_game.env


def for_resuming(choices: Choices, run: Checkpoint) -> Choices:
    """The same command again means what it meant when the run began."""
    return _with(_with_network(choices, run), as_meant(run.settings), *_CRITIC, "muon_rows", *_NOT_YOUNG, *_GENTLER)


def for_student(choices: Choices) -> Choices:
    """Unless the user says otherwise, a student plays all of its teachers' stages, and imitates no route.

    It sees as its first stage's teacher does, since each further view has to be drawn at every step.
    """
    files = stage_files(path := expanded(choices.own["teachers"]))
    is_chosen = bool(set(_PLACE) & set(choices.own))
    first = checkpoint_for(path, choices.config().game.played_stages[0] if is_chosen else next(iter(files), None))
    teacher = Config.as_written(find_checkpoint(first), first)
    taken = teacher.values() | {
        "imitation_weight": 0.0,
        "stages": "" if teacher.game.levels else ",".join(map(str, files or teacher.game.played_stages)),
    }
    return _with(choices, taken, *_VIEW, "imitation_weight", *["stages", "levels"] * (not is_chosen))


def read_teachers(config: Config) -> list["Model"]:
    """A teacher for each of the run's stages, or none."""
    if not config.guidance.teachers:
        return []
    from mario_ppo.agents.model import read_model

    path, own = expanded(config.guidance.teachers), config.values()
    teachers = [read_model(checkpoint_for(path, stage), own, stage) for stage in config.game.played_stages]
    for model in teachers:
        if model.config.other_game.env or model.config.network.lstm:
            raise InputError(f"{model.path} cannot teach: give teachers that play Mario and have no LSTM")
        if name := next((name for name in _ACTING if model.trained_with[name] != own[name]), None):
            raise InputError(
                f"the teacher {model.path} has {name} {model.trained_with[name]!r}, and the student {own[name]!r}: "
                f"leave out {flag(name)}, and give teachers that agree on it"
            )
    return teachers


def teachers_fingerprint(config: Config, resumed: Checkpoint | None) -> str | None:
    """The teachers are too large to store with the run, so this tells whether it resumes with the same ones."""
    weights = {
        # The last layer is summed with the temperature in it, as format 1 stored it.
        f"{stage} {name}": (array / np.float64(model.policy.temperature if "actor." in name else 1)).astype(array.dtype)
        for stage, model in zip(config.game.played_stages, read_teachers(config), strict=False)
        for name, array in model.policy.weights().items()
    }
    found = sha256(weights) if weights else None
    if resumed and resumed.about.get("teachers_sha256") != found:
        before = str(resumed.settings.get("teachers", ""))
        if not (is_builtin(before) and before.lower() == config.guidance.teachers.lower()):
            remedy = "give --teachers with the same models" if before else "leave out --teachers"
            raise InputError(
                f"a run's teachers cannot change when it resumes: {remedy}, or start anew with --init-from"
            )
        # An upgrade has replaced them, so the user has no others to give.
        logging.getLogger(__name__).warning("%s has new weights in this version; the run goes on with those", before)
    return found
