"""How a setting is declared, and how a value as a person typed it becomes a checked one."""

import dataclasses
import math
import types
import typing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from mario_ppo.base.files import expanded
from mario_ppo.errors import InputError

T = TypeVar("T")
Values = dict[str, Any]
"""Settings by name."""

_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Rules:
    help: str
    low: float | None = None
    high: float | None = None
    changeable: bool = False


def setting(
    default: T, help: str, low: float | None = None, high: float | None = None, *, changeable: bool = False
) -> T:
    """A dataclass field with its help and limits. Only a `changeable` one may differ when a run resumes."""
    return dataclasses.field(default=default, metadata={"rules": Rules(help, low, high, changeable)})


def rules_of(field: dataclasses.Field[Any]) -> Rules:
    rules: Rules = field.metadata["rules"]
    return rules


def plain_name(name: str) -> str:
    return name.strip().lower().replace("-", "_").replace(" ", "_")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def alternatives(kind: Any) -> tuple[Any, ...]:
    """The types and the literal words that a field's annotation allows."""
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        return tuple(part for member in typing.get_args(kind) for part in alternatives(member))
    if typing.get_origin(kind) is Literal:
        return typing.get_args(kind)
    return () if kind is types.NoneType else (kind,)


def as_number(value: object, kind: type) -> Any:
    """`value` as a finite int or float, or None. 1e6, 1_000_000 and 4.0 are all whole numbers."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    if not math.isfinite(number) or (kind is int and not number.is_integer()):
        return None
    try:
        return kind(value)
    except ValueError:
        return kind(number)


def _convert(value: object, kind: Any, rules: Rules) -> Any:
    if isinstance(kind, str):
        word = ("on" if value else "off") if isinstance(value, bool) else str(value)
        return kind if plain_name(word) == plain_name(kind) else None
    if kind is bool:
        return _TRUTHS.get(str(value).strip().lower())
    if kind in (int, float):
        number = as_number(value, kind)
        if number is None or (rules.low is not None and number < rules.low):
            return None
        return None if rules.high is not None and number > rules.high else number
    if kind is Path:
        return expanded(value) if isinstance(value, str | Path) and str(value) else None
    if typing.get_origin(kind) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        converted = tuple(_convert(item, typing.get_args(kind)[0], rules) for item in items)
        return None if None in converted else converted
    return str(value) if isinstance(value, str | Path) else None


def describe(kind: Any, rules: Rules) -> str:
    if typing.get_origin(kind) is tuple:
        return "a list"
    if kind not in (int, float):
        return kind if isinstance(kind, str) else {bool: "true or false", Path: "a path"}.get(kind, "text")
    noun = "a whole number" if kind is int else "a finite number"
    if rules.low is None:
        return noun
    return f"{noun}, {rules.low:,} or more" if rules.high is None else f"{noun} from {rules.low:,} to {rules.high:,}"


def checked(field: dataclasses.Field[Any], value: object) -> Any:
    kinds, rules = alternatives(field.type), rules_of(field)
    for kind in kinds:
        if (converted := _convert(value, kind, rules)) is not None:
            return converted
    wanted = " or ".join(describe(kind, rules) for kind in kinds)
    raise InputError(f"{field.name} cannot be {repr(value)[:60]}: give {wanted}")
