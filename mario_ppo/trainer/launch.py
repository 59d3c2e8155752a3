"""A run from start to end. Every ending saves it."""

import contextlib
import errno
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mario_ppo.base.files import Json, set_aside, write_atomically
from mario_ppo.base.heartbeat import Clock
from mario_ppo.base.interrupts import Interrupted, Interrupts
from mario_ppo.base.terminal import command_line, tell
from mario_ppo.config import Config
from mario_ppo.config.choices import choose, plain_values, to_toml
from mario_ppo.config.presets import Preset
from mario_ppo.config.trust import Named, code_flags
from mario_ppo.errors import InputError, RunError
from mario_ppo.learning.team import ALONE, Team
from mario_ppo.runs.checkpoint import Checkpoint
from mario_ppo.runs.metrics import OnUpdate
from mario_ppo.trainer.placement import fitted_to_machine, policy_on_device
from mario_ppo.trainer.preparation import Prepared, Request, prepare

if TYPE_CHECKING:
    from mario_ppo.learning.networks.policy import Policy
    from mario_ppo.runs.recorder import Recorder


def train(
    run_dir: str | Path | None = None,
    *,
    preset: Preset | None = None,
    config: str | Path | None = None,
    resume: bool = False,
    init_from: str | Path | None = None,
    on_update: OnUpdate | None = None,
    **settings: bool | int | float | str | Sequence[str],
) -> Json:
    """Train as `mario-ppo train` does, and give the contents of summary.json.

    With `resume`, the run in `run_dir` is continued if there is one. Workers are spawned, so a
    script must call this under `if __name__ == "__main__":`.

    After each update, `on_update` is given that update's row of metrics.csv, with NaN for the
    empty cells. If it returns True, the run is saved and stops.
    """
    if on_update is not None and not callable(on_update):
        raise InputError(f"on_update cannot be {repr(on_update)[:40]}: give a function that takes the metrics")
    folder, file, weights = (Path(path) if path else None for path in (run_dir, config, init_from))
    with _children_allowed():
        return launch(Request(choose(preset, file, plain_values(settings)), folder, resume, weights), on_update)


@contextlib.contextmanager
def _children_allowed() -> Iterator[None]:
    """Lets a process of a `multiprocessing.Pool` start workers.

    Python forbids a daemon process to have children, as they might outlive it. Ours exit when their parent does.
    """
    process = multiprocessing.current_process()
    was_daemon, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = was_daemon


def launch(request: Request, on_update: OnUpdate | None = None) -> Json:
    """Train, and give the summary; on ranks other than 0, only `ended`. An interrupt is raised again after saving."""
    if request.choices.own.get("wandb"):
        from mario_ppo.runs.dashboards import check_wandb

        check_wandb()
    with Interrupts().caught() as interrupts, contextlib.ExitStack() as stack:
        clock = Clock()
        stack.callback(clock.stop)
        again = "this again"
        try:
            team = _join_team(stack)
            if team.rank:
                return _follow(team, interrupts, stack)
            try:
                run = prepare(request, team.size, stack)
                again = resume_command(run.folder.path, run.start.settings, team.size)
                with interrupts.held():
                    recorder = _open_folder(run, clock)
            except InputError as error:
                team.gather(error)
                raise
            team.gather(run.start)
            return _lead(run.policy, run.start, recorder, team, interrupts, on_update)
        except (OSError, MemoryError, RuntimeError) as error:
            if not (cause := known_cause(error)):
                raise
            raise RunError(f"{cause}, then run {again}") from error


def known_cause(error: Exception) -> str | None:
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return "the disk is full, but nothing saved is lost: free some space" if full else f"{error}: mend that"
    if isinstance(error, MemoryError) or any(words in str(error) for words in ("out of memory", "allocate memory")):
        return "out of memory, but nothing saved is lost: free some, or choose another --device"
    if type(error).__module__ in ("torch._inductor.exc", "torch._dynamo.exc"):
        return "torch.compile failed, perhaps for lack of a C++ compiler: add --no-compile"
    return None


