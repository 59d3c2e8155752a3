"""What a user has chosen, in flags and in TOML files, and the one merge that turns it into settings."""

import dataclasses
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tomli_w

from mario_ppo.base.files import Json, read_text
from mario_ppo.base.settings import Values, as_number, plain_name, rules_of
from mario_ppo.config import (
    SECTIONS,
    SETTINGS,
    Config,
    as_meant,
    checked_values,
    for_its_game,
    refuse_mario_only,
    refuse_unused,
    scope_of,
    warn_of_retired,
    without_retired,
)
from mario_ppo.config.presets import DEFAULTS, GOALS, MARIO_DEFAULTS, PRESETS
from mario_ppo.errors import InputError, suggest

FORMAT = 1
MAX_BYTES = 128 * 2**10  # a run's own config.toml, with every setting, has about 2 KB
MAX_DOTS = 100  # on one line. The time and memory that a key such as a.b.c takes grow as the square of its dots

_ESCAPES = {"\b": r"\b", "\t": r"\t", "\n": r"\n", "\f": r"\f", "\r": r"\r", "\x1b": r"\e"}
_ABOUT_BACKSLASHES = "a backslash in double quotes starts an escape, so put a Windows path in single quotes"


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
            GOALS.get(self.own.get("goal", ""), {}),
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
        meant = Config().values() | dataclasses.replace(self, own=own).for_new_run()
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
    written = read_config(file) if file else Choices()
    name = plain_name(str(preset or written.preset_name or "fast"))
    if name not in PRESETS:
        raise InputError(f"there is no preset {name!r}: {suggest(name, PRESETS, 'use ' + ' or '.join(PRESETS))}")
    own = written.own | checked_values(flags or {})
    if own.get("env"):
        refuse_mario_only(flags or {})
    # A run's own config.toml lists every setting, also those that its algorithm ignored.
    algorithm = written.own.get("algorithm", "ppo")
    in_file = [each for each in written.own if not written.format or algorithm in scope_of(each).algorithms]
    named = (*(flags or {}), *in_file, *PRESETS[name])
    return Choices(own, PRESETS[name], written.format, name if preset or written.preset_name else None, named)


def check_one_choice_of_stage(own: Mapping[str, object]) -> None:
    if own.get("stages") and (own.get("world", 1), own.get("stage", 1)) != (1, 1):
        raise InputError("--stages stands in place of --world and --stage: give one or the other")
    if own.get("levels") and (own.get("stages") or (own.get("world", 1), own.get("stage", 1)) != (1, 1)):
        raise InputError("--levels stands in place of the game's own stages: leave out --world, --stage and --stages")


def plain_values(keywords: Mapping[str, object]) -> Values:
    """Settings as Python programs give them, which may be NumPy's numbers or a list of stages, as a file holds them."""
    values = {
        name: each.tolist() if isinstance(each, np.generic | np.ndarray) else each for name, each in keywords.items()
    }
    if isinstance(stages := values.get("stages"), list | tuple) and stages:
        values["stages"] = ",".join(map(str, stages))
    return values


def to_toml(config: Config) -> str:
    return tomli_w.dumps({"format": FORMAT} | dataclasses.asdict(config))


def check_storable(config: Config) -> None:
    """Refuse settings that could not be written to a run's config.toml and read from it again."""
    text = to_toml(config)
    try:
        if len(text.encode()) > MAX_BYTES:
            raise InputError(f"they take over {MAX_BYTES // 2**10} KB: shorten the longest")
        _parse(text)
    except UnicodeEncodeError as error:
        line = text[: error.start].rpartition("\n")[2]
        raise InputError(f"the setting {line.strip()}... has bytes that are not text: use another name") from None
    except InputError as error:
        raise InputError(f"these settings cannot be kept in a config file, as {error}") from None


def is_as_written(path: Path, *settings: Values) -> bool:
    """Whether a run's config.toml is free of edits: in our own layout, and with values from these settings alone."""
    try:
        text = read_text(path, "config file", MAX_BYTES)
        values = _parse(text).own
    except InputError:
        return False
    known = [checked_values(without_retired(each)) for each in settings]
    has_known_values = all(any(each.get(name) == value for each in known) for name, value in values.items())
    return has_known_values and tomli_w.dumps(tomllib.loads(text)) == text


def read_config(path: Path) -> Choices:
    if not (text := read_text(path, "config file", MAX_BYTES)).strip():
        raise InputError(f"{path} is empty: write settings into it, or leave out --config")
    try:
        return _parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str) -> Choices:
    for number, line in enumerate(text.split("\n"), start=1):
        if len(re.findall(r"\.+", line)) > MAX_DOTS:
            raise InputError(f"line {number} has over {MAX_DOTS} dots: write one name = value on each line")
    try:
        written = _interpret(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        remedy = "Write name = value, with text in quotes" + f"; {_ABOUT_BACKSLASHES}" * ("\\" in text)
        raise InputError(f"it is not valid TOML: {error}. {remedy}") from None
    for name, value in written.own.items():
        characters = "".join(value) if isinstance(value, tuple) else str(value)
        if escape := next((e for character, e in _ESCAPES.items() if character in characters and e in text), None):
            raise InputError(f"{name} has the control character {escape}: {_ABOUT_BACKSLASHES}")
    return written


def _interpret(table: Json) -> Choices:
    values: Values = {}
    for name, value in _entries(table):
        if name in values:
            raise InputError(f"{name} is set twice: keep one")
        values[name] = value
    warn_of_retired(values)
    preset = str(values.pop("preset")) if "preset" in values else None
    if (written := values.pop("format", None)) is None:
        return Choices(checked_values(without_retired(values)), preset_name=preset)
    if as_number(written, int) != FORMAT:
        raise InputError(f"config format {written!r} is not one that this version reads: upgrade mario-ppo")
    return Choices(checked_values(for_its_game(values)), preset_name=preset, format=FORMAT)


def _entries(table: Json) -> Iterator[tuple[str, object]]:
    """Sections only group the settings, so a setting may stand in any section or in none."""
    for written, value in table.items():
        name = plain_name(written)
        if not isinstance(value, dict):
            yield name, value
        elif name in SECTIONS:
            yield from _entries(value)
        else:
            remedy = suggest(name, SECTIONS, "use " + ", ".join(SECTIONS))
            raise InputError(f"there is no section {written!r}: {remedy}")
