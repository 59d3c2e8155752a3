"""Making an environment from its settings, with every failure put in one line."""

import contextlib
import importlib.util
import warnings
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np

from mario_ppo.base import user_code
from mario_ppo.base.terminal import pip_install
from mario_ppo.errors import InputError, UserCodeError, suggest
from mario_ppo.other_games.settings import RETRO_PREFIX, OtherGameSettings

Env = gymnasium.Env[Any, Any]


def _import_extra(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"this game needs {package}: run {pip_install(package)}") from None


def _open_retro(settings: OtherGameSettings) -> Env:
    retro = _import_extra("stable_retro", "stable-retro")
    options = {"render_mode": "rgb_array", "use_restricted_actions": retro.Actions.ALL} | settings.arguments()
    if options.get("players", 1) != 1 and settings.reads_bounds:  # an older run may have had two
        raise InputError("--env-buttons presses only the first player's pad: leave out --env-arg players")
    if (shown := str(options.pop("obs_type", "IMAGE")).upper()) not in retro.Observations.__members__:
        raise InputError(f"obs_type cannot be {shown!r}: give IMAGE or RAM")
    env = retro.make(settings.env.removeprefix(RETRO_PREFIX), obs_type=retro.Observations[shown], **options)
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
    # Names such as PongNoFrameskip-v4 are registered only once ale-py is imported.
    may_be_atari = ":" not in settings.env and settings.env not in gymnasium.registry
    if settings.env.startswith(("ALE/", "ale_py:")) or (may_be_atari and importlib.util.find_spec("ale_py")):
        ale = _import_extra("ale_py", "ale-py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # silences the greeting that each console prints
    if user_code.names_module(settings.env):
        user_code.import_module(settings.env.partition(":")[0])
    arguments: dict[str, Any] = {"render_mode": "rgb_array"} if pictured else {}
    return gymnasium.make(settings.env, **settings.arguments() | arguments)


def open_env(settings: OtherGameSettings, pictured: bool = False) -> Env:
    with failures_explained(settings):
        return _open_retro(settings) if settings.is_retro else _open_registered(settings, pictured)


@contextlib.contextmanager
def failures_explained(settings: OtherGameSettings) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, UserCodeError):
        raise
    except Exception as error:  # the environment's own code may raise anything
        cause = " ".join(str(error).split()).partition(" was raised from")[0].rstrip(".")[:300]
        remedy = "check --env and --env-arg" + (", and import your ROM into stable-retro" * settings.is_retro)
        if isinstance(error, gymnasium.error.NameNotFound) and not importlib.util.find_spec("ale_py"):
            remedy += f", or for an Atari game run {pip_install('ale-py')}"
        raise InputError(f"cannot make {settings.env} ({cause}): {remedy}") from None
