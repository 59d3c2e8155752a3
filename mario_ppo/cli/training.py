"""mario-ppo train, campaign, bench and plot: the commands that make runs, and compare them."""

import collections
import contextlib
import dataclasses
import json
import math
import os
import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from mario_ppo.base.files import Json, check_output, exists, expanded, write_atomically
from mario_ppo.base.machine import set_process_title, usable_cores
from mario_ppo.base.settings import Values, flag, setting
from mario_ppo.base.terminal import command_line, say, say_written, tell, text_table
from mario_ppo.campaign import held_out
from mario_ppo.campaign.executors import Executor, Local, OnRay
from mario_ppo.campaign.folder import held_out_methods, run_campaign, run_folders
from mario_ppo.campaign.plan import differences, experiment, plan, variants
from mario_ppo.campaign.report import as_markdown
from mario_ppo.config import Config
from mario_ppo.config.choices import choose
from mario_ppo.config.presets import Preset
from mario_ppo.config.trust import Named, code_flags
from mario_ppo.errors import InputError, RunError
from mario_ppo.evaluation.settings import SOLVED_EPISODES
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.settings import RunSettings
from mario_ppo.trainer import benchmarks
from mario_ppo.trainer.launch import launch, resume_command
from mario_ppo.trainer.preparation import Request, check_on_this_machine

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NAMED = 3  # differences in a plot's legend


@dataclass(frozen=True)
class _SettingsOptions:
    preset: Preset | None = setting(None, "The settings to start from: fast by default, and general with --env.")
    config: Path | None = setting(None, "A TOML file of settings. It overrides the preset, and flags override it.")


@dataclass(frozen=True)
class TrainOptions(_SettingsOptions):
    run_dir: Path | None = setting(None, "The run folder. By default a new one under runs/.")
    resume: tuple[Path, ...] | None = setting(
        None, "Continue the run in this folder. With no folder: continue --run-dir if it has a run, else start it."
    )
    init_from: Path | None = setting(
        None,
        "Start a new run from the policy in this checkpoint or run folder, or a built-in one such as builtin:general.",
    )


def _run_dir(options: TrainOptions) -> Path | None:
    if options.resume is None:
        return options.run_dir
    folders = {path.resolve() for path in (*options.resume, options.run_dir) if path}
    if len(folders) != 1:
        raise InputError("--resume needs one run folder: give --resume DIR, or --run-dir DIR --resume")
    if options.resume and not RunFolder(options.resume[0]).resumable():
        raise InputError(f"there is no run to resume in {options.resume[0]}: give the folder that holds checkpoints/")
    return options.run_dir or options.resume[0]


def train(options: TrainOptions, flags: Values) -> None:
    chosen = choose(options.preset, options.config, flags)
    set_process_title(f"learner: {command_line(*sys.argv[1:])}")
    summary = launch(Request(chosen, _run_dir(options), options.resume is not None, options.init_from))
    if "steps" in summary:  # rank 0 speaks for all
        _conclude(summary, chosen.own)


def _conclude(summary: Json, named: Named) -> None:
    folder, spent = Path(summary["run_dir"]), f"{summary['steps']:,} steps and {summary['seconds']:,.0f} seconds"
    spent += ", with the guide" * summary["guide_used"]
    if summary["solved"]:
        say(f"Solved after {spent}." if summary["ended"] == "solved" else f"Solved, and trained on to {spent}.")
    elif summary["ended"] == "met the marks with help":
        say(f"Met the marks after {spent}. That took help from RAM, so it does not count as solved.")
    else:
        say(f"{summary['ended'].capitalize()} after {spent}, not solved.")
        used = "steps" if summary["ended"] == "out of steps" else "seconds"
        budget = "--total-steps" if used == "steps" else "--max-seconds"
        doubled = 2 * math.ceil(summary[used]) or RunSettings.total_steps
        say(f"To go on, raise {budget}: {resume_command(folder, named, summary['ranks'], budget, doubled)}")
    video = [] if summary["backend"] == "gymnasium" else ["--video", folder / "play.mp4"]
    say(f"Next: {command_line('eval', '--checkpoint', folder, *code_flags(named), *video)}")


