"""Config files, in TOML."""

import dataclasses
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from mario_ppo.base.files import Json, read_text
from mario_ppo.base.settings import Values, as_number, plain_name
from mario_ppo.config import SECTIONS, Config, checked_values, for_its_game
from mario_ppo.config.formats import MISSING_SETTINGS
from mario_ppo.errors import InputError, suggest

FORMAT = 1


@dataclass(frozen=True)
class ConfigFile:
    values: Values
    preset: str | None = None
    format: int | None = None
    """A run's config.toml has one. A file without one gets today's defaults for what it leaves out."""


def to_toml(config: Config) -> str:
    return tomli_w.dumps({"format": FORMAT} | dataclasses.asdict(config))


def read_config(path: Path) -> ConfigFile:
    if not (text := read_text(path, "config file")).strip():
        raise InputError(f"{path} is empty: write settings into it, or leave out --config")
    try:
        return _interpret(tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Write name = value, with text in quotes") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _interpret(table: Json) -> ConfigFile:
    values: Values = {}
    for name, value in _entries(table):
        if name in values:
            raise InputError(f"{name} is set twice: keep one")
        values[name] = value
    preset = str(values.pop("preset")) if "preset" in values else None
    if "format" not in values:
        return ConfigFile(checked_values(values), preset)
    written = values.pop("format")
    if (version := as_number(written, int)) not in MISSING_SETTINGS:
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
