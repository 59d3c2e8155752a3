"""A run from start to end: input is checked before any process starts, and every ending saves the run."""

import contextlib
import dataclasses
import errno
import importlib.metadata
import logging
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mario_ppo import __version__
from mario_ppo.batch import Arrays, Json
from mario_ppo.config import Config, Preset, choices, inherited_values
from mario_ppo.emulator import resolve_backend
from mario_ppo.emulator.interface import rom_path
from mario_ppo.errors import InputError, RunError
from mario_ppo.evaluation.window import check_window
from mario_ppo.files import check_writable, expanded, is_folder, write_atomically
from mario_ppo.interrupts import Interrupted, Interrupts
from mario_ppo.machine import usable_cores, usable_memory
from mario_ppo.runs.checkpoint import Checkpoint
from mario_ppo.runs.clock import Clock
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.lock import locked
from mario_ppo.terminal import command_line, tell

if TYPE_CHECKING:
    from mario_ppo.learning.policy import Policy

_CONSOLE_BYTES = {"native": 50_000, "nes-py": 700_000}


@dataclass(frozen=True)
class Request:
    values: Mapping[str, object]
    """The settings that the user chose. Under them lie those of `init_from`, the preset, and the stored or default ones."""

    run_dir: Path | None = None
    resume: bool = False
    """Continue the run in `run_dir` if there is one."""

    init_from: Path | None = None
    preset: Mapping[str, object] = dataclasses.field(default_factory=dict)


def train(
    run_dir: str | Path | None = None,
    *,
    preset: Preset | None = None,
    config: str | Path | None = None,
    resume: bool = False,
    init_from: str | Path | None = None,
    **settings: bool | int | float | str,
) -> Json:
    """Train as `mario-ppo train` does, and give the contents of summary.json.

    With `resume`, the run in `run_dir` is continued if there is one. Workers are spawned, so a
    script must call this under `if __name__ == "__main__":`.
    """
    folder, file, weights = (Path(path) if path else None for path in (run_dir, config, init_from))
    from_preset, own = choices(preset, file, settings)
    return launch(Request(own, folder, resume, weights, from_preset))


def launch(request: Request) -> Json:
    """Train, and give the summary. An interrupt is raised again once the run is saved."""
    with Interrupts().caught() as interrupts, contextlib.ExitStack() as stack:
        clock = Clock()
        stack.callback(clock.stop)
        folder = None
        try:
            config, policy, folder, start = _prepare(request, stack)
            return _run(config, policy, folder, start, clock, interrupts)
        except (OSError, MemoryError, RuntimeError) as error:
            if not (cause := _known_cause(error)):
                raise
            again = command_line("train", "--resume", folder.path) if folder else "this again"
            raise RunError(f"{cause}, then run {again}") from error


def _prepare(request: Request, stack: contextlib.ExitStack) -> tuple[Config, "Policy", RunFolder, Checkpoint]:
    folder, stored = RunFolder(request.run_dir) if request.run_dir else None, None
    existed = folder is not None and is_folder(folder.path)
    if folder and existed:
        stack.enter_context(locked(folder.path))
        if request.resume and folder.resumable():
            stored = folder.read_latest()
        else:
            folder.check_unused()
    config, weights = _resolve(request, stored)
    _check_memory(config, usable_memory(), "this machine")
    rom_path()
    if config.run.render:
        check_window()

    config, policy = _make_policy(config, weights, request.run_dir if stored else request.init_from)
    for shared_folder in filter(None, (config.run.log_path, config.run.saved_path)):
        check_writable(expanded(shared_folder) / "check")
    folder = folder or RunFolder.new(config.title)
    check_writable(folder.latest)
    check_writable(folder.config)
    if not existed:
        stack.enter_context(locked(folder.path))
        folder.check_unused()

    start = stored or Checkpoint({}, policy.weights(), {})
    values = config.values()
    if any(values[mark] > start.settings.get(mark, 0) for mark in ("sampled_mark", "sticky_mark", "eval_episodes")):
        start.progress.pop("solved", None)  # it has yet to meet the higher marks
    about = {"versions": versions(), **dataclasses.asdict(config.task.spec)}
    return config, policy, folder, dataclasses.replace(start, settings=values, about=about)


def _resolve(request: Request, stored: Checkpoint | None) -> tuple[Config, Arrays | None]:
    """The run's settings, and its weights unless it starts from nothing."""
    source, inherited = stored, {}
    if request.init_from and not stored:
        from mario_ppo.agent import find_checkpoint

        source = find_checkpoint(request.init_from)
    if source and request.init_from:
        inherited = inherited_values(source.settings)
    values = {**request.preset, **inherited, **request.values}
    if stored and request.run_dir:
        return Config.stored(stored.settings, request.run_dir).resumed(values), stored.weights
    return Config().updated(values), source.weights if source else None


