"""The `mario-ppo` command: one thin module for each subcommand, imported only when it is used."""

import importlib
import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence

from mario_ppo.base.terminal import say, tell
from mario_ppo.base.version import __version__
from mario_ppo.cli.commands import COMMANDS
from mario_ppo.errors import InputError, RunError, suggest


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"warning: {record.getMessage()}")


def _usage() -> str:
    lines = [f"  {name:11} {summary}" for name, summary in COMMANDS.items()]
    return "\n".join(
        ["usage: mario-ppo COMMAND [OPTIONS]", "", *lines, "", "mario-ppo COMMAND --help lists its options."]
    )


def _dispatch(words: Sequence[str]) -> int:
    if not words or words[0] in ("-h", "--help", "--version"):
        say(f"mario-ppo {__version__}" if "--version" in words else _usage())
        return 0
    if words[0] not in COMMANDS:
        raise InputError(f"there is no command {words[0]!r}: {suggest(words[0], COMMANDS, 'see mario-ppo --help')}")
    code: int | None = importlib.import_module(f"mario_ppo.cli.{words[0]}").main(words[1:])
    return code or 0


def main(words: Sequence[str] | None = None) -> int:
    return run_command(_dispatch, sys.argv[1:] if words is None else words)


def run_command(command: Callable[[Sequence[str]], int | None], words: Sequence[str]) -> int:
    """Gives the exit code, with any failure put in one line."""
    # Idle threads of these libraries would spin on cores that the other processes need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("GOMP_SPINCOUNT", "20000")
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    logging.getLogger("mario_ppo").handlers = [_Warnings()]
    logging.getLogger("mario_ppo").propagate = False
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it announces its font cache
    try:
        return command(words) or 0
    except (InputError, RunError, OSError) as error:
        for note in getattr(error, "__notes__", ()):  # the traceback of a user's own code
            tell(note)
        tell("error: " + " ".join(str(error).splitlines()))
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt as interrupt:
        return int(getattr(interrupt, "exit_code", 130))
