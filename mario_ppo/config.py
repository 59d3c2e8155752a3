"""Every package's settings joined, and config files."""

import dataclasses
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from mario_ppo.batch import Json, Task
from mario_ppo.errors import InputError, suggest
from mario_ppo.evaluation.settings import EvaluationSettings
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.files import read_text
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.learning.settings import NetworkSettings, PPOSettings
from mario_ppo.other_games.settings import OtherGameSettings
from mario_ppo.presets import PRESETS
from mario_ppo.rollout.settings import RolloutSettings
from mario_ppo.runs.settings import RunSettings
from mario_ppo.settings import as_number, checked, flag, plain_name, rules_of

if TYPE_CHECKING:
    from mario_ppo.other_games.environment import OtherTask

FORMAT = 1

_MARIO_ONLY = (
    *("world", "stage", "stages", "actions", "idle_frames", "sticky", "stall_steps", "backend"),
    *("view", "max_pool", "past_actions", "render", "video", "saved_path"),
    *("sampled_mark", "sticky_mark", "eval_max_repeats"),
    *(each.name for section in (RewardSettings, GuideSettings) for each in dataclasses.fields(section)),
)
_BEFORE_THEY_EXISTED = {
    "paid_speed": 0.0,
    "native_bfloat16": False,
    "polish_after": 0,
    "caution_after": 0,
    "lr_restart": 0,
}


@dataclass(frozen=True)
class Config:
    game: GameSettings = field(default_factory=GameSettings)
    run: RunSettings = field(default_factory=RunSettings)
    guidance: GuideSettings = field(default_factory=GuideSettings)
    observation: ObservationSettings = field(default_factory=ObservationSettings)
    reward: RewardSettings = field(default_factory=RewardSettings)
    network: NetworkSettings = field(default_factory=NetworkSettings)
    rollout: RolloutSettings = field(default_factory=RolloutSettings)
    ppo: PPOSettings = field(default_factory=PPOSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)
    other_game: OtherGameSettings = field(default_factory=OtherGameSettings)

    def __post_init__(self) -> None:
        if (self.run.render or self.run.video or self.run.saved_path) and not self.evaluation.eval_share:
            raise InputError("render, video and saved_path need the evaluator: set eval_share above 0")
        if self.ppo.minibatches > self.rollout.steps_per_update:
            raise InputError(
                f"{self.ppo.minibatches:,} minibatches cannot be cut from {self.rollout.steps_per_update:,} steps: "
                "lower minibatches, or raise consoles or rollout_steps"
            )
        if self.network.lstm and self.ppo.minibatches > self.rollout.consoles:
            raise InputError("an LSTM's minibatches are of whole consoles: lower minibatches, or raise consoles")
        if self.ppo.for_critic and not self.network.separate_critic:
            raise InputError(f"critic_{next(iter(self.ppo.for_critic))} needs its own trunk: add --separate-critic")
        if self.guidance.assist and len(self.game.played_stages) > 1:
            raise InputError("--assist is for one stage: give --world and --stage in place of --stages")
        if self.other_game.is_retro and self.run.workers not in ("auto", self.rollout.consoles):
            raise InputError("stable-retro allows one emulator in a process: leave out --workers, and set --consoles")
        if self.other_game.env:
            defaults = {name: SETTINGS[name][1].default for name in SETTINGS}
            _refuse_mario_only(name for name, value in self.values().items() if value != defaults[name])

    @classmethod
    def stored(cls, values: Json, path: Path, trusted_env: object = None) -> "Config":
        """An `env` that imports a module is taken only if the user has named it too."""
        try:
            config = cls().updated(_as_meant(values))
        except InputError as error:
            raise InputError(f"{path} may be from a newer mario-ppo, so try upgrading. In it, {error}") from None
        if config.other_game.imports_module and config.other_game.env != trusted_env:
            env = config.other_game.env
            raise InputError(f"{path} would import a module, which runs its code: if you trust it, add --env {env!r}")
        return config

    @property
    def title(self) -> str:
        stages = self.game.played_stages
        return self.other_game.env or (",".join(map(str, stages)) if len(stages) <= 4 else f"{len(stages)} stages")

    @property
    def mario(self) -> MarioTask:
        return MarioTask(self.game, self.observation, self.reward, self.run.backend)

    @property
    def other_task(self) -> "OtherTask":
        from mario_ppo.other_games.environment import OtherTask  # only here, as Gymnasium is slow to import

        return OtherTask(self.other_game, self.observation, self.game.frame_skip, self.game.max_episode_steps)

    @property
    def task(self) -> Task:
        return self.other_task if self.other_game.env else self.mario

    @property
    def helped_by_ram(self) -> bool:
        """Such a policy's scores are labelled, and never count as solved."""
        return bool(self.guidance.assist)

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


def _refuse_mario_only(names: Iterable[str]) -> None:
    if name := next((name for name in names if name in _MARIO_ONLY), None):
        raise InputError(f"{name} is only for Mario, not for --env: leave it out, or the preset that sets it")


def _as_meant(stored: Json) -> Json:
    """Settings that some version wrote out in full, so that later defaults do not change their meaning."""
    whole = _BEFORE_THEY_EXISTED | stored
    return {name: value for name, value in whole.items() if not (stored.get("env") and name in _MARIO_ONLY)}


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
    own = from_file | checked_values(flags)
    if own.get("env"):
        _refuse_mario_only(flags)
    return PRESETS[name], own


def check_one_choice_of_stage(own: Mapping[str, object]) -> None:
    if own.get("stages") and (own.get("world", 1), own.get("stage", 1)) != (1, 1):
        raise InputError("--stages stands in place of --world and --stage: give one or the other")


def with_defaults(values: Json) -> Json:
    """A new run on another game has the general preset under whatever was chosen."""
    if not values.get("env"):
        return values
    return PRESETS["general"] | {name: value for name, value in values.items() if (name, value) != ("guide", "off")}


def chosen_values(preset: str | None, file: Path | None, flags: Mapping[str, object]) -> Json:
    from_preset, own = choices(preset, file, flags)
    return with_defaults(from_preset | own)


def inherited_values(settings: Json) -> Json:
    """What a new run takes over with another's weights: the stage, and all that shapes the network."""
    shaping = [name for name, (section, _) in SETTINGS.items() if section in ("observation", "network")]
    names = "world", "stage", "stages", "actions", "frame_skip", *shaping
    return {name: settings[name] for name in names if name in settings}


def read_config(path: Path) -> Json:
    if not (text := read_text(path, "config file")).strip():
        raise InputError(f"{path} is empty: write settings into it, or leave out --config")
    try:
        values: Json = {}
        for name, value in _entries(tomllib.loads(text)):
            if name in values:
                raise InputError(f"{name} is set twice: keep one")
            values[name] = value
        if as_number(version := values.pop("format", FORMAT), int) != FORMAT:
            raise InputError(f"config format {version!r} is not one that this version reads: upgrade mario-ppo")
        if values.keys() >= SETTINGS.keys() - _BEFORE_THEY_EXISTED.keys():  # a run's own config.toml
            values = _as_meant(values)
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