def _make_policy(config: Config, weights: Arrays | None, source: Path | None) -> tuple[Config, "Policy"]:
    # Imported only now, so that a mistake in the input is reported before torch has taken its seconds.
    from mario_ppo.agent import policy_with
    from mario_ppo.learning.device import device_memory, resolve_device, set_up_torch
    from mario_ppo.learning.policy import make_policy

    device = resolve_device(config.run.device)
    if memory := device_memory(device):
        _check_memory(config, memory, "the GPU")
    if (threads := config.run.threads) == "auto":
        cores = usable_cores(config.run.max_cores)
        threads = min(max(cores // 2, 1) if config.rollout.overlap else cores, 8)  # small networks use no more
    elif threads > usable_cores():
        logging.getLogger(__name__).warning("%s threads exceed this machine's cores; --threads auto fits it", threads)
    set_up_torch(int(threads))
    if weights is not None and source:
        policy = policy_with(weights, config, source)
    else:
        policy = make_policy(config.task.spec, config.network, config.run.seed)
    return config.updated({"threads": threads}), policy.to(device)


def _run(
    config: Config, policy: "Policy", folder: RunFolder, start: Checkpoint, clock: Clock, interrupts: Interrupts
) -> Json:
    from mario_ppo.runs.recorder import Recorder
    from mario_ppo.session import Session
    from mario_ppo.training import train_until_done

    with interrupts.held():
        recorder = Recorder(folder, config.run, start, clock)
        write_atomically(folder.config, config.to_toml().encode())
    # These two stay "auto" on disk, so that the run fits whichever machine resumes it.
    workers = min(usable_cores(config.run.max_cores), config.rollout.consoles)
    here = {"backend": resolve_backend(config.run.backend)}
    config = config.updated(here | ({"workers": workers} if config.run.workers == "auto" else {}))
    facts = {
        "run_dir": str(folder.path),
        "backend": config.run.backend,
        "device": str(next(policy.parameters()).device),
    }
    verb = f"Resuming at step {recorder.progress.steps:,}" if recorder.progress.steps else "Training"
    using = f"{facts['backend']}, {facts['device']}, {config.run.workers} workers"
    tell(f"{verb} on {config.title} in {folder.path} ({using})")

    with contextlib.ExitStack() as stack:
        session = None
        try:
            session = Session(config, policy, folder, recorder, start.training or {}, interrupts, stack)
            ended = train_until_done(session)
            interrupts.hold_from_now()
        except Interrupted:
            recorder.finish("interrupted", facts)
            if session:
                session.finish(wait=1)
            stack.close()
            resume = command_line("train", "--resume", folder.path)
            tell(f"Stopped and saved at step {recorder.progress.steps:,}. To go on: {resume}")
            raise
        except Exception:
            interrupts.hold_from_now()
            with contextlib.suppress(OSError):  # the checkpoint before is still whole
                recorder.finish("failed", facts)
            raise
        summary = recorder.finish(ended, facts)
        interrupts.release()
        session.finish(wait=60)
        return summary


def _check_memory(config: Config, have: int, place: str) -> None:
    rollout = config.rollout
    step_bytes = config.task.spec.observation_bytes + 64
    need = rollout.steps_per_update * step_bytes * (2 if rollout.overlap else 1)
    need += rollout.consoles * (_CONSOLE_BYTES[resolve_backend(config.run.backend)] + 2 * step_bytes)
    if need > have:
        raise InputError(
            f"the rollout needs {need / 1e9:,.1f} GB and {place} has {have / 1e9:,.1f} GB: "
            "lower consoles or rollout_steps"
        )


def _known_cause(error: Exception) -> str | None:
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return "the disk is full, but nothing saved is lost: free some space" if full else f"{error}: mend that"
    if isinstance(error, MemoryError) or any(words in str(error) for words in ("out of memory", "allocate memory")):
        return "out of memory, but nothing saved is lost: free some, or choose another --device"
    if type(error).__name__ in ("InductorError", "BackendCompilerFailed"):
        return "torch.compile failed, perhaps for lack of a C++ compiler or Triton: install it or add --no-compile"
    return None


def versions() -> dict[str, str]:
    packages = "torch", "numpy", "nes-py", "gym-super-mario-bros"
    found = {"mario-ppo": __version__, "python": platform.python_version()}
    for package in packages:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found
