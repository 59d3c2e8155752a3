"""How a value as a person typed it becomes a checked one, of its setting's type and within its limits."""

import contextlib
import dataclasses
import types
import typing
from pathlib import Path
from typing import Any, Literal

import cattrs

from mario_ppo.base.files import expanded
from mario_ppo.base.settings import Rules, as_number, plain_name, rules_of
from mario_ppo.errors import InputError

_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _text(value: object, kind: type) -> str | Path:
    if not isinstance(value, str | Path) or (kind is not str and not value):
        raise TypeError
    return str(value) if kind is str else expanded(value)


# cattrs alone would take "no" as true, 1.5 as a whole number and anything at all as text.
_converter = cattrs.Converter(detailed_validation=False)
_converter.register_structure_hook(bool, lambda value, _: _TRUTHS[str(value).strip().lower()])
_converter.register_structure_hook(int, lambda value, _: int(as_number(value, int)))
_converter.register_structure_hook(float, lambda value, _: float(as_number(value, float)))
_converter.register_structure_hook(str, _text)
_converter.register_structure_hook(Path, _text)


def alternatives(kind: Any) -> tuple[Any, ...]:
    """The types and the literal words that a field's annotation allows."""
    if typing.get_origin(kind) in (typing.Union, types.UnionType, Literal):
        return tuple(part for member in typing.get_args(kind) for part in alternatives(member))
    return () if kind is types.NoneType else (kind,)


def is_list(kind: Any) -> bool:
    return typing.get_origin(kind) is tuple


def describe(kind: Any, rules: Rules) -> str:
    if is_list(kind):
        return "a list"
    if kind not in (int, float):
        return kind if isinstance(kind, str) else {bool: "true or false", Path: "a path"}.get(kind, "text")
    noun = "a whole number" if kind is int else "a finite number"
    if rules.low is None:
        return noun
    return f"{noun}, {rules.low:,} or more" if rules.high is None else f"{noun} from {rules.low:,} to {rules.high:,}"


def _is_allowed(value: object, rules: Rules) -> bool:
    if not isinstance(value, int | float):
        return not isinstance(value, tuple) or all(_is_allowed(item, rules) for item in value)
    return (rules.low is None or value >= rules.low) and (rules.high is None or value <= rules.high)


def checked(field: dataclasses.Field[Any], value: object) -> Any:
    kinds, rules = alternatives(field.type), rules_of(field)
    items = value if isinstance(value, list | tuple) else [value]
    word = plain_name(("on" if value else "off") if isinstance(value, bool) else str(value))
    for kind in kinds:
        if not isinstance(kind, str):
            with contextlib.suppress(TypeError, KeyError):
                if _is_allowed(converted := _converter.structure(items if is_list(kind) else value, kind), rules):
                    return rules.tidy(converted) if rules.tidy else converted
        elif word == plain_name(kind):
            return kind
    wanted = " or ".join(describe(kind, rules) for kind in kinds)
    if any(map(callable, items)) and {str, tuple[str, ...]} & set(kinds):
        wanted = "its name as text, in the form MODULE:NAME"
    raise InputError(f"{field.name} cannot be {repr(value)[:60]}: give {wanted}")
