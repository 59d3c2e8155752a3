"""Every package's settings, joined into one `Config`: a task, an algorithm and a run."""

import dataclasses
import inspect
import itertools
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mario_ppo.base.batch import Task
from mario_ppo.base.checking import checked
from mario_ppo.base.settings import EVERYWHERE, Scope, Values, flag, rules_of
from mario_ppo.config.trust import Named, check_trusted
from mario_ppo.errors import InputError, suggest
from mario_ppo.evaluation.settings import EvaluationSettings
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.game.stages import Stage, level_stages, parse_stages
from mario_ppo.learning.settings import A3CSettings, NetworkSettings, OffPolicySettings, PPOSettings
from mario_ppo.other_games.settings import OtherGameSettings
from mario_ppo.rollout.records import RolloutSettings
from mario_ppo.runs.checkpoint import Checkpoint
from mario_ppo.runs.settings import RunSettings

if TYPE_CHECKING:
    from mario_ppo.other_games.environment import OtherTask

_RETIRED = "lr_restart", "caution_after"  # stored files have them, and 0 was off


@dataclass(frozen=True)
class TaskConfig:
    """What is played: Mario or, with `env`, another game."""

    game: GameSettings = field(default_factory=GameSettings)
    observation: ObservationSettings = field(default_factory=ObservationSettings)
    reward: RewardSettings = field(default_factory=RewardSettings)
    guidance: GuideSettings = field(default_factory=GuideSettings)
    other_game: OtherGameSettings = field(default_factory=OtherGameSettings)


@dataclass(frozen=True)
class AlgorithmConfig:
    """How it is learned."""

    network: NetworkSettings = field(default_factory=NetworkSettings)
    rollout: RolloutSettings = field(default_factory=RolloutSettings)
    ppo: PPOSettings = field(default_factory=PPOSettings)
    a3c: A3CSettings = field(default_factory=A3CSettings)
    off_policy: OffPolicySettings = field(default_factory=OffPolicySettings)


@dataclass(frozen=True)
class RunConfig:
    """Where and for how long, and how the run is scored and recorded."""

    run: RunSettings = field(default_factory=RunSettings)
    evaluation: EvaluationSettings = field(default_factory=EvaluationSettings)


@dataclass(frozen=True)
class Config(RunConfig, AlgorithmConfig, TaskConfig):
    def __post_init__(self) -> None:
        if (self.run.render or self.run.video or self.run.saved_path) and not self.evaluation.eval_share:
            raise InputError("render, video and saved_path need the evaluator: set eval_share above 0")
        if (self.held_out_stages or self.evaluation.eval_every) and not self.evaluation.eval_share:
            raise InputError("eval_stages, eval_levels and eval_every need the evaluator: set eval_share above 0")
        if self.network.algorithm == "ppo":
            self._check_ppo()
        else:
            self._check_other_algorithm()
        if self.guidance.assist and (len(self.game.played_stages) > 1 or self.game.played_stages[0].is_set):
            raise InputError("--assist is for one stage: give --world and --stage in place of --stages")
        if self.other_game.is_retro and self.run.workers not in ("auto", self.rollout.consoles):
            raise InputError("stable-retro allows one emulator in a process: leave out --workers, and set --consoles")
        for held_out, trained in itertools.product(self.held_out_stages, self.game.played_stages):
            if held_out.overlaps(trained):
                name = "eval_levels" if held_out.level else "eval_stages"
                raise InputError(f"the run trains on {trained}, so it cannot be held out: take it from {name}")
        if self.other_game.env and self.observation.colour == "motion":
            raise InputError("the motion channel is only for Mario: give --colour gray or rgb")
        if self.other_game.env:
            defaults = {name: SETTINGS[name][1].default for name in SETTINGS}
            refuse_mario_only(name for name, value in self.values().items() if value != defaults[name])

    def _check_ppo(self) -> None:
        if self.ppo.minibatches > self.rollout.steps_per_update:
            raise InputError(
                f"{self.ppo.minibatches:,} minibatches cannot be cut from {self.rollout.steps_per_update:,} steps: "
                "lower minibatches, or raise consoles or rollout_steps"
            )
        if self.network.lstm and self.ppo.minibatches > self.rollout.consoles:
            raise InputError("an LSTM's minibatches are of whole consoles: lower minibatches, or raise consoles")
        if self.ppo.for_critic and not self.network.separate_critic:
            raise InputError(f"critic_{next(iter(self.ppo.for_critic))} needs its own trunk: add --separate-critic")

    def _check_other_algorithm(self) -> None:
        algorithm = self.network.algorithm
        if self.ppo.optimizer == "muon":
            raise InputError(f"{algorithm} cannot use muon: give --optimizer adam, amsgrad or rmsprop")
        if self.rollout.overlap:
            refuse_unused(algorithm, ["overlap"])
        if algorithm == "a3c" and self.run.workers not in ("auto", 0):
            raise InputError("a3c has no workers: set actor_learners, or give --workers 0 to debug in one process")
        if algorithm == "a3c" and self.other_game.is_retro and self.rollout.consoles > 1:
            raise InputError("stable-retro allows one emulator in a process: give --consoles 1, and set actor_learners")

    @classmethod
    def stored(cls, checkpoint: Checkpoint, path: Path, named: Named | None = None) -> "Config":
        """A checkpoint's settings. One that imports a module is accepted only if the user has `named` it too."""
        config = cls.as_written(checkpoint, path)
        check_trusted(config.values(), named or {}, path)
        return config

    @classmethod
    def as_written(cls, checkpoint: Checkpoint, path: Path) -> "Config":
        """A checkpoint's settings, to look at. Nothing may be built from them before `check_trusted` has passed."""
        try:
            return cls().updated(as_meant(checkpoint.settings))
        except InputError as error:
            raise InputError(f"{path} may be from a newer mario-ppo, so try upgrading. In it, {error}") from None

    @property
    def title(self) -> str:
        stages = self.game.played_stages
        return self.other_game.env or (
            ",".join(stage.title for stage in stages) if len(stages) <= 4 else f"{len(stages)} stages"
        )

    @property
    def held_out_stages(self) -> tuple[Stage, ...]:
        stages, levels, rom = self.evaluation.eval_stages, self.evaluation.eval_levels, self.game.rom
        return (parse_stages(stages, rom) if stages else ()) + (level_stages(levels, rom) if levels else ())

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
    def temperature(self) -> float:
        """The one at which the policy is scored and stored."""
        return 1 if self.other_game.env else 1 / self.evaluation.eval_sharpness

    @property
    def helped_by_ram(self) -> bool:
        """Such a policy's scores are labelled, and never count as solved."""
        return bool(self.guidance.assist) or self.observation.observe != "pixels"

    def values(self) -> Values:
        """Every setting by its name, which is unique across the sections."""
        return {name: getattr(getattr(self, section), name) for name, (section, _) in SETTINGS.items()}

    def updated(self, values: Mapping[str, object]) -> "Config":
        changes: dict[str, Values] = {}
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


