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


class Patches(nn.Module):
    """A convolution whose windows do not overlap, as the one matrix product that it is.

    On a CPU that is about twice as fast. The result is batch x height x width x channels.
    """

    def __init__(self, channels_in: int, channels_out: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.linear = nn.Linear(channels_in * size * size, channels_out)

    def forward(self, images: Tensor) -> Tensor:
        patches = images.unfold(1, self.size, self.size).unfold(2, self.size, self.size)
        return self.linear(patches.permute(0, 1, 2, 4, 5, 3).flatten(3))  # type: ignore[no-any-return]


class Centre(nn.Module):
    """Takes away each image's mean, so that a bright sky and a black one look alike. Puts channels last."""

    def forward(self, images: Tensor) -> Tensor:
        pixels = images.to(torch.float32, copy=True)
        return pixels.sub_(pixels.mean((1, 2, 3), keepdim=True)).div_(32).permute(0, 2, 3, 1)


def _then_linear(shape: Shape, hidden: int, *layers: nn.Module) -> list[nn.Module]:
    flat = nn.Sequential(*layers, nn.Flatten())
    try:
        width = flat(torch.zeros(1, *shape, dtype=torch.uint8)).shape[1]
    except RuntimeError:
        raise InputError(f"a {shape[1]}x{shape[2]} picture is too small for this encoder: use a larger one") from None
    return [*flat, nn.Linear(width, hidden)]


def small(shape: Shape, hidden: int) -> nn.Module:
    layers = Centre(), Patches(shape[0], 32, 4), nn.ReLU(), Patches(32, 32, 2), nn.ReLU()
    return nn.Sequential(*_then_linear(shape, hidden, *layers), nn.LayerNorm(hidden), nn.ReLU())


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
