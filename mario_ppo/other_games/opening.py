"""Making an environment from its settings, with every failure put in one line."""

import importlib
import warnings
from typing import Any

import gymnasium
import numpy as np

from mario_ppo.base import user_code
from mario_ppo.errors import InputError, UserCodeError, suggest
from mario_ppo.other_games.settings import RETRO_PREFIX, OtherGameSettings

Env = gymnasium.Env[Any, Any]


def _import_extra(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"this game needs {package}: run pip install {package}") from None


def _open_retro(settings: OtherGameSettings) -> Env:
    retro = _import_extra("stable_retro", "stable-retro")
    options = {"render_mode": "rgb_array", "use_restricted_actions": retro.Actions.ALL}
    env = retro.make(settings.env.removeprefix(RETRO_PREFIX), **options | settings.arguments())
    buttons, rows = env.unwrapped.buttons, []
    for combination in settings.env_buttons:
        pressed = {name.strip().upper() for name in combination.split("+")} - {"NONE"}
        if unknown := pressed - set(buttons):
            env.close()
            known = [name for name in buttons if name]
            remedy = suggest(min(unknown), known, "use " + ", ".join(known))
            raise InputError(f"{settings.env} has no button {min(unknown)!r}: {remedy}")
        rows.append([name in pressed for name in buttons])
    table = np.array(rows, np.int8)
    return gymnasium.wrappers.TransformAction(env, table.__getitem__, gymnasium.spaces.Discrete(len(table)))


def _open_registered(settings: OtherGameSettings, pictured: bool) -> Env:
    if settings.env.startswith(("ALE/", "ale_py:")):
        ale = _import_extra("ale_py", "ale-py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # silences the greeting that each console prints
    if user_code.names_module(settings.env):
        user_code.import_module(settings.env.partition(":")[0])
    arguments: dict[str, Any] = {"render_mode": "rgb_array"} if pictured else {}
    return gymnasium.make(settings.env, **settings.arguments() | arguments)


def open_env(settings: OtherGameSettings, pictured: bool = False) -> Env:
    try:
        with warnings.catch_warnings(action="ignore"):
            return _open_retro(settings) if settings.is_retro else _open_registered(settings, pictured)
    except (InputError, UserCodeError):
        raise
    except Exception as error:  # the environment's own code may raise anything
        cause = " ".join(str(error).split()).partition(" was raised from")[0].rstrip(".")[:300]
        remedy = "check --env and --env-arg" + (", and import your ROM into stable-retro" * settings.is_retro)
        raise InputError(f"cannot make {settings.env} ({cause}): {remedy}") from None