def resume_command(folder: Path, settings: Named, ranks: int, *flags: object) -> str:
    """A stored run imports a user's code only if the command names it too, so this one does."""
    if ranks > 1:  # only the user knows how the ranks were started
        return " ".join(["the same command", *(["with", *map(str, flags)] if flags else [])])
    return command_line("train", "--resume", folder, *code_flags(settings), *flags)


def _open_folder(run: Prepared, clock: Clock) -> "Recorder":
    from mario_ppo.runs.recorder import Recorder

    config = Config().updated(run.start.settings)
    recorder = Recorder(run.folder, config.run, run.start, clock, many_stages=len(config.game.played_stages) > 1)
    if run.config_was_edited:
        set_aside(run.folder.config, "differs from the run's settings")
    write_atomically(run.folder.config, to_toml(config).encode())
    return recorder


def _join_team(stack: contextlib.ExitStack) -> Team:
    if "LOCAL_RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return ALONE
    from mario_ppo.trainer.ranks import Ranks

    return stack.enter_context(contextlib.closing(Ranks()))


def _follow(team: Team, interrupts: Interrupts, stack: contextlib.ExitStack) -> Json:
    """A rank that learns, and leaves the run folder to rank 0."""
    from mario_ppo.trainer.assembly import Assembly

    start: Checkpoint | InputError | None = team.gather(None)[0]
    if not isinstance(start, Checkpoint):
        raise InputError(start)
    interrupts.deferred = True
    config, policy = policy_on_device(Config().updated(start.settings), start.weights, Path("rank 0"))
    return {"ended": Assembly(fitted_to_machine(config), policy, start, None, team, interrupts, stack).runner([]).run()}


def _lead(
    policy: "Policy",
    start: Checkpoint,
    recorder: "Recorder",
    team: Team,
    interrupts: Interrupts,
    on_update: OnUpdate | None,
) -> Json:
    from mario_ppo.trainer.assembly import Assembly

    interrupts.deferred = team.size > 1
    config, folder = fitted_to_machine(Config().updated(start.settings)), recorder.folder
    backend = "gymnasium" if config.other_game.env else config.run.backend
    facts = {"run_dir": str(folder.path), "backend": backend, "device": str(policy.device), "ranks": team.size}
    verb = f"Resuming at step {recorder.progress.steps:,}" if recorder.progress.steps else "Training"
    is_a3c = config.network.algorithm == "a3c"
    players = f"{config.a3c.actor_learners} actor-learners" if is_a3c else f"{config.run.workers} workers"
    using = f"{backend}, {policy.device}, {players}" + f" on each of {team.size} ranks" * (team.size > 1)
    tell(f"{verb} on {config.title} in {folder.path} ({using})")

    with contextlib.ExitStack() as stack:
        showing = None
        try:
            assembly = Assembly(config, policy, start, recorder, team, interrupts, stack)
            showing, budget, evaluating = assembly.watchers(recorder, on_update)
            runner = assembly.runner([showing, budget, evaluating])
            recorder.progress.seconds = (
                recorder.seconds
            )  # so that starting up is not charged to the first update's rate
            evaluating.score_first_weights()
            ended = runner.run()
            interrupts.deferred = False  # the other ranks have left
            evaluating.score_last_weights()
            interrupts.hold_from_now()
        except Interrupted:
            recorder.finish("interrupted", facts)
            if showing:
                showing.finish(wait=1)
            stack.close()
            resume = resume_command(folder.path, start.settings, team.size)
            tell(f"Stopped and saved at step {recorder.progress.steps:,}. To go on: {resume}")
            raise
        except Exception:
            interrupts.hold_from_now()
            with contextlib.suppress(OSError):  # the checkpoint before is still whole
                recorder.finish("failed", facts)
            raise
        summary = recorder.finish(evaluating.reason_to_stop() or ended, facts)
        interrupts.release()
        showing.finish(wait=60)
        return summary
