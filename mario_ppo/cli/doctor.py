"""mario-ppo doctor"""

import importlib.util
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.machine import usable_cores, usable_memory, versions
from mario_ppo.base.terminal import pip_install, say
from mario_ppo.emulator import Backend, native_is_built
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.stages import Stage
from mario_ppo.viewing.outlets import has_display
from mario_ppo.workers.shared import SharedArray

Finding = tuple[str, str]  # what was found, and what to do about it if anything


@dataclass(frozen=True)
class DoctorOptions:
    pass


def _boot(backend: Backend) -> Finding:
    if backend == "native" and not native_is_built():
        return "not built, so training is much slower", "install a C compiler and reinstall mario-ppo"
    Consoles(backend, 1).start(0, Stage(1, 1))
    return "starts 1-1", ""


def _device() -> Finding:
    import torch

    from mario_ppo.learning.device import find_obstacle

    if not (obstacle := find_obstacle()):
        return f"cuda: {torch.cuda.get_device_name()}, which ran a test kernel", ""
    if obstacle.wastes_card:
        return f"cpu, since {obstacle.cause}", obstacle.remedy
    return "cpu" + (" (--device mps is available)" if torch.backends.mps.is_available() else ""), ""


def _machine() -> Finding:
    memory = usable_memory() / 1e9
    return f"{usable_cores()} cores, {memory:.1f} GB", "training needs about 1 GB: allow more" if memory < 1.5 else ""


def _shared_memory() -> Finding:
    SharedArray((2**20,), "uint8")
    if not Path("/dev/shm").is_dir():
        return "works", ""
    free = shutil.disk_usage("/dev/shm").free / 1e6
    return f"{free:,.0f} MB free", "temporary files will stand in; in Docker, add --shm-size 256m" if free < 32 else ""


def _video() -> Finding:
    import imageio_ffmpeg

    return f"ffmpeg {imageio_ffmpeg.get_ffmpeg_version()}", ""


def _window() -> Finding:
    if not has_display():
        return "no display", "use --video in place of --render"
    if not importlib.util.find_spec("pygame"):
        return "no pygame", "for --render, run " + pip_install("pygame-ce")
    return "ready", ""


_CHECKS: dict[str, Callable[[], Finding]] = {
    "versions": lambda: (", ".join(f"{name} {version}" for name, version in versions().items()), ""),
    "native backend": lambda: _boot("native"),
    "nes-py backend": lambda: _boot("nes-py"),
    "device": _device,
    "machine": _machine,
    "shared memory": _shared_memory,
    "video": _video,
    "window": _window,
}


def doctor(options: DoctorOptions) -> int:
    broken = False
    for name, check in _CHECKS.items():
        try:
            found, remedy = check()
        except Exception as error:  # whatever is broken, the other checks should still run
            found, remedy, broken = f"BROKEN: {error}", "reinstall mario-ppo in a new virtual environment", True
        say(f"{name:16}{found}" + (f"\n{'':16}-> {remedy}" if remedy else ""))
    return int(broken)
