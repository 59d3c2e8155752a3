"""What a user has chosen, and the one merge that turns it into settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mario_ppo.base.settings import Values, plain_name, rules_of
from mario_ppo.config import SETTINGS, Config, as_meant, checked_values, refuse_mario_only, refuse_unused, scope_of
from mario_ppo.config.files import ConfigFile, read_config
from mario_ppo.config.presets import DEFAULTS, MARIO_DEFAULTS, PRESETS
from mario_ppo.errors import InputError, suggest


@dataclass(frozen=True)
class Choices:
    own: Values = field(default_factory=dict)
    """The config file's settings, with the flags over them."""

    preset: Values = field(default_factory=dict)
    format: int | None = None
    """The config file's, if it has one. What it leaves out then has its old value, and not today's default."""

    preset_name: str | None = None
    """None unless the user named a preset."""

    named: tuple[str, ...] = ()
    """The settings that the user has asked for, and that the algorithm must therefore use."""

    inherited: Values = field(default_factory=dict)
    """What the run takes from its teachers, and from the weights that it starts with."""

    def for_new_run(self) -> Values:
        """Each layer lies over those before it. What none of them sets has its default."""
        asked = self.preset | self.inherited | self.own
        algorithm, env = asked.get("algorithm", "ppo"), asked.get("env", "")
        refuse_unused(algorithm, self.named)
        layers = (
            as_meant({"env": env}) if self.format else {},
            PRESETS["general"] if env else {},
            DEFAULTS[algorithm] if env else MARIO_DEFAULTS.get(algorithm, DEFAULTS[algorithm]),
            self.preset,
            self.inherited,
            self.own,
        )
        return _for_game({name: value for layer in layers for name, value in layer.items()}, env)

    def config(self) -> Config:
        return Config().updated(self.for_new_run())

    def resuming(self, run: Config) -> Config:
        """The run's settings, with those that may change and have. Any other change is refused."""
        stored = run.values()
        refuse_unused(stored["algorithm"], self.named)
        if self.preset_name:
            self._check_preset_fits(stored)
        return run.resumed(_for_game(self.preset | self.inherited | self.own, stored["env"]))

    def _check_preset_fits(self, stored: Values) -> None:
        """A preset also stands for the defaults that it leaves alone, wherever another preset differs from them."""
        own = {name: stored[name] for name in ("env", "algorithm")} | self.own
        meant = Config().values() | replace(self, own=own).for_new_run()
        for name in (name for preset in PRESETS.values() for name in preset if name not in self.own):
            if meant[name] != stored[name] and not rules_of(SETTINGS[name][1]).changeable:
                raise InputError(
                    f"the preset {self.preset_name} conflicts with this run, as {name} cannot change from "
                    f"{stored[name]!r} to {meant[name]!r}: leave out the preset, or start a new run with --init-from"
                )


def _for_game(values: Values, env: str) -> Values:
    """Some presets turn the guide off, and another game has none."""
    return {name: value for name, value in values.items() if not (env and (name, value) == ("guide", "off"))}


def choose(preset: str | None = None, file: Path | None = None, flags: Mapping[str, object] | None = None) -> Choices:
    written = read_config(file) if file else ConfigFile({})
    name = plain_name(str(preset or written.preset or "fast"))
    if name not in PRESETS:
        raise InputError(f"there is no preset {name!r}: {suggest(name, PRESETS, 'use ' + ' or '.join(PRESETS))}")
    own = written.values | checked_values(flags or {})
    if own.get("env"):
        refuse_mario_only(flags or {})
    # A run's own config.toml lists every setting, also those that its algorithm ignored.
    algorithm = written.values.get("algorithm", "ppo")
    in_file = [each for each in written.values if not written.format or algorithm in scope_of(each).algorithms]
    named = (*(flags or {}), *in_file, *PRESETS[name])
    return Choices(own, PRESETS[name], written.format, name if preset or written.preset else None, named)


def check_one_choice_of_stage(own: Mapping[str, object]) -> None:
    if own.get("stages") and (own.get("world", 1), own.get("stage", 1)) != (1, 1):
        raise InputError("--stages stands in place of --world and --stage: give one or the other")


def plain_values(keywords: Mapping[str, object]) -> Values:
    """Settings as Python programs give them, which may be NumPy's numbers or a list of stages, as a file holds them."""
    values = {
        name: each.tolist() if isinstance(each, np.generic | np.ndarray) else each for name, each in keywords.items()
    }
    if isinstance(stages := values.get("stages"), list | tuple) and stages:
        values["stages"] = ",".join(map(str, stages))
    return values
