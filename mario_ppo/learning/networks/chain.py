"""Our own layers in torch. On a CPU they run in `kernels/`, which is faster and needs a description of them."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from mario_ppo.kernels import layers
from mario_ppo.kernels.layers import Layer, Pass, Weighted
from mario_ppo.kernels.network import Norm
from mario_ppo.learning.precision import working_dtype


class Scale(nn.Module):
    """From bytes to [0, 1], in the memory layout that convolutions are fastest in."""

    def forward(self, images: Tensor) -> Tensor:
        return images.to(torch.float32, memory_format=torch.channels_last, copy=True).div_(255)


class ChannelsLast(nn.Module):
    """Orders the features as they already lie in memory, so that flattening them copies nothing."""

    def forward(self, features: Tensor) -> Tensor:
        return features.permute(0, 2, 3, 1)


class Patches(nn.Conv2d):
    """A convolution with stride 4 and its ReLU, straight from bytes, which are divided by `scale`."""

    def __init__(self, channels_in: int, channels_out: int, size: int = 4, scale: float = 128) -> None:
        super().__init__(channels_in, channels_out, size, stride=4)
        self.scale = scale

    def forward(self, images: Tensor) -> Tensor:
        images = images.to(working_dtype(images.device), memory_format=torch.channels_last)
        return functional.conv2d(images, self.weight / self.scale, self.bias, self.stride).relu()


def described(named: Iterable[tuple[str, nn.Module]]) -> tuple[Layer | Norm, ...]:
    found: list[Layer | Norm] = []
    scale, is_channels_first = 0.0, False
    for name, module in named:
        if isinstance(module, nn.Conv2d):
            scale, relu = (module.scale, True) if isinstance(module, Patches) else (scale, False)
            found.append(Layer(name, module.kernel_size[0], module.stride[0], int(module.padding[0]), scale, relu=relu))
            scale, is_channels_first = 0, True
        elif isinstance(module, nn.Linear):
            found.append(Layer(name, reads_channels_first=is_channels_first))
            is_channels_first = False
        elif isinstance(module, nn.LayerNorm):
            found.append(Norm(name))
        elif isinstance(module, nn.ReLU) and isinstance(found[-1], Layer):
            found[-1] = dataclasses.replace(found[-1], relu=True)
        elif isinstance(module, Scale | ChannelsLast):
            scale, is_channels_first = 255 * isinstance(module, Scale), False
        elif not isinstance(module, nn.ReLU | nn.Flatten | nn.Identity):
            raise TypeError(f"kernels/ has no {type(module).__name__}, so this encoder must be an nn.Sequential")
    return tuple(found)


class Chain(nn.Sequential):
    """An encoder: convolutions, each with a ReLU, up to a linear layer, and then whatever follows that."""

    def __init__(self, *modules: nn.Module) -> None:
        super().__init__(*modules)
        self._rest = 1 + [isinstance(module, nn.Linear) for module in modules].index(True)
        self._layers = described(list(self.named_children())[: self._rest])

    def forward(self, images: Tensor) -> Tensor:
        # Not is_compiling(), which is true in every thread while one compiles.
        traced = torch.compiler.is_dynamo_compiling() or torch.compiler.is_exporting()
        in_c = layers.IS_BUILT and images.is_cpu and images.dtype == torch.uint8
        modules = list(self)
        if in_c and not traced and working_dtype(images.device) == torch.float32:
            weights = [weights for module in modules[: self._rest] for weights in module.parameters()]
            images, modules = _InC.apply(self._layers, images, *weights), modules[self._rest :]  # type: ignore[no-untyped-call]
        for module in modules:
            images = module(images)
        return images


class _InC(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, chain: list[Layer], images: Tensor, *weights: Tensor) -> Tensor:
        arrays = [each.detach().numpy() for each in weights]
        ctx.passed = Pass(
            list(map(Weighted, chain, arrays[::2], arrays[1::2])), images.numpy(), torch.get_num_threads()
        )
        return torch.from_numpy(ctx.passed.features)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *map(torch.from_numpy, ctx.passed.gradients(gradients[0].numpy()))
