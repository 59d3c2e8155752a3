"""Which device the learner uses, whether torch can really use an NVIDIA GPU, and how torch is set up."""

import contextlib
import ctypes
import logging
import os
import platform
import warnings
import weakref
from dataclasses import dataclass

import torch

from mario_ppo.base.nvidia import find_cards, pip_arguments
from mario_ppo.base.terminal import pip_install
from mario_ppo.errors import InputError


@dataclass(frozen=True)
class Obstacle:
    cause: str
    remedy: str
    wastes_card: bool
    """Whether the machine has a card that the user would expect to be used."""


def _failure(index: int) -> str | None:
    """torch may report a GPU for which it has no code, so only running a kernel tells."""
    with warnings.catch_warnings(record=True) as caught:  # of a driver that is too old, torch only warns
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available():
                ones = torch.ones(8, 8, device=f"cuda:{index}")
                (ones @ ones).sum().item()
                return None
            said = str(caught[0].message) if caught else ""
        except RuntimeError as error:
            said = str(error)
    return said.strip().partition("\n")[0].partition(". ")[0][:160]


def find_obstacle(index: int = 0) -> Obstacle | None:
    """None if the GPU with this index works."""
    if (said := _failure(index)) is None:
        return None
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or not (cards := find_cards()):
        remedy = "unset CUDA_VISIBLE_DEVICES" if hidden else "check that nvidia-smi lists the card"
        return Obstacle(f"torch {torch.__version__} finds no CUDA GPU", remedy, wastes_card=False)
    card = cards[min(index, len(cards) - 1)]
    if "out of memory" in said or "busy" in said:
        remedy = "see in nvidia-smi what is using it"
    elif card.build:
        remedy = "run " + pip_install(*pip_arguments(card.build, torch.__version__))
    elif card.driver_needed:
        remedy = f"update the NVIDIA driver to {card.driver_needed} or later"
    else:
        remedy = "no build of torch supports this card"
    cause = f"torch {torch.__version__} cannot use the {card.name} ({said or 'this build has no CUDA'})"
    return Obstacle(cause, remedy, wastes_card=True)


_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def resolve_device(name: str) -> torch.device:
    """`auto` takes a GPU only after a kernel has run on it, and says why if it leaves one unused."""
    if name == "mps" and not torch.backends.mps.is_available():
        raise InputError("torch finds no Apple GPU: use --device cpu")
    if name in ("cpu", "mps"):
        return torch.device(name)
    index = _gpu_index(name)
    if not (obstacle := find_obstacle(index or 0)):
        if index is not None:
            torch.cuda.set_device(index)
        return torch.device("cuda" if index is None else f"cuda:{index}")
    if name != "auto" or (obstacle.wastes_card and int(os.environ.get("WORLD_SIZE", 1)) > 1):  # ranks must be alike
        raise InputError(f"{obstacle.cause}: {obstacle.remedy}, or use --device cpu")
    if obstacle.wastes_card:
        logging.getLogger(__name__).warning("training on the CPU, since %s: %s", obstacle.cause, obstacle.remedy)
    return torch.device("cpu")


def _gpu_index(name: str) -> int | None:
    """Under torchrun, each of a machine's ranks has a GPU of its own: NCCL does not let two share one."""
    count, ranks = torch.cuda.device_count(), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if 0 < count < ranks:
        raise InputError(
            f"torchrun started {ranks} ranks here, but torch sees {count} GPUs: "
            f"give --nproc-per-node {count}, or --device cpu"
        )
    if ":" not in name:
        return int(os.environ["LOCAL_RANK"]) if "LOCAL_RANK" in os.environ else None
    index = int(name.partition(":")[2])
    if 0 < count <= index:
        raise InputError(f"there is no {name}: give cuda:0 to cuda:{count - 1}")
    return index


def device_memory(device: torch.device) -> int | None:
    """The device's memory in bytes, or None if it shares the machine's."""
    return torch.cuda.mem_get_info(device.index)[1] if device.type == "cuda" else None


def pin_in_place(tensor: torch.Tensor, gpu: torch.device, owner: object) -> None:
    """While `owner` lives, the GPU reads the tensor's memory directly, which spares the CPU a copy.

    CUDA refuses some memory, such as the file that stands in for a full /dev/shm. Copying that is only slower.
    """
    runtime = torch.cuda.cudart()  # type: ignore[no-untyped-call]
    if runtime.cudaHostRegister(tensor.data_ptr(), tensor.nbytes, 0) == runtime.cudaError.success:
        weakref.finalize(owner, lambda: runtime.cudaHostUnregister(tensor.data_ptr()))
    else:
        with contextlib.suppress(RuntimeError):  # the next kernel reports the refusal, and so clears it
            torch.ones(1, device=gpu)


def set_up_torch(threads: int, may_round: bool = False) -> None:
    torch.set_num_threads(threads)
    torch.backends.cudnn.allow_tf32 = may_round  # otherwise float32 means the same on every device
    torch.backends.cudnn.deterministic = True
    if platform.libc_ver()[0] == "glibc":
        # By default each large tensor is mapped afresh, and its page faults cost as much as its arithmetic.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
        libc.mallopt(_M_ARENA_MAX, 1)