SECTIONS: dict[str, Any] = {section.name: section.type for section in dataclasses.fields(Config)}
SETTINGS = {each.name: (section, each) for section, kind in SECTIONS.items() for each in dataclasses.fields(kind)}


def scope_of(name: str) -> Scope:
    section, declared = SETTINGS[name]
    home = next(kind for kind in SECTIONS[section].__mro__ if name in inspect.get_annotations(kind))
    return rules_of(declared).scope or getattr(home, "SCOPE", EVERYWHERE)


def refuse_mario_only(names: Iterable[str]) -> None:
    if name := next((name for name in names if scope_of(name).only_mario), None):
        raise InputError(f"{name} is only for Mario, not for --env: leave it out, or the preset that sets it")


def refuse_unused(algorithm: str, names: Iterable[str]) -> None:
    if name := next((name for name in names if algorithm not in scope_of(name).algorithms), None):
        raise InputError(
            f"{algorithm} does not use {name}, which is for {', '.join(scope_of(name).algorithms)}: "
            "leave out that setting or the preset that has it, or choose another --algorithm"
        )


def checked_values(values: Mapping[str, object]) -> Values:
    for name in values:
        if name not in SETTINGS:
            remedy = suggest(name, SETTINGS, "mario-ppo train --help lists them all")
            raise InputError(f"there is no setting {name!r}: {remedy}")
    return {name: checked(SETTINGS[name][1], value) for name, value in values.items()}


def without_retired(stored: Mapping[str, object]) -> Values:
    return {name: value for name, value in stored.items() if name not in _RETIRED}


def for_its_game(stored: Mapping[str, object]) -> Values:
    """A stored run of another game also lists Mario's settings, which had no effect on it."""
    unused = [name for name in stored if stored.get("env") and name in SETTINGS and scope_of(name).only_mario]
    return {name: value for name, value in without_retired(stored).items() if name not in unused}


def warn_of_retired(stored: Mapping[str, object]) -> None:
    for name in filter(stored.get, _RETIRED):
        logging.getLogger(__name__).warning("%s has been removed, since it made training worse; going on without", name)


def as_meant(stored: Mapping[str, object]) -> Values:
    """Stored settings made whole, so that today's defaults do not change what they mean."""
    return for_its_game({name: rules_of(declared).old for name, (_, declared) in SETTINGS.items()} | dict(stored))
