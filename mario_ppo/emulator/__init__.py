"""Batches of NES consoles: our own in C, and nes-py as the reference and the fallback."""

import functools
import importlib
import logging
from typing import Literal, get_args

from mario_ppo.emulator.interface import Emulator
from mario_ppo.errors import InputError

Backend = Literal["auto", "native", "nes-py"]

_REMEDY = "install a C compiler and reinstall mario-ppo"


def native_is_built() -> bool:
    try:
        importlib.import_module("mario_ppo.emulator._core")
    except ImportError:
        return False
    return True


@functools.cache  # so that the notice is given once
def resolve_backend(backend: Backend) -> Backend:
    if backend not in get_args(Backend):
        raise InputError(f"there is no backend {backend!r}: give auto, native or nes-py")
    if backend == "nes-py":
        return backend
    if native_is_built():
        return "native"
    if backend == "native":
        raise InputError(f"the native emulator was not built: {_REMEDY}, or use --backend nes-py")
    logging.getLogger(__name__).warning("the native emulator was not built, so using nes-py; for speed, %s", _REMEDY)
    return "nes-py"


def make_emulator(backend: Backend, count: int, true_frames: bool = False) -> Emulator:
    """Only ours has `true_frames`, which end at the vertical blank."""
    if resolve_backend(backend) == "native":
        from mario_ppo.emulator.native import NativeEmulator

        return NativeEmulator(count, true_frames)
    if true_frames:
        raise InputError(f"nes-py cannot end a frame where a console does: use the native backend; for that, {_REMEDY}")
    from mario_ppo.emulator.reference import NesPyEmulator

    return NesPyEmulator(count)
