"""Encoders: each takes uint8 images, channels first, to `hidden` features."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from mario_ppo.errors import InputError, suggest

Shape = tuple[int, ...]
RELU_GAIN = math.sqrt(2)


class Scale(nn.Module):
    """From bytes to [0, 1], in the memory layout that convolutions are fastest in."""

    def forward(self, images: Tensor) -> Tensor:
        return images.to(torch.float32, memory_format=torch.channels_last, copy=True).div_(255)


class PatchConvolutions(nn.Module):
    """A 4x4 convolution with stride 4, then a 2x2 one with stride 2.

    No windows overlap, so once the pixels are in the right order each is a plain linear layer,
    which a CPU runs about twice as fast.
    """

    def __init__(self, channels: int, first: int = 16, second: int = 32) -> None:
        super().__init__()
        self.first = nn.Linear(channels * 4 * 4, first)
        self.second = nn.Linear(first * 2 * 2, second)

    def forward(self, images: Tensor) -> Tensor:
        batch, channels, height, width = images.shape
        runs = images[:, :, height % 8 :, : width - width % 8].contiguous().view(torch.int32)  # of four pixels
        runs = runs.view(batch, channels, height // 8, 2, 4, width // 8, 2).permute(0, 2, 5, 3, 6, 1, 4)
        pixels = runs.reshape(batch, -1).view(torch.uint8).float().mul_(1 / 128)
        features: Tensor = self.first(pixels.view(-1, self.first.in_features)).relu_()
        features = self.second(features.view(-1, self.second.in_features)).relu_()
        return features.view(batch, -1)


def _then_linear(shape: Shape, hidden: int, *layers: nn.Module) -> list[nn.Module]:
    flat = nn.Sequential(*layers, nn.Flatten())
    try:
        width = flat(torch.zeros(1, *shape, dtype=torch.uint8)).shape[1]
    except RuntimeError:
        raise InputError(f"a {shape[1]}x{shape[2]} picture is too small for this encoder: use a larger one") from None
    return [*flat, nn.Linear(width, hidden)]


def small(shape: Shape, hidden: int) -> nn.Module:
    return nn.Sequential(*_then_linear(shape, hidden, PatchConvolutions(shape[0])), nn.LayerNorm(hidden), nn.ReLU())


def classic(shape: Shape, hidden: int) -> nn.Module:
    layers: list[nn.Module] = [Scale()]
    for channels in (shape[0], 32, 32, 32):
        layers += [nn.Conv2d(channels, 32, 3, stride=2, padding=1), nn.ReLU(inplace=True)]
    return nn.Sequential(*_then_linear(shape, hidden, *layers))


def nature(shape: Shape, hidden: int) -> nn.Module:
    """Mnih et al., 2015."""
    layers: list[nn.Module] = [Scale()]
    for convolution in nn.Conv2d(shape[0], 32, 8, stride=4), nn.Conv2d(32, 64, 4, stride=2), nn.Conv2d(64, 64, 3):
        layers += [convolution, nn.ReLU(inplace=True)]
    return nn.Sequential(*_then_linear(shape, hidden, *layers), nn.ReLU())


ENCODERS: dict[str, Callable[[Shape, int], nn.Module]] = {"small": small, "classic": classic, "nature": nature}


def initialised(module: nn.Module, gain: float = RELU_GAIN) -> nn.Module:
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.orthogonal_(layer.weight, gain)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return module


def make_encoder(name: str, shape: Shape, hidden: int) -> nn.Module:
    if name not in ENCODERS:
        raise InputError(f"there is no encoder {name!r}: {suggest(name, ENCODERS, 'use ' + ', '.join(ENCODERS))}")
    return initialised(ENCODERS[name](shape, hidden))
