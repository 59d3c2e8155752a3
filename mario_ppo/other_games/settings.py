"""Settings for a game other than Mario, and what a checkpoint keeps of its environment."""

import contextlib
import re
import tomllib
from dataclasses import dataclass
from typing import Any, Literal

from mario_ppo.base.settings import setting
from mario_ppo.base.user_code import is_module_name, names_module
from mario_ppo.errors import InputError

RETRO_PREFIX = "retro/"


@dataclass(frozen=True)
class OtherGameSettings:
    env: str = setting("", "Train on another game: a Gymnasium ID, MODULE:ID to import a module first, or retro/GAME.")
    env_arg: tuple[str, ...] = setting((), "Arguments for the other game's environment, each as KEY=VALUE.")
    env_buttons: tuple[str, ...] = setting((), "For retro/GAME: the actions, such as none LEFT RIGHT RIGHT+B.")
    env_spaces: Literal["bounds", "dtype"] = setting(
        "bounds",
        "What tells a picture from numbers. dtype ignores a space's bounds, and is kept for older runs.",
        old="dtype",
    )
    target_return: float | Literal["auto", "none"] = setting(
        "auto",
        "The mean greedy return at which the other game is solved. auto uses its registered threshold.",
        changeable=True,
    )

    def __post_init__(self) -> None:
        if not self.env and (self.env_arg or self.env_buttons or self.target_return != "auto"):
            raise InputError("env_arg, env_buttons and target_return are for other games: add --env ID")
        if self.env and self.is_retro != bool(self.env_buttons):
            raise InputError(
                "--env retro/GAME and --env-buttons go together: give both, as in --env-buttons none LEFT B"
            )
        module, _, name = self.env.partition(":")
        if names_module(self.env) and not (is_module_name(module) and re.fullmatch(r"[\w./-]+", name)):
            raise InputError(f"env cannot be {self.env[:60]!r}: give MODULE:ID, such as mine:Maze-v0 for mine.py")
        self.arguments()

    @property
    def is_retro(self) -> bool:
        return self.env.startswith(RETRO_PREFIX)

    @property
    def reads_bounds(self) -> bool:
        return self.env_spaces == "bounds"

    def arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        for argument in self.env_arg:
            name, equals, text = map(str.strip, argument.partition("="))
            if not (name.isidentifier() and equals) or name in arguments:
                raise InputError(f"env_arg cannot be {argument[:60]!r}: give KEY=VALUE, with each key once")
            arguments[name] = _value(text)
        return arguments


def _value(text: str) -> object:
    """A number, a truth value, a list or None if it reads as one, else the text."""
    words = {"true": True, "false": False, "none": None}
    with contextlib.suppress(ValueError, RecursionError):
        return words[text.lower()] if text.lower() in words else tomllib.loads(f"value = {text}")["value"]
    return text


@dataclass(frozen=True)
class OtherState:
    episodes: int
    """How many it has begun. The next one's seed follows from this."""
