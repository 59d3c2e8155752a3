"""Flags from dataclasses of settings. argparse reads the words; values are checked as a config file's are.

A command is a function of its `options`, whose dataclass gives its flags. One that also takes `flags` accepts every
setting of a run.
"""

import argparse
import dataclasses
import pkgutil
import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn

from mario_ppo.base.checking import alternatives, checked, is_list
from mario_ppo.base.settings import Values, flag, plain_name, rules_of, setting
from mario_ppo.base.terminal import say
from mario_ppo.cli import COMMANDS
from mario_ppo.config import SECTIONS
from mario_ppo.errors import InputError, suggest

# Those of vietnh1009/Super-mario-bros-PPO-pytorch, which most users come from. Its others have our names.
ORIGINAL_FLAGS = {
    "action_type": "actions",
    "tau": "gae_lambda",
    "beta": "entropy_weight",
    "epsilon": "clip_range",
    "batch_size": "minibatches",
    "num_epochs": "epochs",
    "num_local_steps": "rollout_steps",
    "num_processes": "consoles",
    "num_global_steps": "eval_max_steps",
    "max_actions": "eval_max_repeats",
}

_METAVARS = {bool: "", int: "N", float: "X", Path: "PATH", str: "TEXT"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, command: str) -> None:
        super().__init__(f"mario-ppo {command}", description=COMMANDS[command][1])
        self._negative_number_matcher = re.compile(r"-\.?\d")  # argparse would take -1e3 for a flag

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}: see {self.prog} --help")

    def print_help(self, file: object = None) -> None:
        say(self.format_help().rstrip())


def _metavar(kind: Any) -> str:
    if is_list(kind):
        return _metavar(typing.get_args(kind)[0])
    return kind if isinstance(kind, str) else _METAVARS[kind]


def _add_flags(parser: argparse.ArgumentParser, groups: Mapping[str, Any]) -> list[argparse.Action]:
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


def _function(command: str) -> Any:
    return pkgutil.resolve_name(f"mario_ppo.cli.{COMMANDS[command][0]}")


def _groups(command: str) -> dict[str, Any]:
    """The dataclasses that give the command's flags, by title. Its own is the first."""
    takes = _function(command).__annotations__
    return {command: takes["options"]} | (SECTIONS if "flags" in takes else {})


def _spelt_plainly(word: str, known: Sequence[str], command: str) -> list[str]:
    if not word.startswith("--"):
        return [word]
    written, *value = word[2:].split("=", 1)
    if (name := flag(ORIGINAL_FLAGS.get(plain := plain_name(written), plain))) not in (*known, "--help"):
        if plain == getattr(_groups(command)[command], "POSITIONAL", None):  # info takes --checkpoint, as the others do
            return value
        advice = suggest(flag(plain), known, f"see mario-ppo {command} --help")
        raise InputError(f"there is no option {flag(plain)}: {advice}")
    return [f"{name}={value[0]}"] if value and value[0].startswith("-") else [name, *value]


def parse(command: str, words: Sequence[str]) -> Values:
    """The checked values of the flags that were given."""
    parser, groups = _Parser(command), _groups(command)
    known = [name for action in _add_flags(parser, groups) for name in action.option_strings]
    words = [part for word in words for part in _spelt_plainly(word, known, command)]
    parsed, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        parser.error(f"did not expect {unknown[0]!r}")
    fields = {field.name: field for kind in groups.values() for field in dataclasses.fields(kind)}
    return {name: checked(fields[name], value) for name, value in vars(parsed).items() if value is not None}


def call(command: str, words: Sequence[str]) -> int | None:
    given, (kind, *sections) = parse(command, words), _groups(command).values()
    options = kind(**{field.name: given.pop(field.name) for field in dataclasses.fields(kind) if field.name in given})
    code: int | None = _function(command)(options, given) if sections else _function(command)(options)
    return code


@dataclass(frozen=True)
class CompletionOptions:
    POSITIONAL = "shell"

    shell: Literal["bash", "zsh", "fish"] = setting("bash", "The shell to write the script for.")


def completion(options: CompletionOptions) -> None:
    import shtab

    program = argparse.ArgumentParser("mario-ppo")
    commands = program.add_subparsers()
    for name, (_, summary) in COMMANDS.items():
        for action in _add_flags(commands.add_parser(name, help=summary), _groups(name)):
            takes = str(action.metavar or "").split("|")
            action.choices = [word for word in takes if word.islower()] or None
            if "PATH" in takes:
                action.complete = shtab.FILE  # type: ignore[attr-defined]
    say(shtab.complete(program, options.shell))
