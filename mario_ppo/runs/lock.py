"""One trainer to a run folder. The system holds the lock, so it ends with the process, however that ends."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from mario_ppo.errors import InputError


class FolderInUse(InputError):
    pass


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a mounted cloud drive has no locks, and must still work
            if sys.platform == "win32":  # it cannot lock a folder, but deletes this file once it is closed
                descriptor = os.open(folder / ".lock", os.O_CREAT | os.O_RDWR | os.O_TEMPORARY)
            else:
                descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            if not filelock.lock_descriptor(descriptor, blocking=False):
                raise FolderInUse(f"another trainer is running in {folder}: stop it, or use another --run-dir")
        yield