@dataclass(frozen=True)
class CampaignOptions(_SettingsOptions):
    out: Path | None = setting(None, "The campaign's folder. By default a new one under runs/.")
    resume: bool = setting(False, "Continue the campaign in --out if there is one. Give the same flags again.")
    init_from: Path | None = setting(
        None, "Start each run from the policy in this checkpoint, or from its stage's in this folder of models."
    )
    together: bool = setting(False, "Train one policy on all of --stages, in place of one for each.")
    seeds: int = setting(1, "Repeat each run with this many seeds, counting up from --seed.", 1)
    sweep: tuple[str, ...] = setting((), "Settings to vary, each as NAME=VALUE,VALUE. Every combination is run.")
    compare: tuple[str, ...] = setting(
        (), "Changes to run beside the unchanged settings, each as NAME=VALUE. Quote several to join them."
    )
    episodes: int = setting(SOLVED_EPISODES, "Episodes in each mode of a model's final scoring.", 1, 1_000_000)
    jobs: int | None = setting(
        None, "Runs at once on this machine: by default one for each GPU, or each two cores.", 1, 1024
    )
    gpus: str = setting("", "The GPUs to spread the runs over, such as 0,1. By default all of them.")
    ray: str = setting("", "Run on the Ray cluster at this address.")
    cpus_per_run: int | None = setting(None, "Cores for each run: by default 2 on Ray, else an equal share.", 1, 1024)
    gpus_per_run: float = setting(0.0, "On Ray, the share of a GPU for each run.", 0, 1)


def _gpus(options: CampaignOptions, device: str) -> list[str]:
    """Those to spread the runs over: by default all, unless the runs are to use another device."""
    if options.ray and (options.jobs or options.gpus):
        raise InputError(
            "on Ray the cluster places the runs: use --cpus-per-run and --gpus-per-run, not --jobs or --gpus"
        )
    if options.gpus_per_run and not options.ray:
        raise InputError("--gpus-per-run is for Ray: use --gpus 0,1 and --jobs on one machine")
    if not re.fullmatch(r"([0-9]+(,[0-9]+)*)?", gpus := options.gpus.replace(" ", "")):
        raise InputError(f"gpus cannot be {options.gpus[:40]!r}: give their numbers, such as 0,1")
    if options.ray and device.startswith("cuda") and not options.gpus_per_run:
        raise InputError("on Ray a run gets only the GPU that it reserves: add --gpus-per-run 1, or a share of one")
    numbers = gpus.split(",") if gpus else []
    if not (numbers or options.ray) and device in ("auto", "cuda"):
        import torch  # counting does not start CUDA, which would take some of a GPU's memory from the runs

        numbers = list(map(str, range(torch.cuda.device_count())))
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return numbers
    allowed = list(filter(None, os.environ["CUDA_VISIBLE_DEVICES"].split(",")))  # by a scheduler, say
    if any(int(number) >= len(allowed) for number in numbers):
        raise InputError(f"CUDA_VISIBLE_DEVICES allows {len(allowed)} GPUs: number --gpus among them, from 0")
    return [allowed[int(number)] for number in numbers]


