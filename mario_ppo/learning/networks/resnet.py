"""ResNet-18 (He et al., 2016). Its layers have timm's names, so that timm's ImageNet weights fit."""

import logging

import safetensors.torch
from torch import Tensor, nn

from mario_ppo.base.terminal import pip_install
from mario_ppo.errors import InputError

_WEIGHTS = "timm/resnet18.a1_in1k"


class _Block(nn.Module):
    def __init__(self, before: int, channels: int) -> None:
        super().__init__()
        stride = channels // before
        self.conv1, self.bn1 = nn.Conv2d(before, channels, 3, stride, 1, bias=False), nn.BatchNorm2d(channels)
        self.conv2, self.bn2 = nn.Conv2d(channels, channels, 3, 1, 1, bias=False), nn.BatchNorm2d(channels)
        nn.init.zeros_(self.bn2.weight)  # each block starts by passing its input on
        shrinking = (nn.Conv2d(before, channels, 1, stride, bias=False), nn.BatchNorm2d(channels)) if stride > 1 else ()
        self.downsample = nn.Sequential(*shrinking)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu()))
        return nn.functional.relu(change + self.downsample(features))


class ResNet(nn.Sequential):
    """Gives 512 features. Batch statistics are frozen, so that a step's probability does not depend on its batch."""

    def __init__(self, channels: int) -> None:
        layers = nn.Sequential()
        layers.add_module("conv1", nn.Conv2d(channels, 64, 7, 2, 3, bias=False))
        layers.add_module("bn1", nn.BatchNorm2d(64))
        layers.add_module("pool", nn.Sequential(nn.ReLU(), nn.MaxPool2d(3, 2, 1)))
        for number, (before, width) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], start=1):
            layers.add_module(f"layer{number}", nn.Sequential(_Block(before, width), _Block(width, width)))
        super().__init__(layers.eval(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.channels = channels

    def load_imagenet_weights(self) -> None:
        weights = {name: tensor for name, tensor in _download().items() if not name.startswith("fc.")}
        # The three colours' filters are dealt out over our channels, and scaled to give features of the same size.
        rgb = weights["conv1.weight"]
        dealt = rgb[:, [channel % 3 for channel in range(self.channels)]] * 3 / self.channels
        self[0].load_state_dict(weights | {"conv1.weight": rgb.sum(1, keepdim=True) if self.channels == 1 else dealt})


def _download() -> dict[str, Tensor]:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise InputError(f"--pretrained needs the resnet extra: run {pip_install('huggingface_hub')}") from None
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return safetensors.torch.load_file(hf_hub_download(_WEIGHTS, "model.safetensors"))
    except Exception as error:  # the hub's client raises many kinds
        raise InputError(
            f"cannot get {_WEIGHTS} from Hugging Face ({type(error).__name__}): "
            "check the network, or leave out --pretrained"
        ) from None
