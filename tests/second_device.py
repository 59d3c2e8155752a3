"""A stand-in for a GPU. Its tensors say that they are on torch's meta device, but hold real numbers on the CPU.

As on a GPU, an operation that mixes them with CPU tensors raises, and so does asking one for a NumPy array.
"""

import contextlib

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
aten = torch.ops.aten
MAY_MIX = {aten.copy_.default}
MAY_INDEX_FROM_CPU = {aten.index.Tensor, aten.index_put_.default}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        shape = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        remote = torch.Tensor._make_wrapper_subclass(cls, held.shape, device=DEVICE, **shape)
        remote.held = held
        return remote

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


def _run(func, args, kwargs):
    operands = (args[0], *args[2:]) if func in MAY_INDEX_FROM_CPU else (args, kwargs)
    tensors = [each for each in tree_flatten(operands)[0] if isinstance(each, torch.Tensor)]
    remote = any(isinstance(each, Remote) for each in tree_flatten((args, kwargs))[0])
    if remote and func not in MAY_MIX and any(each.ndim and not isinstance(each, Remote) for each in tensors):
        raise RuntimeError(f"{func} expected all tensors to be on the same device")
    if kwargs.get("device") is not None:
        remote, kwargs = kwargs["device"] == DEVICE, kwargs | {"device": CPU}
    inner_args, inner_kwargs = tree_map(lambda each: each.held if isinstance(each, Remote) else each, (args, kwargs))
    result = func(*inner_args, **inner_kwargs)
    if func._schema.is_mutable and result is not None:
        return kwargs.get("out", args[0])
    return tree_map(lambda each: Remote(each) if remote and isinstance(each, torch.Tensor) else each, result)


class _Operations(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


class _Constructors(TorchFunctionMode):
    """These would make a tensor with no numbers before any operation is dispatched."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.tensor and kwargs.get("device") == DEVICE:
            return func(*args, **kwargs | {"device": CPU}).to(DEVICE)
        if func == torch.Tensor.data.__set__ and isinstance(args[0], Remote):
            args[0].held = args[1].held
        if func in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(args[0], Remote):
            parts = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(torch.tensor(part) if isinstance(part, list) else part for part in parts)
            values = [each if isinstance(each, torch.Tensor) else args[0].new_full((), each) for each in args[2:]]
            return func(args[0], index, *values)
        return func(*args, **kwargs)


@contextlib.contextmanager
def second_device():
    """Holds for this thread only."""
    with _Constructors(), _Operations():
        yield DEVICE
