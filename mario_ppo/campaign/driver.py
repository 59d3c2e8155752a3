"""Runs a campaign's jobs on an executor, and keeps its folder up to date."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from mario_ppo.base.files import Json, check_writable
from mario_ppo.base.interrupts import Interrupts
from mario_ppo.base.terminal import tell
from mario_ppo.campaign.executors import Executor
from mario_ppo.campaign.folder import CampaignFolder
from mario_ppo.campaign.plan import Job
from mario_ppo.campaign.report import write_reports, write_tables
from mario_ppo.runs.folder import locked


def run_campaign(jobs: Sequence[Job], path: Path, resume: bool, connect: Callable[[], Executor]) -> list[Json]:
    """Gives a row for each run. One that fails does not stop the others."""
    check_writable(path / "campaign.json")
    with locked(path):
        folder = CampaignFolder(path, resume)
        waiting, executor = folder.unfinished(jobs), connect()
        folder.open()
        if earlier := folder.rows(jobs):  # release 1 kept no checksums, so its tables are recognised by their rows
            write_tables(folder, earlier)
        tell(f"{len(waiting)} of {len(jobs)} runs to go. Each writes its progress to {path / 'runs'}/NAME/log.txt")
        with Interrupts().caught() as interrupts, contextlib.ExitStack() as stack:
            stack.callback(interrupts.release)  # Ray turns any signal into a plain KeyboardInterrupt
            outcomes = stack.enter_context(contextlib.closing(executor.run(waiting, folder.runs, folder.marker)))
            for number, finished in enumerate(outcomes, start=len(jobs) - len(waiting) + 1):
                with interrupts.held():
                    folder.add(finished)
                    write_reports(folder, folder.rows(jobs))
                tell(f"[{number}/{len(jobs)}] {finished.job.name}: {_describe(finished.result)}")
        write_reports(folder, folder.rows(jobs))
        return folder.rows(jobs)


def _describe(result: Json) -> str:
    if "error" in result:
        return f"failed: {result['error']}"
    rates = [f"{mode} {result[key]:.0%}" for mode in ("sampled", "sticky") if (key := f"{mode}_clear_rate") in result]
    score = ", ".join(rates) or f"return {result['greedy_mean_return']:.1f} (plain sum)"
    return f"{score} after {result['steps']:,} steps"
