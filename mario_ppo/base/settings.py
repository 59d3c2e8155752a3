"""How a setting is declared, and how its name and its numbers may be spelt."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")
Values = dict[str, Any]
"""Settings by name."""


ALGORITHMS = "ppo", "a3c", "ddpg", "td3"


@dataclass(frozen=True)
class Scope:
    """Where a setting applies. It has the `SCOPE` of the class that declares it, unless it names its own."""

    algorithms: tuple[str, ...] = ALGORITHMS
    only_mario: bool = False


EVERYWHERE, MARIO = Scope(), Scope(only_mario=True)


@dataclass(frozen=True)
class Rules:
    help: str
    low: float | None = None
    high: float | None = None
    changeable: bool = False
    scope: Scope | None = None
    old: object = None
    tidy: Callable[[Any], Any] | None = None


def setting(
    default: T,
    help: str,
    low: float | None = None,
    high: float | None = None,
    *,
    changeable: bool = False,
    scope: Scope | None = None,
    old: object = None,
    tidy: Callable[[Any], Any] | None = None,
) -> T:
    """A dataclass field with its help and limits. Only a `changeable` one may differ when a run resumes.

    `old` is what a stored file means by leaving the setting out, if that is not the default. That meaning never
    changes, so a new setting needs an `old`, and so does one whose default changes. `tidy` gives one spelling
    to a value that has several.
    """
    rules = Rules(help, low, high, changeable, scope, default if old is None else old, tidy)
    return dataclasses.field(default=default, metadata={"rules": rules})


def rules_of(field: dataclasses.Field[Any]) -> Rules:
    rules: Rules = field.metadata["rules"]
    return rules


def plain_name(name: str) -> str:
    return name.strip().lower().replace("-", "_").replace(" ", "_")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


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
