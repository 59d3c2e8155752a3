"""mario-ppo campaign"""

import dataclasses
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.agents import original
from mario_ppo.base.files import exists, expanded
from mario_ppo.base.machine import usable_cores
from mario_ppo.base.settings import Values, setting
from mario_ppo.base.terminal import say, tell
from mario_ppo.campaign.driver import run_campaign
from mario_ppo.campaign.executors import Executor, Local, OnRay
from mario_ppo.campaign.plan import plan, variants
from mario_ppo.campaign.report import as_markdown
from mario_ppo.cli.parsing import parse_groups
from mario_ppo.config import SECTIONS, Config
from mario_ppo.config.choices import choose
from mario_ppo.config.presets import Preset
from mario_ppo.errors import InputError, RunError
from mario_ppo.evaluation.settings import SOLVED_EPISODES
from mario_ppo.trainer.preparation import check_on_this_machine


@dataclass(frozen=True)
class Options:
    out: Path | None = setting(None, "The campaign's folder. By default a new one under runs/.")
    resume: bool = setting(False, "Continue the campaign in --out if there is one. Give the same flags again.")
    preset: Preset | None = setting(None, "The settings to start from.")
    config: Path | None = setting(None, "A TOML file of settings.")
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


GROUPS = {"campaign": Options} | SECTIONS


def _checked_gpus(options: Options) -> list[str]:
    if options.resume and not options.out:
        raise InputError("--resume needs the campaign's folder: add --out DIR")
    if options.ray and (options.jobs or options.gpus):
        raise InputError(
            "on Ray the cluster places the runs: use --cpus-per-run and --gpus-per-run, not --jobs or --gpus"
        )
    if options.gpus_per_run and not options.ray:
        raise InputError("--gpus-per-run is for Ray: use --gpus 0,1 and --jobs on one machine")
    if not re.fullmatch(r"([0-9]+(,[0-9]+)*)?", gpus := options.gpus.replace(" ", "")):
        raise InputError(f"gpus cannot be {options.gpus[:40]!r}: give their numbers, such as 0,1")
    numbers = gpus.split(",") if gpus else []
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return numbers
    allowed = list(filter(None, os.environ["CUDA_VISIBLE_DEVICES"].split(",")))  # by a scheduler, say
    if any(int(number) >= len(allowed) for number in numbers):
        raise InputError(f"CUDA_VISIBLE_DEVICES allows {len(allowed)} GPUs: number --gpus among them, from 0")
    return [allowed[int(number)] for number in numbers]


def _every_gpu(options: Options, device: str) -> list[str]:
    """What --gpus means when it is left out: all of them, unless the runs are to use another device."""
    if options.ray and device.startswith("cuda") and not options.gpus_per_run:
        raise InputError("on Ray a run gets only the GPU that it reserves: add --gpus-per-run 1, or a share of one")
    if options.ray or device not in ("auto", "cuda"):
        return []
    import torch  # counting does not start CUDA, which would take some of a GPU's memory from the runs

    return _checked_gpus(dataclasses.replace(options, gpus=",".join(map(str, range(torch.cuda.device_count())))))


def main(words: Sequence[str]) -> None:
    given = parse_groups("campaign", GROUPS, words, original.FLAGS)
    options = Options(**given.pop("campaign"))
    flags = {name: value for group in given.values() for name, value in group.items()}
    chosen, cores = choose(options.preset, options.config, flags), usable_cores(flags.get("max_cores", 0))
    gpus = _checked_gpus(options) or _every_gpu(options, chosen.own.get("device", "auto"))
    at_once = options.jobs or len(gpus) or max(cores // (options.cpus_per_run or 2), 1)
    share = options.cpus_per_run or (2 if options.ray else max(cores // at_once, 1))
    own: Values = (
        ({"device": "cuda"} if options.gpus or options.gpus_per_run else {}) | chosen.own | {"max_cores": share}
    )
    paths = {name: expanded(own[name]) for name in ("guide_from", "assist", "teachers") if own.get(name)}
    own |= {name: str(path.resolve()) for name, path in paths.items() if exists(path)}  # builtin:stages is no file
    changes = variants(options.sweep, options.compare)
    jobs = plan(dataclasses.replace(chosen, own=own), changes, options.seeds, options.episodes)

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
    say(f"{as_markdown(rows)}\nThe models and these results are in {folder}")
    if failed := sum("error" in row for row in rows):
        raise RunError(f"{failed} of {len(rows)} runs failed: mend the causes in the table, and {again}")
