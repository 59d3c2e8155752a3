"""A user's own code, named as MODULE:NAME: finding it, and reporting its errors as theirs."""

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from mario_ppo.base.settings import as_number
from mario_ppo.errors import InputError, UserCodeError, suggest

_NOT_THEIRS = f"{Path(__file__).parents[1]}{os.sep}", f"{Path(importlib.__file__).parent}{os.sep}", "<frozen importlib"


def names_module(word: str) -> bool:
    """Whether a setting's value asks for a module to be imported."""
    return ":" in word


def is_module_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def is_reference(text: str) -> bool:
    """Whether it has the form MODULE:NAME."""
    module, _, name = text.partition(":")
    return is_module_name(module) and name.isidentifier()


def weighted(setting: str, words: Sequence[str]) -> dict[str, float]:
    """The weight of each MODULE:NAME, from words of the form MODULE:NAME=WEIGHT."""
    weights: dict[str, float] = {}
    for word in words:
        reference, _, text = word.partition("=")
        if not is_reference(reference) or (weight := as_number(text, float)) is None:
            raise InputError(
                f"{setting} cannot be {word[:60]!r}: give MODULE:NAME=WEIGHT, such as mine:bonus=0.1 for mine.py"
            )
        if short_name(reference) in map(short_name, weights):
            raise InputError(f"{setting} has two functions named {short_name(reference)}: drop or rename one")
        weights[reference] = weight
    return weights


def short_name(reference: str) -> str:
    return reference.partition(":")[2]


def import_module(name: str) -> ModuleType:
    """An installed module, or else one in the current folder."""
    top = name.partition(".")[0]
    if top not in sys.modules and not importlib.util.find_spec(top):
        importlib.invalidate_caches()  # the file may have been written a moment ago
        if (folder := str(Path.cwd())) not in sys.path:
            sys.path.append(folder)  # last, so that no file there takes a library's place
    try:
        return importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"cannot import {name} ({error}): run this from the folder that holds {name.replace('.', '/')}.py, "
                "or install its package"
            ) from None
        raise blamed(name, error) from error


def find(reference: str) -> Callable[..., Any]:
    """The function or class that MODULE:NAME stands for."""
    module_name, _, name = reference.partition(":")
    module = import_module(module_name)
    found: object = getattr(module, name, None)
    if not callable(found):
        others = (other for other, value in vars(module).items() if callable(value))
        remedy = suggest(name, others, "define it there, or rename your file if that one is not yours")
        raise InputError(f"{getattr(module, '__file__', None) or module_name} has no function {name}: {remedy}")
    return found


def call(reference: str, *arguments: object) -> Any:
    function = find(reference)
    try:
        return function(*arguments)
    except Exception as error:
        raise blamed(reference, error) from error


def blamed(source: str, error: Exception) -> UserCodeError:
    """The traceback goes along as a note, which also survives the way from a worker to the learner."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_NOT_THEIRS)]
    theirs = UserCodeError(f"your code in {source} raised {type(error).__name__}: mend it where the traceback shows")
    theirs.add_note("".join(report.format()).rstrip())
    return theirs


def described(value: object) -> str:
    """What a user's function gave, in a few words for an error."""
    shape = getattr(value, "shape", None)
    return repr(value)[:40] if shape is None else f"{type(value).__name__} of shape {tuple(shape)}"
