"""The first layer of the fast encoders."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mario_ppo.base.batch import Array
from mario_ppo.learning.precision import working_dtype

try:
    from mario_ppo.learning.networks import _patches

    _HAS_C = True
except ImportError:  # it was not built, or this processor cannot run it
    _HAS_C = False

_LANES, _WIDEST = 16, 256  # the most output channels, and the widest picture, that the C code takes


class Patches(nn.Conv2d):
    """A convolution with stride 4 and its ReLU, straight from bytes, which are divided by `scale`.

    torch is slow at convolutions over few channels. So the default network's runs in our own C code on a CPU. In
    other cases, each 4x4 patch is first made one pixel with 16 times the channels, which gives the same result.
    """

    def __init__(self, channels_in: int, channels_out: int, size: int = 4, scale: float = 128) -> None:
        super().__init__(channels_in, channels_out, size, stride=4)
        self.scale = scale

    def forward(self, images: Tensor) -> Tensor:
        # Not is_compiling(), which is true in every thread while one compiles.
        traced = torch.compiler.is_dynamo_compiling() or torch.compiler.is_exporting()
        if images.shape[2] % 4 or images.shape[3] % 4 or traced or images.is_floating_point():
            return super().forward(images.float() / self.scale).relu()
        weight = self.weight / self.scale
        fits = self.kernel_size == (4, 4) and self.out_channels <= _LANES and images.shape[3] <= _WIDEST
        if _HAS_C and images.is_cpu and fits:
            features: Tensor = _InC.apply(images.contiguous(), weight, self.bias)  # type: ignore[no-untyped-call]
            return features.permute(0, 3, 1, 2)
        patches = _as_patches(images).to(working_dtype(images.device)).permute(0, 3, 1, 2)
        return functional.conv2d(patches, functional.pixel_unshuffle(weight, 4), self.bias).relu_()


class _InC(torch.autograd.Function):
    """Gives batch x rows x columns x channels. `_patches.c` describes the arrays."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        (batch, _, height, width), outputs = images.shape, len(weight)
        kernel = np.zeros((weight[0].numel() + 1, _LANES), np.float32)
        kernel[:-1, :outputs], kernel[-1, :outputs] = weight.detach().numpy().reshape(outputs, -1).T, bias.detach()
        padded, features = _padded(batch, height // 4, width // 4, outputs)
        _patches.forward(tuple(images.shape), outputs, images.numpy(), kernel, padded)
        ctx.save_for_backward(images, features.relu_())
        return features

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor]:
        images, features = ctx.saved_tensors
        padded, before_relu = _padded(*features.shape)
        torch.ops.aten.threshold_backward(gradients[0], features, 0, grad_input=before_relu)
        kernel, outputs = np.zeros((images.shape[1] * 16 + 1, _LANES), np.float32), features.shape[-1]
        _patches.backward(tuple(images.shape), outputs, images.numpy(), kernel, padded)
        by_output = torch.from_numpy(kernel).T[:outputs]
        return None, by_output[:, :-1].reshape(outputs, -1, 4, 4), by_output[:, -1]


def _padded(*shape: int) -> tuple[Array, Tensor]:
    """Memory with a spare vector at its end, and a tensor of this shape that lies in it."""
    padded = torch.empty(math.prod(shape) + _LANES, dtype=torch.float32)
    padded[-_LANES:] = 0
    return padded.numpy(), torch.from_numpy(padded.numpy()[:-_LANES].reshape(shape))


def _as_patches(images: Tensor) -> Tensor:
    """From batch x channels x height x width to batch x rows x columns x the bytes of a patch."""
    batch, channels, height, width = images.shape
    runs = images.contiguous().view(torch.int32).flatten(1)  # four pixels move as one number
    order = torch.arange(runs.shape[1], device=runs.device).view(channels, height // 4, 4, width // 4)
    runs = runs.gather(1, order.permute(1, 3, 0, 2).flatten().expand_as(runs))  # faster than permuting the batch
    return runs.view(torch.uint8).view(batch, height // 4, width // 4, -1)
