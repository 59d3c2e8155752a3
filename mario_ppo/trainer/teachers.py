"""The trained models that a run with `teachers` learns from."""

import dataclasses
from typing import TYPE_CHECKING

from mario_ppo.agents.folders import checkpoint_for, find_checkpoint, stage_files
from mario_ppo.base.files import expanded
from mario_ppo.base.settings import flag
from mario_ppo.config import Config
from mario_ppo.config.choices import Choices
from mario_ppo.errors import InputError
from mario_ppo.game.settings import ObservationSettings
from mario_ppo.game.stages import Stage
from mario_ppo.runs.checkpoint import Checkpoint, sha256

if TYPE_CHECKING:
    from mario_ppo.agents.model import Model

_SHARED = "actions", "frame_skip"  # a teacher advises on the student's actions
_INHERITED = "rom", *_SHARED, *(each.name for each in dataclasses.fields(ObservationSettings))


def for_student(choices: Choices) -> Choices:
    """Unless the user says otherwise, a student plays all of its teachers' stages, and imitates no route.

    It sees as its first stage's teacher does, since each further view has to be drawn at every step.
    """
    path = expanded(choices.own["teachers"])
    files = stage_files(path)
    is_chosen = bool({"world", "stage", "stages"} & set(choices.own))
    first = (
        checkpoint_for(path, choices.config().game.played_stages[0]) if is_chosen else next(iter(files.values()), path)
    )
    teacher = Config.as_written(find_checkpoint(first), first)
    taken = {name: teacher.values()[name] for name in _INHERITED} | {"imitation_weight": 0.0}
    if not {"world", "stage"} & set(choices.own):
        taken["stages"] = ",".join(map(str, files or teacher.game.played_stages))
    return dataclasses.replace(choices, preset=choices.preset | taken)


def read_teachers(config: Config) -> dict[Stage, "Model"]:
    """A teacher for each of the run's stages, or none."""
    if not config.guidance.teachers:
        return {}
    from mario_ppo.agents.model import read_model

    teachers, own = {}, config.values()
    for stage in config.game.played_stages:
        model = read_model(checkpoint_for(expanded(config.guidance.teachers), stage), own, stage)
        if model.config.other_game.env or model.config.network.lstm:
            raise InputError(f"{model.path} cannot teach: give teachers that play Mario and have no LSTM")
        if name := next((name for name in _SHARED if model.trained_with[name] != own[name]), None):
            raise InputError(
                f"the teacher {model.path} has {name} {model.trained_with[name]!r}, and the student {own[name]!r}: "
                f"leave out {flag(name)}, and give teachers that agree on it"
            )
        teachers[stage] = model
    return teachers


def fingerprint(config: Config, resumed: Checkpoint | None) -> str | None:
    """The teachers are too large to store with the run, so this tells whether it resumes with the same ones."""
    weights = {
        f"{stage} {name}": array
        for stage, teacher in read_teachers(config).items()
        for name, array in teacher.policy.weights().items()
    }
    found = sha256(weights) if weights else None
    if resumed and resumed.about.get("teachers_sha256") != found:
        remedy = "give --teachers with the same models" if resumed.settings.get("teachers") else "leave out --teachers"
        raise InputError(f"a run's teachers cannot change when it resumes: {remedy}, or start anew with --init-from")
    return found
