"""mario-ppo train"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.agents import original
from mario_ppo.base.files import Json
from mario_ppo.base.machine import set_process_title
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import command_line, say
from mario_ppo.cli.parsing import parse_groups
from mario_ppo.config import SECTIONS
from mario_ppo.config.choices import choose
from mario_ppo.config.presets import Preset
from mario_ppo.config.trust import Named, code_flags
from mario_ppo.errors import InputError
from mario_ppo.runs.settings import RunSettings


@dataclass(frozen=True)
class Options:
    preset: Preset | None = setting(None, "The settings to start from: fast by default, and general with --env.")
    config: Path | None = setting(None, "A TOML file of settings. It overrides the preset, and flags override it.")
    run_dir: Path | None = setting(None, "The run folder. By default a new one under runs/.")
    resume: tuple[Path, ...] | None = setting(
        None, "Continue the run in this folder. With no folder: continue --run-dir if it has a run, else start it."
    )
    init_from: Path | None = setting(
        None, "Start a new run from the policy in this checkpoint or run folder, builtin:game or builtin:stages."
    )


GROUPS = {"train": Options} | SECTIONS


def _run_dir(options: Options) -> Path | None:
    from mario_ppo.runs.folder import RunFolder

    if options.resume is None:
        return options.run_dir
    folders = {path.resolve() for path in (*options.resume, options.run_dir) if path}
    if len(folders) != 1:
        raise InputError("--resume needs one run folder: give --resume DIR, or --run-dir DIR --resume")
    if options.resume and not RunFolder(options.resume[0]).resumable():
        raise InputError(f"there is no run to resume in {options.resume[0]}: give the folder that holds checkpoints/")
    return options.run_dir or options.resume[0]


def main(words: Sequence[str]) -> None:
    given = parse_groups("train", GROUPS, words, original.FLAGS)
    options = Options(**given.pop("train"))
    flags = {name: value for group in given.values() for name, value in group.items()}
    chosen = choose(options.preset, options.config, flags)

    from mario_ppo.trainer.launch import launch
    from mario_ppo.trainer.preparation import Request

    set_process_title(f"learner: {command_line('train', *words)}")
    summary = launch(Request(chosen, _run_dir(options), options.resume is not None, options.init_from))
    if "steps" in summary:  # rank 0 speaks for all
        _conclude(summary, chosen.own)


def _conclude(summary: Json, named: Named) -> None:
    from mario_ppo.trainer.launch import resume_command

    folder, spent = Path(summary["run_dir"]), f"{summary['steps']:,} steps and {summary['seconds']:,.0f} seconds"
    spent += ", with the guide" * summary["guide_used"]
    if summary["solved"]:
        say(f"Solved after {spent}." if summary["ended"] == "solved" else f"Solved, and trained on to {spent}.")
    elif summary["ended"] == "met the marks with help":
        say(f"Met the marks after {spent}. That took help from RAM, so it does not count as solved.")
    else:
        say(f"{summary['ended'].capitalize()} after {spent}, not solved.")
        budget, used = (
            ("--total-steps", "steps") if summary["ended"] == "out of steps" else ("--max-seconds", "seconds")
        )
        doubled = 2 * math.ceil(summary[used]) or RunSettings.total_steps
        say(f"To go on, raise {budget}: {resume_command(folder, named, summary['ranks'], budget, doubled)}")
    video = [] if summary["backend"] == "gymnasium" else ["--video", folder / "play.mp4"]
    say(f"Next: {command_line('eval', '--checkpoint', folder, *code_flags(named), *video)}")
