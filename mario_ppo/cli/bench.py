"""mario-ppo bench"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mario_ppo.base.settings import flag, setting
from mario_ppo.base.terminal import say, text_table
from mario_ppo.cli.parsing import parse_groups
from mario_ppo.config import SECTIONS
from mario_ppo.config.choices import choose
from mario_ppo.config.presets import Preset
from mario_ppo.errors import InputError


@dataclass(frozen=True)
class Options:
    POSITIONAL = "what"

    what: Literal["emulator", "workers", "train"] | None = setting(None, "What to measure. Only train takes settings.")
    seconds: float | None = setting(None, "How long to measure each case: by default 5, and 45 for train.", 0.01)
    preset: Preset | None = setting(None, "The settings to start from.")
    config: Path | None = setting(None, "A TOML file of settings.")
    json: bool = setting(False, "Print the results as JSON.")


GROUPS = {"bench": Options} | SECTIONS


def _shown(value: object) -> str:
    return f"{value:,.{0 if value >= 100 else 2}f}" if isinstance(value, float) else str(value)


def main(words: Sequence[str]) -> None:
    given = parse_groups("bench", GROUPS, words)
    options = Options(**given.pop("bench"))
    flags = {name: value for group in given.values() for name, value in group.items()}
    values = choose(options.preset, options.config, flags).for_new_run()
    if not options.what:
        raise InputError("nothing to measure: run mario-ppo bench emulator, workers or train")
    if values and options.what != "train":
        raise InputError(f"bench {options.what} takes no settings: leave out {flag(next(iter(values)))} or the preset")

    from mario_ppo.trainer import benchmarks

    if options.what == "train":
        results = [benchmarks.bench_train(values, options.seconds or 45)]
        if not results[0]:
            return
        table = "\n".join(f"{name.replace('_', ' '):18}{_shown(value)}" for name, value in results[0].items())
    else:
        measure = benchmarks.bench_emulator if options.what == "emulator" else benchmarks.bench_workers
        results = measure(options.seconds or 5)
        header = [name.replace("_", " ") for name in results[0]]
        table = text_table(header, [list(map(_shown, result.values())) for result in results])
    say(json.dumps({"results": results}) if options.json else table)
