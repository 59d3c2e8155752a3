"""mario-ppo completion"""

import argparse
import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import shtab

from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import say
from mario_ppo.cli.commands import COMMANDS
from mario_ppo.cli.parsing import add_flags, parse


@dataclass(frozen=True)
class Options:
    POSITIONAL = "shell"

    shell: Literal["bash", "zsh", "fish"] = setting("bash", "The shell to write the script for.")


def main(words: Sequence[str]) -> None:
    shell = parse("completion", Options, words).shell
    program = argparse.ArgumentParser("mario-ppo")
    commands = program.add_subparsers()
    for name, summary in COMMANDS.items():
        module = importlib.import_module(f"mario_ppo.cli.{name}")
        for action in add_flags(
            commands.add_parser(name, help=summary), getattr(module, "GROUPS", {name: module.Options})
        ):
            takes = str(action.metavar or "").split("|")
            action.choices = [word for word in takes if word.islower()] or None
            if "PATH" in takes:
                action.complete = shtab.FILE  # type: ignore[attr-defined]
    say(shtab.complete(program, shell))
