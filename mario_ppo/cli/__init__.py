"""The `mario-ppo` command: each subcommand is a thin function, imported only when it is used."""

import logging
import os
import sys
import warnings
from collections.abc import Callable, Sequence

from mario_ppo.base.terminal import say, tell
from mario_ppo.base.version import __version__
from mario_ppo.errors import InputError, RunError, suggest

# For each command: its function in this package, and what it does.
COMMANDS = {
    "demo": ("playing:demo", "Watch the built-in agent play the game."),
    "train": ("training:train", "Teach an agent to play a stage."),
    "eval": ("eval:evaluate", "Score a trained agent, or watch it."),
    "play": ("playing:play", "Play a stage yourself, alone or in turns with an agent."),
    "info": ("models:info", "Say what a checkpoint is: its stages, view, network and scores."),
    "replay": ("playing:replay", "Play a replay file."),
    "search": ("playing:search", "Find a route through a stage, and write it as a replay file."),
    "level": ("level:level", "Write generated levels as files, draw a level, or make an IPS patch of it."),
    "campaign": ("training:campaign", "Train many runs: stages, seeds and sweeps, here or on Ray."),
    "plot": ("training:plot", "Draw and compare runs, and show where their episodes end."),
    "export": ("models:export", "Write a trained policy as ONNX, or as a small checkpoint."),
    "record": ("record:record", "Write an agent's or a person's play as a Minari dataset."),
    "publish": ("models:publish", "Upload a trained agent to the Hugging Face Hub, with its scores and a film."),
    "doctor": ("doctor:doctor", "Check the installation and this machine."),
    "completion": ("parsing:completion", "Print a completion script for bash, zsh or fish."),
    "bench": ("training:bench", "Measure the speed of the emulators, the workers or training."),
}


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"warning: {record.getMessage()}")


def _usage() -> str:
    lines = [f"  {name:11} {summary}" for name, (_, summary) in COMMANDS.items()]
    return "\n".join(
        ["usage: mario-ppo COMMAND [OPTIONS]", "", *lines, "", "mario-ppo COMMAND --help lists its options."]
    )


def _dispatch(words: Sequence[str]) -> int | None:
    if not words or words[0] in ("-h", "--help", "--version"):
        say(f"mario-ppo {__version__}" if "--version" in words else _usage())
        return 0
    if words[0] not in COMMANDS:
        raise InputError(f"there is no command {words[0]!r}: {suggest(words[0], COMMANDS, 'see mario-ppo --help')}")
    from mario_ppo.cli.parsing import call  # only now, as NumPy reads its number of threads when it is imported

    return call(words[0], words[1:])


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
