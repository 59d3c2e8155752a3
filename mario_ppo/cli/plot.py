"""mario-ppo plot"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.files import check_output, exists, write_atomically
from mario_ppo.base.settings import Values, setting
from mario_ppo.base.terminal import say_written
from mario_ppo.campaign.experiments import differences, experiment, pools
from mario_ppo.cli.parsing import parse
from mario_ppo.config.choices import choose
from mario_ppo.errors import InputError
from mario_ppo.runs.folder import RunFolder

_MOST_NAMED = 3  # differences in a legend


@dataclass(frozen=True)
class Options:
    POSITIONAL = "runs"

    runs: tuple[Path, ...] = setting((), "Run folders. Those that differ only in their seed share a line.")
    out: Path = setting(Path("plot.pdf"), "The .pdf or .png file to write.")


def _grouped(folders: Sequence[Path]) -> dict[str, list[Path]]:
    """The runs of each line, by its name: what sets it apart, or else its folders."""
    experiments: dict[Path, Values] = {}
    seeds = {}
    for folder in folders:
        run, about = RunFolder(folder), None
        if not (exists(run.history) or exists(run.metrics)):
            raise InputError(f"there is no metrics.csv in {folder}: give the folder of a run")
        with contextlib.suppress(InputError):  # the tables are all that a plot needs
            about = run.read_any().about
        settings = choose(file=run.config).config().values()
        experiments[folder], seeds[folder] = experiment(settings, about, str(folder)), settings["seed"]
    differing = differences(experiments.values())
    named: dict[str, list[Path]] = {}
    for pool in pools(experiments, seeds):
        name = ", ".join(f"{key} {experiments[pool[0]][key]}" for key in differing if len(differing) <= _MOST_NAMED)
        name = name or pool[0].resolve().name + " and others" * (len(pool) > 1)
        named[name if name and name not in named else str(pool[0].resolve())] = pool
    return named


def main(words: Sequence[str]) -> None:
    options = parse("plot", Options, words)
    if not options.runs:
        raise InputError("no run was given: run mario-ppo plot RUN_DIR [RUN_DIR ...]")
    check_output(options.out, (".pdf", ".png"), options.runs)
    groups = _grouped(options.runs)

    from mario_ppo.runs.plots import comparison, to_bytes

    write_atomically(options.out, to_bytes(comparison(groups), options.out.suffix.lower()[1:]))
    say_written(options.out)
