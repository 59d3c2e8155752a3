"""Encoders: each takes uint8 images, channels first, to `hidden` features."""

import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from mario_ppo.base import user_code
from mario_ppo.base.user_code import names_module
from mario_ppo.errors import InputError, suggest
from mario_ppo.learning.networks.chain import Chain, ChannelsLast, Patches, Scale
from mario_ppo.learning.networks.resnet import ResNet


class UserEncoder(nn.Module):
    """Holds their module, with the weights that they gave it."""

    def __init__(self, reference: str, shape: tuple[int, ...], hidden: int) -> None:
        super().__init__()
        module = user_code.call(reference, shape, hidden)
        if not isinstance(module, nn.Module):
            raise InputError(f"your encoder {reference} gave {user_code.described(module)}: return a torch.nn.Module")
        # With dropout or batch statistics, an action's probability would differ between playing and learning.
        self.module, self._reference = module.eval(), reference
        with torch.no_grad():  # this first call also gives lazy layers their sizes
            features = self.forward(torch.zeros(2, *shape, dtype=torch.uint8))
        if not (isinstance(features, Tensor) and features.shape == (2, hidden) and features.is_floating_point()):
            raise InputError(
                f"your encoder {reference} turned 2 pictures into {user_code.described(features)}: "
                f"make it give floats of shape (2, {hidden}), as hidden is {hidden}"
            )

    def forward(self, pictures: Tensor) -> Tensor:
        try:
            features: Tensor = self.module(pictures)
        except Exception as error:
            raise user_code.blamed(self._reference, error) from error
        return features


Shape = tuple[int, ...]
RELU_GAIN = math.sqrt(2)


def _then_linear(shape: Shape, hidden: int, *layers: nn.Module) -> list[nn.Module]:
    flat = nn.Sequential(*layers, nn.Flatten())
    try:
        width = flat(torch.zeros(1, *shape, dtype=torch.uint8)).shape[1]
    except RuntimeError:
        raise InputError(f"a {shape[1]}x{shape[2]} picture is too small for this encoder: use a larger one") from None
    return [*flat, nn.Linear(width, hidden)]


def shallow(shape: Shape, hidden: int) -> nn.Module:
    """One convolution: the fastest, but it must learn each enemy anew in each place."""
    layers = Patches(shape[0], 12), ChannelsLast()
    return Chain(*_then_linear(shape, hidden, *layers), nn.LayerNorm(hidden), nn.ReLU())


def medium(shape: Shape, hidden: int, channels: int = 32) -> nn.Module:
    """The second convolution lets what is learned about an enemy in one place hold in others."""
    second = nn.Conv2d(16, channels, 3, stride=2, padding=1)
    layers = Patches(shape[0], 16), second, nn.ReLU(inplace=True), ChannelsLast()
    return Chain(*_then_linear(shape, hidden, *layers), nn.LayerNorm(hidden), nn.ReLU())


def wide(shape: Shape, hidden: int) -> nn.Module:
    """The default: two convolutions, then a linear layer."""
    return medium(shape, hidden, channels=64)


def small(shape: Shape, hidden: int) -> nn.Module:
    layers: list[nn.Module] = [Patches(shape[0], 16)]
    for channels in 16, 32:
        layers += [nn.Conv2d(channels, 2 * channels, 3, stride=2, padding=1), nn.ReLU(inplace=True)]
    layers.append(ChannelsLast())
    return Chain(*_then_linear(shape, hidden, *layers), nn.LayerNorm(hidden), nn.ReLU())


def deep(shape: Shape, hidden: int, width: int = 32) -> nn.Module:
    """Four convolutions, and about four times the default's arithmetic."""
    layers: list[nn.Module] = [Patches(shape[0], width)]
    for before, channels in itertools.pairwise((width, width, 2 * width, 2 * width)):
        layers += [nn.Conv2d(before, channels, 3, stride=channels // before, padding=1), nn.ReLU(inplace=True)]
    return Chain(*_then_linear(shape, hidden, *layers, ChannelsLast()), nn.LayerNorm(hidden), nn.ReLU())


def large(shape: Shape, hidden: int) -> nn.Module:
    """Twice as wide as `deep`, for a GPU."""
    return deep(shape, hidden, width=64)


def classic(shape: Shape, hidden: int) -> nn.Module:
    layers: list[nn.Module] = [Scale()]
    for channels in (shape[0], 32, 32, 32):
        layers += [nn.Conv2d(channels, 32, 3, stride=2, padding=1), nn.ReLU(inplace=True)]
    return Chain(*_then_linear(shape, hidden, *layers))


def nature(shape: Shape, hidden: int) -> nn.Module:
    """Mnih et al., 2015."""
    # Stored weights are named by their layer's place, so the first stays between two that now do nothing.
    layers: list[nn.Module] = [nn.Identity(), Patches(shape[0], 32, size=8, scale=255), nn.Identity()]
    for convolution in nn.Conv2d(32, 64, 4, stride=2), nn.Conv2d(64, 64, 3):
        layers += [convolution, nn.ReLU(inplace=True)]
    return Chain(*_then_linear(shape, hidden, *layers), nn.ReLU())


class Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        first, second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))
        super().__init__(nn.ReLU(), first, nn.ReLU(inplace=True), second)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return features + change / 4  # undivided, each block would multiply the size of the features


def impala(shape: Shape, hidden: int) -> nn.Module:
    """Espeholt et al., 2018."""
    layers: list[nn.Module] = [Scale()]
    for before, channels in itertools.pairwise((shape[0], 16, 32, 32)):
        layers += [nn.Conv2d(before, channels, 3, padding=1), nn.MaxPool2d(3, stride=2, padding=1)]
        layers += [Residual(channels), Residual(channels)]
    return nn.Sequential(*_then_linear(shape, hidden, *layers, nn.ReLU()), nn.ReLU())


def resnet18(shape: Shape, hidden: int) -> nn.Module:
    return nn.Sequential(Scale(), ResNet(shape[0]), nn.Linear(512, hidden), nn.LayerNorm(hidden), nn.ReLU())


ENCODERS: dict[str, Callable[[Shape, int], nn.Module]] = {
    "shallow": shallow,
    "medium": medium,
    "wide": wide,
    "small": small,
    "deep": deep,
    "large": large,
    "classic": classic,
    "nature": nature,
    "impala": impala,
    "resnet18": resnet18,
}


def initialised(module: nn.Module, gain: float = RELU_GAIN) -> nn.Module:
    for layer in module.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.orthogonal_(layer.weight, gain)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return module


def make_encoder(name: str, shape: Shape, hidden: int) -> nn.Module:
    if names_module(name):
        return UserEncoder(name, shape, hidden)
    if name not in ENCODERS:
        remedy = suggest(name, ENCODERS, f"use {', '.join(ENCODERS)}, or your own as MODULE:NAME")
        raise InputError(f"there is no encoder {name!r}: {remedy}")
    return initialised(ENCODERS[name](shape, hidden))
