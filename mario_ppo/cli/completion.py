"""mario-ppo completion"""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import tyro

from mario_ppo.base.settings import setting
from mario_ppo.cli.commands import COMMANDS
from mario_ppo.cli.parsing import interface, parse


@dataclass(frozen=True)
class Options:
    POSITIONAL = "shell"

    shell: Literal["bash", "zsh", "fish"] = setting("bash", "The shell to write the script for.")


def main(words: Sequence[str]) -> None:
    shell = parse("completion", Options, words).shell
    modules = {name: importlib.import_module(f"mario_ppo.cli.{name}") for name in COMMANDS}
    commands = {name: interface(getattr(m, "GROUPS", {name: m.Options})) for name, m in modules.items()}
    config = tyro.conf.OmitArgPrefixes, tyro.conf.OmitSubcommandPrefixes
    tyro.extras.subcommand_cli_from_dict(
        commands, prog="mario-ppo", args=["--tyro-print-completion", shell], config=config
    )