def campaign(options: CampaignOptions, flags: Values) -> None:
    if options.resume and not options.out:
        raise InputError("--resume needs the campaign's folder: add --out DIR")
    changes = variants(options.sweep, options.compare)
    chosen, cores = choose(options.preset, options.config, flags), usable_cores(flags.get("max_cores", 0))
    gpus = _gpus(options, chosen.own.get("device", "auto"))
    at_once = options.jobs or len(gpus) or max(cores // (options.cpus_per_run or 2), 1)
    share = options.cpus_per_run or (2 if options.ray else max(cores // at_once, 1))
    device = {"device": "cuda"} if options.gpus or options.gpus_per_run else {}
    own: Values = device | chosen.own | {"max_cores": share}
    paths = {name: expanded(own[name]) for name in ("guide_from", "assist", "teachers") if own.get(name)}
    own |= {name: str(path.resolve()) for name, path in paths.items() if exists(path)}  # builtin:stages is no file
    source = options.init_from.resolve() if options.init_from and exists(options.init_from) else options.init_from
    chosen = dataclasses.replace(chosen, own=own)
    jobs = plan(chosen, changes, options.seeds, options.episodes, options.together, source)

    for job in {(job.variant, job.stage if paths else ""): job for job in jobs}.values():
        check_on_this_machine(Config().updated(job.values))

    def connect() -> Executor:
        return OnRay(options.ray, share, options.gpus_per_run) if options.ray else Local(at_once, gpus)

    folder = options.out or Path("runs", f"campaign_{time.strftime('%Y-%m-%d_%H-%M-%S')}")
    again = f"give the same command with --resume and --out {folder}"
    try:
        rows = run_campaign(jobs, folder, options.resume, connect)
    except KeyboardInterrupt:
        where = f" on the nodes that see {folder}" * bool(options.ray)
        tell(f"Stopped and saved{where}. To go on, {again}")
        raise
    say(as_markdown(rows))
    if methods := held_out.methods(rows):
        say(held_out.final_table(methods))
    say(f"The models and these results are in {folder}")
    if failed := sum("error" in row for row in rows):
        raise RunError(f"{failed} of {len(rows)} runs failed: mend the causes in the table, and {again}")


@dataclass(frozen=True)
class BenchOptions(_SettingsOptions):
    POSITIONAL = "what"

    what: Literal["emulator", "workers", "train"] | None = setting(None, "What to measure. Only train takes settings.")
    seconds: float | None = setting(None, "How long to measure each case: by default 5, and 45 for train.", 0.01)
    json: bool = setting(False, "Print the results as JSON.")


def _shown(value: object) -> str:
    return f"{value:,.{0 if value >= 100 else 2}f}" if isinstance(value, float) else str(value)


def bench(options: BenchOptions, flags: Values) -> None:
    values = choose(options.preset, options.config, flags).for_new_run()
    if not options.what:
        raise InputError("nothing to measure: run mario-ppo bench emulator, workers or train")
    if values and options.what != "train":
        raise InputError(f"bench {options.what} takes no settings: leave out {flag(next(iter(values)))} or the preset")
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


@dataclass(frozen=True)
class PlotOptions:
    POSITIONAL = "runs"

    runs: tuple[Path, ...] = setting((), "Folders of runs or campaigns. Runs that differ only in seed share a line.")
    out: Path = setting(Path("plot.pdf"), "The .pdf or .png file to write.")


def _grouped(folders: Sequence[Path]) -> dict[str, list[Path]]:
    """The runs of each line, by its name: what sets it apart, or else its folders."""
    experiments: dict[Path, Values] = {}
    pools: dict[tuple[str, int], list[Path]] = {}
    repeats = collections.Counter[tuple[str, int]]()
    for folder in dict.fromkeys(folders):
        run, about, stored = RunFolder(folder), None, {}
        if not (exists(run.history) or exists(run.metrics)):
            raise InputError(f"there is no metrics.csv in {folder}: give the folder of a run")
        with contextlib.suppress(InputError):  # the tables are all that a plot needs
            checkpoint = run.read_any()
            about, stored = checkpoint.about, checkpoint.settings
        settings = stored | choose(file=run.config).config().values()  # only the checkpoint keeps retired ones
        experiments[folder] = experiment(settings, about, str(folder))
        text = json.dumps(experiments[folder], sort_keys=True)
        repeats[text, settings["seed"]] += 1  # a seed that comes again is no further sample, so it begins another pool
        pools.setdefault((text, repeats[text, settings["seed"]]), []).append(folder)
    differing = differences(experiments.values())
    named: dict[str, list[Path]] = {}
    for pool in pools.values():
        own = experiments[pool[0]]
        name = ", ".join(f"{key} {own.get(key, 0)}" for key in differing if len(differing) <= _MOST_NAMED)
        name = name or pool[0].resolve().name + " and others" * (len(pool) > 1)
        named[name if name and name not in named else str(pool[0].resolve())] = pool
    return named


def _compared(paths: Sequence[Path]) -> "Figure":
    groups = _grouped([folder for path in paths for folder in run_folders(path)])

    from mario_ppo.runs.plots import comparison
    from mario_ppo.viewing.run_maps import compared_maps

    configs = {name: choose(file=RunFolder(folders[0]).config).config() for name, folders in groups.items()}
    maps = compared_maps(groups, {name: config.game.rom for name, config in configs.items()})
    return comparison(groups, maps, [config.reward.goal for config in configs.values()])


def plot(options: PlotOptions) -> None:
    if not options.runs:
        raise InputError("no run was given: run mario-ppo plot RUN_DIR [RUN_DIR ...]")
    check_output(options.out, (".pdf", ".png"), options.runs)
    methods = held_out_methods(options.runs)
    figure = held_out.figure(methods) if methods else _compared(options.runs)

    from mario_ppo.runs.plots import to_bytes

    write_atomically(options.out, to_bytes(figure, options.out.suffix.lower()[1:]))
    say_written(options.out)
