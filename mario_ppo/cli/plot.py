"""mario-ppo plot"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.files import check_writable, exists, write_atomically
from mario_ppo.base.settings import Values, rules_of, setting
from mario_ppo.base.terminal import say_written
from mario_ppo.cli.parsing import parse
from mario_ppo.config import SETTINGS
from mario_ppo.config.choices import choose
from mario_ppo.errors import InputError


@dataclass(frozen=True)
class Options:
    POSITIONAL = "runs"

    runs: tuple[Path, ...] = setting((), "Run folders. Those that differ only in their seed share a line.")
    out: Path = setting(Path("plot.pdf"), "The .pdf or .png file to write.")


def _settings_that_matter(folder: Path) -> Values:
    from mario_ppo.runs.folder import RunFolder

    if not (exists(RunFolder(folder).history) or exists(RunFolder(folder).metrics)):
        raise InputError(f"there is no metrics.csv in {folder}: give the folder of a run")
    values = choose(file=RunFolder(folder).config).config().values()
    return {n: value for n, value in values.items() if n != "seed" and not rules_of(SETTINGS[n][1]).changeable}


def main(words: Sequence[str]) -> None:
    options = parse("plot", Options, words)
    if not options.runs:
        raise InputError("no run was given: run mario-ppo plot RUN_DIR [RUN_DIR ...]")
    if (kind := options.out.suffix.lower()[1:]) not in ("pdf", "png"):
        raise InputError(f"cannot tell what kind of file {options.out} should be: end the name in .pdf or .png")
    settings = {folder: _settings_that_matter(folder) for folder in options.runs}
    check_writable(options.out)

    from mario_ppo.runs.comparison import comparison, group_seeds
    from mario_ppo.runs.plots import to_bytes

    write_atomically(options.out, to_bytes(comparison(group_seeds(settings)), kind))
    say_written(options.out)
