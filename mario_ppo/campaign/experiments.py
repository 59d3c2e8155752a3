"""Which runs may be pooled: those that are the same experiment, with different seeds."""

import collections
import json
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from mario_ppo.base.files import Json
from mario_ppo.base.settings import Values, rules_of
from mario_ppo.config import SETTINGS

Run = TypeVar("Run")

_INCIDENTAL = {"seed", *(name for name, (_, field) in SETTINGS.items() if rules_of(field).changeable)}
_DIGEST_LETTERS = 12


def experiment(settings: Values, about: Json | None, name: str) -> Values:
    """All that decides what a run learns, but for its seed. `about` is its checkpoint's, if it still has one.

    Where the starting weights were not recorded, the run's `name` stands for them, so that it is like no other.
    """
    origin = about or {}
    unrecorded = f"unrecorded ({name})" if about is None or about.get("fine_tuned") else "nothing"
    incidental = _INCIDENTAL | ({"env_spaces"} if not settings.get("env") else set())
    return {key: value for key, value in settings.items() if key not in incidental} | {
        "started_from": origin.get("started_from", "")[:_DIGEST_LETTERS] or unrecorded,
        "teachers": origin.get("teachers_sha256", "")[:_DIGEST_LETTERS] or settings.get("teachers", ""),
    }


def pools(experiments: Mapping[Run, Values], seeds: Mapping[Run, Hashable]) -> list[list[Run]]:
    """A seed that comes again is no further sample, so it begins another pool."""
    repeats = collections.Counter[tuple[str, Hashable]]()
    found: dict[tuple[str, int], list[Run]] = {}
    for run, values in experiments.items():
        text = json.dumps(values, sort_keys=True)
        repeats[text, seeds[run]] += 1
        found.setdefault((text, repeats[text, seeds[run]]), []).append(run)
    return list(found.values())


def differences(experiments: Iterable[Values]) -> list[str]:
    """The names whose values are not the same in all of them."""
    first, *others = experiments
    return [name for name in first if any(each.get(name) != first[name] for each in others)]
