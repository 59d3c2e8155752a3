"""Flags from dataclasses of settings. argparse reads the words; values are checked as a config file's are."""

import argparse
import dataclasses
import re
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from mario_ppo.base.checking import alternatives, checked, is_list
from mario_ppo.base.settings import Values, flag, plain_name, rules_of
from mario_ppo.base.terminal import say
from mario_ppo.cli.commands import COMMANDS
from mario_ppo.errors import InputError, suggest

T = TypeVar("T")

_METAVARS = {bool: "", int: "N", float: "X", Path: "PATH", str: "TEXT"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, command: str) -> None:
        super().__init__(f"mario-ppo {command}", description=COMMANDS[command])
        self._negative_number_matcher = re.compile(r"-\.?\d")  # argparse would take -1e3 for a flag

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}: see {self.prog} --help")

    def print_help(self, file: object = None) -> None:
        say(self.format_help().rstrip())


def _metavar(kind: Any) -> str:
    if is_list(kind):
        return _metavar(typing.get_args(kind)[0])
    return kind if isinstance(kind, str) else _METAVARS[kind]


def add_flags(parser: argparse.ArgumentParser, groups: Mapping[str, Any]) -> list[argparse.Action]:
    """Each flag gives its plain words, or None if it was not given."""
    actions, parser.usage = [], f"{parser.prog} [OPTIONS]"
    for title, kind in groups.items():
        group = parser.add_argument_group(f"{title} options")
        for field in dataclasses.fields(kind):
            name, kinds = flag(field.name), alternatives(field.type)
            metavar, many = "|".join(map(_metavar, kinds)), any(map(is_list, kinds))
            form: dict[str, Any] = {"metavar": metavar} | ({"nargs": "*", "action": "extend"} if many else {})
            if field.type is bool:
                form = {"action": argparse.BooleanOptionalAction}
            elif field.name == getattr(kind, "POSITIONAL", ""):
                name, form = field.name, {"nargs": "?"} | form
                parser.usage += f" [{metavar}{' ...' * many}]"
            hint = "" if field.default in (None, (), "") else f" (default: {field.default})"
            actions.append(group.add_argument(name, help=(rules_of(field).help + hint).replace("%", "%%"), **form))
    return actions


def _spelt_plainly(word: str, known: Sequence[str], aliases: Mapping[str, str], command: str) -> list[str]:
    if not word.startswith("--"):
        return [word]
    written, *value = word[2:].split("=", 1)
    if (name := flag(aliases.get(plain_name(written), plain_name(written)))) not in (*known, "--help"):
        raise InputError(f"there is no option {name}: {suggest(name, known, f'see mario-ppo {command} --help')}")
    return [f"{name}={value[0]}"] if value and value[0].startswith("-") else [name, *value]


def parse_groups(
    command: str, groups: Mapping[str, Any], words: Sequence[str], aliases: Mapping[str, str] | None = None
) -> dict[str, Values]:
    """For each group, the checked values of the flags that were given."""
    parser = _Parser(command)
    known = [name for action in add_flags(parser, groups) for name in action.option_strings]
    words = [part for word in words for part in _spelt_plainly(word, known, aliases or {}, command)]
    parsed, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        parser.error(f"did not expect {unknown[0]!r}")
    given = {name: value for name, value in vars(parsed).items() if value is not None}
    return {
        title: {each.name: checked(each, given[each.name]) for each in dataclasses.fields(kind) if each.name in given}
        for title, kind in groups.items()
    }


def parse(command: str, kind: type[T], words: Sequence[str], aliases: Mapping[str, str] | None = None) -> T:
    return kind(**parse_groups(command, {command: kind}, words, aliases)[command])
