"""A team of ranks that torchrun started, on torch.distributed."""

import contextlib
import datetime
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed
from torch.distributed.rendezvous import rendezvous

from mario_ppo.errors import RunError
from mario_ppo.learning.team import Team

T = TypeVar("T")

_START_SECONDS = 900  # rank 0 may first download weights or play head starts
_runs = itertools.count()


@contextlib.contextmanager
def _in_contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rpartition("] ")[2].partition(". ")[0][:120]
        raise RunError(
            f"rank {os.environ['RANK']} lost contact with another, which may have stopped or hung ({cause}): "
            "see that rank's output, and start the same command again"
        ) from error


class Ranks(Team):
    def __init__(self) -> None:
        self._group: Any = None
        # With torchrun's own choice, NCCL would end this process when another rank is lost, before it could save.
        os.environ.update(TORCH_NCCL_BLOCKING_WAIT="1", TORCH_NCCL_ASYNC_ERROR_HANDLING="0")
        timeout = datetime.timedelta(seconds=_START_SECONDS)
        with _in_contact():
            store, self.rank, self.size = next(rendezvous("env://", timeout=timeout))
            # torchrun keeps its store across restarts and runs, with the old addresses in it.
            attempt = f"attempt {os.environ.get('TORCHELASTIC_RESTART_COUNT')} run {next(_runs)}"
            store = distributed.PrefixStore(attempt, store)  # type: ignore[attr-defined]
            backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() and distributed.is_nccl_available() else "gloo"
            distributed.init_process_group(backend, timeout=timeout, store=store, rank=self.rank, world_size=self.size)

    def mean(self, tensor: Tensor) -> Tensor:
        total = tensor.detach().clone()
        with _in_contact():
            # NCCL checks its timeout only in wait(), which a call without async_op never reaches.
            distributed.all_reduce(total, group=self._group, async_op=True).wait()
        return total / self.size

    def average_gradients(self, parameters: Iterable[Tensor]) -> None:
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        means = self.mean(torch.cat([gradient.flatten() for gradient in gradients]))  # one message, not one each
        for gradient, mean in zip(gradients, means.split_with_sizes([g.numel() for g in gradients]), strict=True):
            gradient.copy_(mean.view(gradient.shape))

    def gather(self, value: T) -> list[T]:
        values: list[Any] = [None] * self.size
        with _in_contact():
            distributed.all_gather_object(values, value, group=self._group)
        return values

    def set_patience(self, seconds: float) -> None:
        with _in_contact():
            self._group = distributed.new_group(timeout=datetime.timedelta(seconds=seconds))

    def close(self) -> None:
        distributed.destroy_process_group()
