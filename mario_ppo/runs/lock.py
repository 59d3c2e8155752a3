"""One trainer to a run folder. The system holds the lock, so it ends with the process, however that ends."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from mario_ppo.errors import InputError


class FolderInUse(InputError):
    pass


if sys.platform == "win32":
    import msvcrt

    _HELD: type[OSError] = PermissionError

    def _open(folder: Path) -> int:
        return os.open(folder / ".lock", os.O_CREAT | os.O_RDWR | os.O_TEMPORARY)

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    _HELD: type[OSError] = BlockingIOError

    def _open(folder: Path) -> int:
        return os.open(folder, os.O_RDONLY)

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            descriptor = _open(folder)
            stack.callback(os.close, descriptor)
            _lock(descriptor)
        except _HELD:
            raise FolderInUse(f"another trainer is running in {folder}: stop it, or use another --run-dir") from None
        except OSError:
            pass  # a mounted cloud drive has no locks, and must still work
        yield
