"""Config files, in TOML."""

import dataclasses
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from mario_ppo.base.files import Json, read_text
from mario_ppo.base.settings import Values, as_number, plain_name
from mario_ppo.config import SECTIONS, Config, checked_values, for_its_game, warn_of_retired, without_retired
from mario_ppo.errors import InputError, suggest

FORMAT = 1
MAX_BYTES = 128 * 2**10  # a run's own config.toml, with every setting, has about 2 KB
MAX_DOTS = 100  # on one line. The time and memory that a key such as a.b.c takes grow as the square of its dots

_ESCAPES = {"\b": r"\b", "\t": r"\t", "\n": r"\n", "\f": r"\f", "\r": r"\r", "\x1b": r"\e"}
_ABOUT_BACKSLASHES = "a backslash in double quotes starts an escape, so put a Windows path in single quotes"


@dataclass(frozen=True)
class ConfigFile:
    values: Values
    preset: str | None = None
    format: int | None = None
    """A run's config.toml has one. A file without one gets today's defaults for what it leaves out."""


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
        values = _parse(text).values
    except InputError:
        return False
    known = [checked_values(without_retired(each)) for each in settings]
    has_known_values = all(any(each.get(name) == value for each in known) for name, value in values.items())
    return has_known_values and tomli_w.dumps(tomllib.loads(text)) == text


def read_config(path: Path) -> ConfigFile:
    if not (text := read_text(path, "config file", MAX_BYTES)).strip():
        raise InputError(f"{path} is empty: write settings into it, or leave out --config")
    try:
        return _parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str) -> ConfigFile:
    for number, line in enumerate(text.split("\n"), start=1):
        if len(re.findall(r"\.+", line)) > MAX_DOTS:
            raise InputError(f"line {number} has over {MAX_DOTS} dots: write one name = value on each line")
    try:
        written = _interpret(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        remedy = "Write name = value, with text in quotes" + f"; {_ABOUT_BACKSLASHES}" * ("\\" in text)
        raise InputError(f"it is not valid TOML: {error}. {remedy}") from None
    for name, value in written.values.items():
        characters = "".join(value) if isinstance(value, tuple) else str(value)
        if escape := next((e for character, e in _ESCAPES.items() if character in characters and e in text), None):
            raise InputError(f"{name} has the control character {escape}: {_ABOUT_BACKSLASHES}")
    return written


def _interpret(table: Json) -> ConfigFile:
    values: Values = {}
    for name, value in _entries(table):
        if name in values:
            raise InputError(f"{name} is set twice: keep one")
        values[name] = value
    warn_of_retired(values)
    preset = str(values.pop("preset")) if "preset" in values else None
    if "format" not in values:
        return ConfigFile(checked_values(without_retired(values)), preset)
    written = values.pop("format")
    if (version := as_number(written, int)) != FORMAT:
        raise InputError(f"config format {written!r} is not one that this version reads: upgrade mario-ppo")
    return ConfigFile(checked_values(for_its_game(values)), preset, version)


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
