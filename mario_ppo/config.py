"""Every package's settings joined, the presets, and config files."""

import dataclasses
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import tomli_w

from mario_ppo.batch import Json
from mario_ppo.errors import InputError, suggest
from mario_ppo.evaluation.settings import EvaluationSettings
from mario_ppo.files import read_text
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.learning.settings import NetworkSettings, PPOSettings
from mario_ppo.rollout.settings import RolloutSettings
from mario_ppo.runs.settings import RunSettings
from mario_ppo.settings import as_number, checked, flag, plain_name, rules_of

FORMAT = 1

Preset = Literal["fast", "classic"]

PRESETS: dict[str, Json] = {
    "fast": {},  # the defaults
    "classic": {
        "actions": "simple",
        "idle_frames": 0,
        "sticky": 0.0,
        "stall_steps": 0,
        "height": 84,
        "width": 84,
        "crop_top": 0,
        "crop_bottom": 0,
        "resize": "bilinear",
        "max_pool": True,
        "colour": "gray",
        "stack": 4,
        "past_actions": 0,
        "progress": "velocity",
        "progress_reward": 0.1,
        "time_penalty": 0.1,
        "score_reward": 0.0025,
        "death_penalty": 6.5,
        "clear_reward": 5.0,
        "encoder": "classic",
        "hidden": 512,
        "lr": 1e-4,
        "gamma": 0.9,
        "gae_lambda": 1.0,
        "epochs": 10,
        "minibatches": 16,
        "clip_range": 0.2,
        "entropy_weight": 0.01,
        "value_weight": 1.0,
        "value_loss": "smooth-l1",
        "max_grad_norm": 0.5,
        "optimizer": "adam",
        "adam_epsilon": 1e-8,
        "normalize_advantages": False,
        "lr_floor": 1.0,
        "entropy_floor": 1.0,
        "consoles": 8,
        "rollout_steps": 512,
        "overlap": False,
        "seed": 123,
    },
}


@dataclass(frozen=True)
class Config:
    game: GameSettings = field(default_factory=GameSettings)
    run: RunSettings = field(default_factory=RunSettings)
    observation: ObservationSettings = field(default_factory=ObservationSettings)
    reward: RewardSettings = field(default_factory=RewardSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    rollout: RolloutSettings = field(default_factory=RolloutSettings)
    ppo: PPOSettings = field(default_factory=PPOSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)

    def __post_init__(self) -> None:
        if (self.run.render or self.run.video or self.run.saved_path) and not self.evaluation.eval_share:
            raise InputError("render, video and saved_path need the evaluator: set eval_share above 0")
        if self.ppo.minibatches > self.rollout.steps_per_update:
            raise InputError(
                f"{self.ppo.minibatches:,} minibatches cannot be cut from {self.rollout.steps_per_update:,} steps: "
                "lower minibatches, or raise consoles or rollout_steps"
            )

    @classmethod
    def stored(cls, values: Json, path: Path) -> "Config":
        try:
            return cls().updated(values)
        except InputError as error:
            raise InputError(f"{path} may be from a newer mario-ppo, so try upgrading. In it, {error}") from None

    @property
    def title(self) -> str:
        return str(self.game.played_stages[0])

    @property
    def task(self) -> MarioTask:
        return MarioTask(self.game, self.observation, self.reward, self.run.backend)

    def values(self) -> Json:
        """Every setting by its name, which is unique across the sections."""
        return {name: getattr(getattr(self, section), name) for name, (section, _) in SETTINGS.items()}

    def updated(self, values: Mapping[str, object]) -> "Config":
        changes: dict[str, Json] = {}
        for name, value in checked_values(values).items():
            changes.setdefault(SETTINGS[name][0], {})[name] = value
        sections = {name: dataclasses.replace(getattr(self, name), **new) for name, new in changes.items()}
        return dataclasses.replace(self, **sections)

    def resumed(self, values: Mapping[str, object]) -> "Config":
        stored = self.values()
        for name, value in checked_values(values).items():
            if value != stored[name] and not rules_of(SETTINGS[name][1]).changeable:
                raise InputError(
                    f"{name} cannot change from {stored[name]!r} to {value!r} when a run resumes: "
                    f"leave out {flag(name)}, or start a new run from this one's weights with --init-from"
                )
        return self.updated(values)

    def to_toml(self) -> str:
        return tomli_w.dumps({"format": FORMAT} | dataclasses.asdict(self))


SECTIONS: dict[str, Any] = {section.name: section.type for section in dataclasses.fields(Config)}
SETTINGS = {each.name: (section, each) for section, kind in SECTIONS.items() for each in dataclasses.fields(kind)}


def checked_values(values: Mapping[str, object]) -> Json:
    for name in values:
        if name not in SETTINGS:
            remedy = suggest(name, SETTINGS, "mario-ppo train --help lists them all")
            raise InputError(f"there is no setting {name!r}: {remedy}")
    return {name: checked(SETTINGS[name][1], value) for name, value in values.items()}


def choices(preset: str | None, file: Path | None, flags: Mapping[str, object]) -> tuple[Json, Json]:
    """The preset's values, and the user's own: a file's, with the flags over them."""
    from_file = read_config(file) if file else {}
    name = plain_name(str(preset or from_file.get("preset", "fast")))
    from_file.pop("preset", None)
    if name not in PRESETS:
        raise InputError(f"there is no preset {name!r}: {suggest(name, PRESETS, 'use ' + ' or '.join(PRESETS))}")
    return PRESETS[name], from_file | checked_values(flags)


def chosen_values(preset: str | None, file: Path | None, flags: Mapping[str, object]) -> Json:
    from_preset, own = choices(preset, file, flags)
    return from_preset | own


def inherited_values(settings: Json) -> Json:
    """What a new run takes over with another's weights: the stage, and all that shapes the network."""
    shaping = [name for name, (section, _) in SETTINGS.items() if section in ("observation", "network")]
    return {name: settings[name] for name in ("world", "stage", "actions", "frame_skip", *shaping) if name in settings}


def read_config(path: Path) -> Json:
    text = read_text(path, "config file")
    try:
        values: Json = {}
        for name, value in _entries(tomllib.loads(text)):
            if name in values:
                raise InputError(f"{name} is set twice: keep one")
            values[name] = value
        if as_number(version := values.pop("format", FORMAT), int) != FORMAT:
            raise InputError(f"config format {version!r} is not one that this version reads: upgrade mario-ppo")
        preset = {"preset": values.pop("preset")} if "preset" in values else {}
        return preset | checked_values(values)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Write name = value, with text in quotes") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _entries(table: Json) -> Iterator[tuple[str, object]]:
    """Sections only group the settings, so one may stand in any section or in none."""
    for written, value in table.items():
        name = plain_name(written)
        if not isinstance(value, dict):
            yield name, value
        elif name in SECTIONS:
            yield from _entries(value)
        else:
            remedy = suggest(name, SECTIONS, "use " + ", ".join(SECTIONS))
            raise InputError(f"there is no section {written!r}: {remedy}")
