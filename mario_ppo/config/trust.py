"""The one rule of trust: importing a module runs its code, so a checkpoint's word is never enough for that.

A stored setting that names a module holds only if the user has named the same thing again.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mario_ppo.base.settings import Values, flag
from mario_ppo.base.user_code import names_module
from mario_ppo.errors import InputError

CODE_SETTINGS = "env", "encoder", "extra_loss", "extra_reward"
TRAINING_ONLY = "extra_loss", "extra_reward"
"""A trained policy plays the same without these."""

Named = Mapping[str, Any]
"""Settings by name, such as those that the user gave. Only those in CODE_SETTINGS are looked at."""


def code_in(settings: Named) -> list[tuple[str, str]]:
    """Each value that would import a module, after the name of its setting."""
    code = []
    for name in CODE_SETTINGS:
        value = settings.get(name) or ()
        code += [(name, word) for word in ([value] if isinstance(value, str) else value) if names_module(word)]
    return code


def code_flags(settings: Named) -> list[str]:
    """The words that a command needs in order to import that code."""
    return [part for name, word in code_in(settings) for part in (flag(name), word)]


def missing_from(named: Named, wanted: Named) -> list[tuple[str, str]]:
    """The code in `wanted` that `named` lacks. A weight makes no difference to what is imported."""
    known = {(name, word.partition("=")[0]) for name, word in code_in(named)}
    return [(name, word) for name, word in code_in(wanted) if (name, word.partition("=")[0]) not in known]


def without_unnamed_extras(stored: Named, named: Named) -> Values:
    """The stored losses and rewards, less those that the user has not named."""
    unnamed = missing_from(named, stored)
    return {name: tuple(word for word in stored[name] if (name, word) not in unnamed) for name in TRAINING_ONLY}


def check_trusted(stored: Named, named: Named, path: Path) -> None:
    if unnamed := missing_from(named, stored):
        flags = " ".join(f"{flag(name)} {word!r}" for name, word in unnamed)
        raise InputError(f"{path} would import a module, which runs its code: if you trust it, add {flags}")
