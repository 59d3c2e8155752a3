"""What a checkpoint is, told without building its network or importing any module that it names."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mario_ppo.agents.folders import find_with_file
from mario_ppo.base.files import Json
from mario_ppo.base.settings import Values, as_number
from mario_ppo.config import Config
from mario_ppo.config.trust import code_flags
from mario_ppo.evaluation.settings import ALL_MODES
from mario_ppo.game.actions import ACTION_SETS, button_names

RETURN_LABEL = "mean undiscounted return"
_FIGURES = "episodes", "clear_rate", "mean_x", "mean_return"


@dataclass(frozen=True)
class Description:
    checkpoint: str
    file: str
    format: int
    temperature: float
    stages: list[str]
    """Empty for another game, and for a file of the original trainer whose name gives no stage."""

    env: str
    observation: Values
    """The settings that shape a picture. Empty for a game that has none."""

    actions: list[str]
    """Mario's buttons for each action. Another game's outputs are only numbered."""

    network: Values
    steps: int | None
    seconds: float | None
    guide_used: bool
    scores: list[Json]
    """For each mode, what the evaluator measured during training."""

    versions: Json
    own_code: list[str]
    """The flags that name the user's code that it was trained with."""

    settings: Values

    def facts(self) -> dict[str, str]:
        """Short lines for people to read. What the file does not say is left out."""
        facts = {
            "game" if self.env else "stages": self.env or ", ".join(self.stages) or "not known",
            "env args": ", ".join(self.settings["env_arg"]),
            "rom": "" if self.settings["rom"] == "smb" else self.settings["rom"],
            "view": _listed(self.observation),
            "actions": ", ".join(self.actions),
            "frame skip": str(self.settings["frame_skip"]),
            "network": _listed(self.network),
            "temperature": f"{self.temperature:.3g}",
            "steps": "" if self.steps is None else f"{self.steps:,}" + ", with the guide" * self.guide_used,
            "seconds": "" if self.seconds is None else f"{self.seconds:,.0f}",
            "own code": shlex.join(self.own_code),
            "versions": _listed(self.versions),
        }
        return {name: text for name, text in facts.items() if text}


def _listed(values: Values) -> str:
    """A switch appears by its name alone, and only if it is on."""
    return ", ".join(name if value is True else f"{name} {value}" for name, value in values.items() if value)


def _table(stored: object) -> dict[str, Any]:
    """A checkpoint's notes are optional, and another program may have written anything there."""
    return stored if isinstance(stored, dict) else {}


def _scores(row: Json, is_mario: bool) -> list[Json]:
    figures = _FIGURES if is_mario else ("episodes", "mean_return")
    scores = {mode: {name: as_number(row.get(f"{mode}_{name}"), float) for name in figures} for mode in ALL_MODES}
    return [
        {"mode": mode, **score, "episodes": int(score["episodes"])}
        for mode, score in scores.items()
        if None not in score.values()
    ]


def describe(path: Path) -> Description:
    checkpoint, file = find_with_file(path)
    config, about = Config.as_written(checkpoint, path), _table(checkpoint.about)
    env, settings = config.other_game.env, config.values()
    observation = dict(vars(config.observation))
    network = {name: settings[name] for name in ("algorithm", "encoder", "hidden", "lstm", "separate_critic")}
    network["parameters"] = sum(int(np.size(array)) for array in checkpoint.weights.values())
    stages = [str(stage) for stage in config.game.played_stages] if "stage" in checkpoint.settings else []
    actions = [button_names(buttons) for buttons in ACTION_SETS[config.game.actions]]
    if env:
        stages, actions = [], [str(number) for number in range(np.size(checkpoint.weights.get("actor.bias", ())))]
        observation = {name: observation[name] for name in observation if name not in ("view", "past_actions")}
        if not any(name.startswith("trunk.encoders.") for name in checkpoint.weights):
            observation, network["encoder"] = {}, None
    return Description(
        checkpoint=str(path),
        file=file,
        format=checkpoint.format,
        temperature=checkpoint.temperature,
        stages=stages,
        env=env,
        observation=observation,
        actions=actions,
        network=network,
        steps=as_number(checkpoint.progress.get("steps"), int),
        seconds=as_number(checkpoint.progress.get("seconds"), float),
        guide_used=bool(about.get("guide_used") or checkpoint.progress.get("guide_used")),
        scores=_scores(_table(about.get("score")), not env),
        versions=_table(about.get("versions")),
        own_code=code_flags(settings),
        settings=settings,
    )
