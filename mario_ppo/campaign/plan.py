"""Which runs a campaign is made of, and which runs are the same experiment."""

import itertools
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from mario_ppo.base.files import Json, file_name
from mario_ppo.base.settings import Values, plain_name, rules_of
from mario_ppo.config import SETTINGS, Config, checked_values
from mario_ppo.config.choices import Choices, check_one_choice_of_stage, choose
from mario_ppo.emulator.roms import SHIPPED_ROMS
from mario_ppo.errors import InputError
from mario_ppo.runs.checkpoint import sha256
from mario_ppo.trainer.preparation import starting_from

MOST_RUNS = 10_000

_INCIDENTAL = {"seed", *(name for name, (_, field) in SETTINGS.items() if rules_of(field).changeable)}
_DIGEST_LETTERS = 12


@dataclass(frozen=True)
class Job:
    name: str
    stage: str
    seed: int
    variant: str
    """What was swept or compared, as NAME=VALUE words."""

    values: Values
    episodes: int
    """In each mode of the final scoring."""

    init_from: str = ""
    started_from: str = ""
    """Where its first weights are, and their checksum, unless it starts from nothing."""


def _choices(word: str) -> list[tuple[str, str]]:
    name, equals, values = word.partition("=")
    if not (equals and values.strip(", ")):
        raise InputError(f"cannot read {word[:60]!r}: give NAME=VALUE or NAME=VALUE,VALUE, such as lr=1e-3,1e-4")
    if (name := plain_name(name)) in ("world", "stage", "stages", "seed", "env"):
        raise InputError(f"{name} cannot be swept or compared: use --stages or --seeds, or a campaign for each game")
    return [(name, value.strip()) for value in dict.fromkeys(values.strip(", ").split(","))]


def _combinations(words: Sequence[str]) -> list[dict[str, str]]:
    choices = [_choices(word) for word in words]
    if len({each[0][0] for each in choices}) < len(choices):
        raise InputError("a setting is swept twice: give all its values in one list, such as lr=1e-3,1e-4")
    return [dict(pairs) for pairs in itertools.islice(itertools.product(*choices), MOST_RUNS + 1)]


def variants(sweep: Sequence[str], compare: Sequence[str]) -> list[dict[str, str]]:
    """Every combination of the swept values: alone, and with each compared change in turn."""
    changes = [{}, *(change for group in compare for change in _combinations(group.split()))]
    pairs = itertools.product(_combinations(sweep), changes)
    return [swept | change for swept, change in itertools.islice(pairs, MOST_RUNS + 1)]


def _name(title: str, change: dict[str, str], seed: int) -> str:
    """A run's name. It depends on no other run, so that a campaign can grow."""
    wanted = "_".join(
        [title, *(f"{name}={value}" for name, value in change.items() if (name, value) != ("levels", title))]
    )
    name = file_name(wanted)
    return name + f"_{zlib.crc32(wanted.encode()):08x}" * (name != wanted) + f"_seed{seed}" * bool(seed)


def plan(
    chosen: Choices,
    changes: Sequence[dict[str, str]],
    seeds: int,
    episodes: int,
    together: bool = False,
    init_from: Path | None = None,
) -> list[Job]:
    """Each of the game's stages gets a policy of its own, unless they are trained `together`, as `levels` always are.

    Every run's settings are checked now, not when its turn comes.
    """
    preset, own = chosen.preset, chosen.own
    check_one_choice_of_stage(own)
    is_whole = together or own.get("env") or own.get("levels")
    stages = [None] if is_whole else Config().updated(Choices(own, preset).for_new_run()).game.played_stages
    if len(stages) * len(changes) * seeds > MOST_RUNS:
        raise InputError(f"that is over {MOST_RUNS:,} runs: give fewer stages, seeds or values")
    # The guide could rescue a bad setting, and so hide it.
    defaults: Values = {"guide": "off"} if any(changes) else {}
    shared = {name: value for name, value in own.items() if is_whole or name != "stages"} | {"eval_half": True}
    jobs = {}
    for stage, change, offset in itertools.product(stages, changes, range(seeds)):
        changed = checked_values({name: value for name, value in change.items() if name != "preset"})
        check_one_choice_of_stage(own | changed)
        place = {"world": stage.world, "stage": stage.number} if stage else {}
        compared = choose(change["preset"]).preset if "preset" in change else {}
        layers = defaults | shared | compared | changed | place
        named = (*chosen.named, *compared, *changed)
        choices, origin = Choices(layers, {} if "preset" in change else preset, chosen.format, named=named), []
        if init_from:
            choices, source = starting_from(init_from, choices)
            origin = [str(init_from), sha256(source.weights)]
        values = choices.for_new_run()
        values["seed"] = (config := Config().updated(values)).run.seed + offset
        variant = " ".join(f"{name}={value}" for name, value in change.items())
        title = PurePath(config.game.levels).name or config.title
        name = _name(title, change, values["seed"])
        jobs[name] = Job(name, title, values["seed"], variant, values, episodes, *origin)
    return list(jobs.values())


def experiment(settings: Values, about: Json | None, name: str) -> Values:
    """All that decides what a run learns, but for its seed. `about` is its checkpoint's, if it still has one.

    Runs may be pooled only if they are the same experiment, with different seeds.
    Where the starting weights were not recorded, the run's `name` stands for them, so that it is like no other.
    """
    origin = about or {}
    unrecorded = f"unrecorded ({name})" if about is None or about.get("fine_tuned") else "nothing"
    incidental = _INCIDENTAL | ({"env_spaces"} if not settings.get("env") else set())
    incidental |= {key for key in settings if key not in SETTINGS and not settings[key]}  # retired, and was off
    contents = ["generator_version", "levels_crc32", *["rom_crc32"] * (settings.get("rom", "smb") not in SHIPPED_ROMS)]
    return {key: value for key, value in settings.items() if key not in incidental} | {
        **{key: origin[key] for key in contents if key in origin},
        "started_from": origin.get("started_from", "")[:_DIGEST_LETTERS] or unrecorded,
        "teachers": origin.get("teachers_sha256", "")[:_DIGEST_LETTERS] or settings.get("teachers", ""),
    }


def differences(experiments: Iterable[Values]) -> list[str]:
    """The names whose values are not the same in all of them."""
    first, *others = experiments
    names = dict.fromkeys(itertools.chain(first, *others))
    return [name for name in names if any(each.get(name) != first.get(name) for each in others)]
