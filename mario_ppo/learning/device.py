"""Which device the learner uses, and how torch is set up for it."""

import ctypes
import os
import platform

import torch

from mario_ppo.errors import InputError

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def resolve_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ:  # under torchrun, each rank has a GPU of its own
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    device = torch.device(name)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise InputError(f"torch {torch.__version__} finds no CUDA GPU: use --device cpu, or install a CUDA build")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"there is no {name}: give cuda:0 to cuda:{torch.cuda.device_count() - 1}")
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("torch finds no Apple GPU: use --device cpu")
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    return device


def device_memory(device: torch.device) -> int | None:
    """The device's memory in bytes, or None if it shares the machine's."""
    return torch.cuda.mem_get_info(device.index)[1] if device.type == "cuda" else None


def set_up_torch(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.backends.cudnn.allow_tf32 = False  # float32 means the same on every device
    torch.backends.cudnn.deterministic = True
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor is mapped afresh, and its page faults cost as much as its arithmetic.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
        libc.mallopt(_M_ARENA_MAX, 1)
