"""Flags from dataclasses of settings. tyro reads the words; values are checked as a config file's are."""

import contextlib
import dataclasses
import io
import re
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro
from tyro.constructors import PrimitiveConstructorSpec

from mario_ppo.base.settings import Values, alternatives, checked, flag, rules_of
from mario_ppo.base.terminal import say
from mario_ppo.cli.commands import COMMANDS
from mario_ppo.errors import InputError, suggest

T = TypeVar("T")

_METAVARS = {int: "N", float: "X", Path: "PATH", str: "TEXT"}


def _takes_many(field: dataclasses.Field[Any]) -> bool:
    return any(typing.get_origin(kind) is tuple for kind in alternatives(field.type))


def _metavar(kind: Any) -> str:
    if typing.get_origin(kind) is tuple:
        return f"[{_metavar(typing.get_args(kind)[0])} ...]"
    return kind if isinstance(kind, str) else _METAVARS[kind]


def _unchecked(field: dataclasses.Field[Any], positional: bool) -> tuple[str, Any, None]:
    """The field as tyro should see it: plain words, and None where the flag was not given."""
    hint = "" if field.default in (None, (), "") else f"(default: {field.default})"
    described = tyro.conf.arg(help=rules_of(field).help, help_behavior_hint=hint)
    if field.type is bool:
        return field.name, Annotated[bool | None, tyro.conf.DisallowNone, described], None
    many = _takes_many(field)
    words = PrimitiveConstructorSpec[Any](
        nargs="*" if many else 1,
        metavar="|".join(map(_metavar, alternatives(field.type))),
        instance_from_str=lambda given: given if many else given[0],
        is_instance=lambda _: True,
        str_from_instance=lambda value: [str(value)],
    )
    marks = (tyro.conf.Positional,) if positional else ()
    kind = Path | None if "PATH" in words.metavar else object  # shells then complete file names
    return field.name, Annotated[(kind, words, described, *marks)], None


def _group(kind: Any) -> Any:
    fields = [_unchecked(field, field.name == getattr(kind, "POSITIONAL", "")) for field in dataclasses.fields(kind)]
    return dataclasses.make_dataclass(kind.__name__, fields, frozen=True, namespace={"__doc__": " "})


def interface(groups: Mapping[str, Any]) -> Any:
    return dataclasses.make_dataclass("Flags", [(name, _group(kind)) for name, kind in groups.items()])


def _spelt_plainly(word: str, aliases: Mapping[str, str]) -> str:
    if not word.startswith("--"):
        return word
    name, equals, value = word[2:].partition("=")
    name = name.lower().replace("-", "_")
    return flag(aliases.get(name, name)) + equals + value


def _with_repeats_joined(words: Sequence[str], lists: Sequence[str]) -> list[str]:
    """`--sweep A --sweep B` becomes `--sweep A B`."""
    rest: list[str] = []
    joined: dict[str, list[str]] = {}
    target = rest
    for word in words:
        name, equals, value = word.partition("=")
        if name in lists:
            target = joined.setdefault(name, [name])
            target += [value] if equals else []
        else:
            target = rest if word.startswith("--") else target
            target.append(word)
    return [*rest, *(word for group in joined.values() for word in group)]


def parse_groups(
    command: str, groups: Mapping[str, Any], words: Sequence[str], aliases: Mapping[str, str] | None = None
) -> dict[str, Values]:
    """For each group, the checked values of the flags that were given."""
    fields = {field.name: field for kind in groups.values() for field in dataclasses.fields(kind)}
    words = [_spelt_plainly(word, aliases or {}) for word in words]
    known = [*map(flag, fields), *(flag("no_" + name) for name, field in fields.items() if field.type is bool)]
    see_help = f"see mario-ppo {command} --help"
    for name in (word.partition("=")[0] for word in words if word.startswith("--")):
        if name not in (*known, "--help"):
            raise InputError(f"there is no option {name}: {suggest(name, known, see_help)}")

    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            parsed, unknown = tyro.cli(
                interface(groups),
                prog=f"mario-ppo {command}",
                description=COMMANDS[command],
                args=_with_repeats_joined(words, [flag(n) for n, field in fields.items() if _takes_many(field)]),
                return_unknown_args=True,
                config=(tyro.conf.OmitArgPrefixes,),
            )
    except (SystemExit, BrokenPipeError) as stop:
        if not getattr(stop, "code", 0):
            say("")  # ends the help, and puts up with a reader who has left
            raise SystemExit(0) from None
        lines = re.sub(r"\x1b\[[0-9;]*m|[\u2500-\u257f]", "", complaint.getvalue()).splitlines()[1:]
        reason = " ".join(" ".join(lines).split()).partition("For full helptext")[0].strip(" .")
        raise InputError(f"{reason}: {see_help}") from None
    if unknown:
        raise InputError(f"did not expect {unknown[0]!r}: {see_help}")
    return {
        group: {name: checked(fields[name], value) for name, value in vars(given).items() if value is not None}
        for group, given in vars(parsed).items()
    }


def parse(command: str, kind: type[T], words: Sequence[str], aliases: Mapping[str, str] | None = None) -> T:
    return kind(**parse_groups(command, {command: kind}, words, aliases)[command])
