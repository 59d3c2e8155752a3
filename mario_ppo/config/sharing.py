"""Which settings may leave the machine: numbers, switches and fixed words, and free text only from a list."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from mario_ppo.base.checking import alternatives
from mario_ppo.base.settings import Values
from mario_ppo.config import SETTINGS
from mario_ppo.config.trust import CODE_SETTINGS
from mario_ppo.emulator.roms import SHIPPED_ROMS
from mario_ppo.errors import InputError, suggest
from mario_ppo.other_games.settings import OtherGameSettings

LEFT_OUT = "(not shared)"

_FREE_TEXT = "stages", "eval_stages", "device", "env_buttons", *CODE_SETTINGS
"""These name a part of the game or of the code, and never a place or a person."""

_PATHS = "guide_from", "assist", "teachers", "rom", "levels"
"""These may be paths. A reader is then told only that there was one."""

_OUR_NAMES = "", "builtin:stages", "builtin:game", "builtin:general", *SHIPPED_ROMS


def is_plain(value: object) -> bool:
    """Whether it is a number, a switch, nothing, or a list of those. A very long number is more likely a key."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63)


def shared_settings(values: Values, keep_env_args: Collection[str] = ()) -> Values:
    """The settings that others may see. Each `env_arg` keeps its key, and keeps text only if that key is asked for."""
    arguments = _by_key(values.get("env_arg", ()))
    for key in set(keep_env_args) - set(arguments):
        raise InputError(f"there is no env_arg {key!r} to share: {suggest(key, arguments, 'give only its key')}")
    shared: Values = {}
    for name, value in values.items():
        fixed_words = alternatives(SETTINGS[name][1].type) if name in SETTINGS else ()
        is_ours = value in (*_OUR_NAMES, *fixed_words) or re.fullmatch(r"generated(:[0-9]+(\.\.[0-9]+)?)?", str(value))
        if is_plain(value) or is_ours or name in _FREE_TEXT:
            shared[name] = value
        elif name in _PATHS:
            shared[name] = LEFT_OUT
        elif name == "env_arg":
            shared[name] = tuple(
                word if key in keep_env_args else _without_text(word) for key, word in arguments.items()
            )
    return shared


def left_out(env_arg: Sequence[str]) -> list[str]:
    """The keys whose values a shared file lacks."""
    return [key for key, word in _by_key(env_arg).items() if word == f"{key}={LEFT_OUT}"]


def with_env_args(stored: Sequence[str], given: Sequence[str], path: Path) -> tuple[str, ...]:
    """A checkpoint's `env_arg`, with the user's values for those that were left out of it."""
    known, missing = _values(stored), left_out(stored)
    for key, value in _values(given).items():
        if key not in missing and (key not in known or repr(value) != repr(known[key])):
            raise InputError(f"{path} was not trained with that {key}: leave out that --env-arg")
    if asked := [f"{key}=VALUE" for key in missing if key not in _by_key(given)]:
        raise InputError(f"{path} was shared without some of its game's arguments: add --env-arg {' '.join(asked)}")
    return tuple((_by_key(stored) | _by_key(given)).values())


def _values(env_arg: Sequence[str]) -> Values:
    return OtherGameSettings(env="any", env_arg=tuple(env_arg)).arguments()


def _by_key(env_arg: Sequence[str]) -> dict[str, str]:
    return dict(zip(_values(env_arg), env_arg, strict=True))


def _without_text(word: str) -> str:
    ((key, value),) = _values([word]).items()
    return f"{key}={str(value).lower() if is_plain(value) else LEFT_OUT}"  # written anew, as a comment may follow it
