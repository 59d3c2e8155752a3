"""A chain of convolutions and linear layers, forward and backward. `core/layer.h` says why it is fast.

Each thread takes a whole share of the batch through the chain, so threads meet once a pass, not once an operation.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mario_ppo.base.batch import Array

try:
    from mario_ppo.kernels import _core

    IS_BUILT = True
except ImportError:  # there was no compiler, or this processor cannot run it
    IS_BUILT = False

T = TypeVar("T")

_LEAST_SHARE = 16  # images. Waking a thread for fewer costs more than it saves
_UNWANTED = np.zeros(0, np.float32)


@dataclass(frozen=True)
class Layer:
    name: str
    """What the names of its weights begin with."""

    size: int = 0
    """The side of a convolution's square. A linear layer has 0."""

    stride: int = 1
    padding: int = 0
    scale: float = 0
    """If the layer reads a picture's bytes, it divides them by this."""

    reads_channels_first: bool = False
    """For a linear layer: the order in which it flattens a convolution's features, which lie channels last."""

    relu: bool = False

    @property
    def reads_bytes(self) -> bool:
        """Whether the C code takes the picture as it is. Otherwise it is first turned into floats."""
        return bool(self.scale) and self.size % 4 == 0 and not self.padding


class Weighted:
    """A layer with its weights, which are as torch has them. To play with them many times, `transposed` is quicker."""

    def __init__(self, layer: Layer, weights: Array, bias: Array, transposed: bool = False) -> None:
        self.layer, self._outputs, self._is_transposed = layer, len(weights), transposed
        self._order = (0, 2, 3, 1) if layer.size and not layer.reads_bytes else tuple(range(weights.ndim))
        ordered = (weights / np.float32(layer.scale) if layer.scale else weights).transpose(self._order)
        self._shape, matrix = ordered.shape, ordered.reshape(len(weights), -1)
        self._weights = np.ascontiguousarray(matrix.T if transposed else matrix, np.float32)
        self._bias = np.zeros(_core.padded(len(bias)), np.float32)
        self._bias[: len(bias)] = bias

    def read(self, before: Array) -> Array:
        """What the layer before it gave, as this one reads it."""
        if self.layer.scale and not self.layer.reads_bytes:
            return before.transpose(0, 2, 3, 1).astype(np.float32, order="C")
        return np.ascontiguousarray(before.transpose(0, 3, 1, 2) if self.layer.reads_channels_first else before)

    def forward(self, inputs: Array) -> Array:
        layer, shape = self.layer, self._described(inputs)
        sides = ((side + 2 * layer.padding - layer.size) // layer.stride + 1 for side in shape[3:5] if layer.size)
        features = np.empty((len(inputs), *sides, len(self._bias)), np.float32)
        _core.forward(shape, inputs, self._weights, self._bias, layer.relu, features)
        return features[..., : self._outputs]

    def backward(self, inputs: Array, of_features: Array, passes_on: bool) -> tuple[Array, Array, Array]:
        """The gradients of the weights, the bias and, if it `passes_on` one, the features of the layer before."""
        if spare := len(self._bias) - self._outputs:
            of_features = np.pad(of_features, [(0, 0)] * (of_features.ndim - 1) + [(0, spare)])
        of_weights, of_bias = np.empty(self._shape, np.float32), np.zeros_like(self._bias)
        of_inputs = np.zeros_like(inputs) if passes_on else _UNWANTED
        shape, of_features = self._described(inputs), np.ascontiguousarray(of_features)
        _core.backward(shape, inputs, self._weights, of_features, of_weights, of_bias, of_inputs)
        if self.layer.scale:
            of_weights /= self.layer.scale
        if self.layer.reads_channels_first:
            of_inputs = of_inputs.transpose(0, 2, 3, 1)
        return of_weights.transpose(np.argsort(self._order)), of_bias[: self._outputs], of_inputs

    def _described(self, inputs: Array) -> tuple[int, ...]:
        layer, (images, *sides) = self.layer, inputs.shape
        picture = (*sides[1:], sides[0]) if layer.reads_bytes else sides if layer.size else (1, 1, self._shape[1])
        square = layer.size or 1, layer.stride, layer.padding
        return layer.reads_bytes, self._is_transposed, images, *picture, *square, self._outputs


class Pass:
    """A batch on its way through a chain, in which each layer has a ReLU but the last, which has none."""

    def __init__(self, chain: Sequence[Weighted], pictures: Array, threads: int) -> None:
        self._chain, self._shares = chain, max(min(threads, len(pictures) // _LEAST_SHARE), 1)
        self._seen = at_once(self._forward, np.array_split(pictures, self._shares))
        self.features = np.concatenate([seen.pop() for seen in self._seen])

    def gradients(self, of_features: Array) -> list[Array]:
        """For each layer, that of its weights and then that of its bias."""
        first, *others = at_once(self._backward, self._seen, np.array_split(of_features, self._shares))
        for other in others:
            for total, part in zip(first, other, strict=True):
                total += part
        return first

    def _forward(self, features: Array) -> list[Array]:
        """Each layer's inputs, and then the last one's features."""
        seen = []
        for layer in self._chain:
            seen.append(layer.read(features))
            features = layer.forward(seen[-1])
        return [*seen, features]

    def _backward(self, seen: list[Array], of_features: Array) -> list[Array]:
        gradients: list[Array] = []
        for number, layer in reversed(list(enumerate(self._chain))):
            of_weights, of_bias, of_features = layer.backward(seen[number], of_features, passes_on=number > 0)
            gradients = [of_weights, of_bias, *gradients]
        return gradients


def at_once(work: Callable[..., T], *arguments: Sequence[object]) -> list[T]:
    """As `map`, with a thread for each call. This thread makes the first."""
    first, *others = zip(*arguments, strict=True)
    pending = [_threads().submit(work, *each) for each in others]
    return [work(*first), *(each.result() for each in pending)]


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(64, "kernels")
