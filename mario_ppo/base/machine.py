"""What this machine really offers: a container or a job scheduler may allow less than the hardware has."""

import contextlib
import math
import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from mario_ppo.base.version import __version__

CGROUPS = Path("/sys/fs/cgroup")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's control groups and their parents, in both cgroup layouts."""
    own = {line.rpartition(":")[2].lstrip("/") for line in _words(Path("/proc/self/cgroup"))}
    for group in map(Path, own | {""}):
        for level in (group, *group.parents):
            yield from (root / level, root / controller / level)


def core_quota(root: Path = CGROUPS) -> float:
    quotas = [math.inf]
    for group in _groups(root, "cpu"):
        limit = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(limit) == 2 and limit[0].isdigit():
            quotas.append(int(limit[0]) / int(limit[1]))
    return min(quotas)


def usable_cores(cap: int = 0) -> int:
    """How many cores this process may use. The ranks that torchrun starts on one machine share them."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min(allowed, core_quota(), cap or math.inf)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


def cores_for(workers: int) -> list[int]:
    """A core for each worker if they fill the machine, else none. Left alone, Linux often wakes two on one core."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    return cores if len(cores) == workers else []


def keep_to_core(core: int) -> None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, {core})


def usable_memory(root: Path = CGROUPS) -> int:
    limits = [psutil.virtual_memory().total]
    for group in _groups(root, "memory"):
        words = _words(group / "memory.max") + _words(group / "memory.limit_in_bytes")
        limits += [int(word) for word in words if word.isdigit()]
    return min(limits)


def set_process_title(role: str) -> None:
    """What `top` shows, in its 15 characters."""
    os.environ.setdefault("SPT_NOENV", "1")  # keeps the title from overwriting the environment variables
    import setproctitle

    setproctitle.setproctitle(f"mario {role}")


def versions() -> dict[str, str]:
    import importlib.metadata

    packages = "torch", "numpy", "nes-py", "gym-super-mario-bros"
    found = {"mario-ppo": __version__, "python": platform.python_version()}
    for package in packages:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found
