"""ResNet-18 (He et al., 2016), from timm."""

import logging
from typing import Any

from torch import nn

from mario_ppo.errors import InputError

_MODEL = "resnet18.a1_in1k"


def _create(channels: int, pretrained: bool) -> Any:
    try:
        import timm
    except ImportError:
        raise InputError("the resnet18 encoder needs the resnet extra: run pip install timm") from None
    except (RuntimeError, AttributeError):
        raise InputError("torchvision does not match torch: install both from the same package index") from None
    return timm.create_model(_MODEL, pretrained=pretrained, in_chans=channels, num_classes=0)


class ResNet(nn.Sequential):
    """Gives 512 features. Batch statistics are frozen, so that a step's probability does not depend on its batch."""

    def __init__(self, channels: int) -> None:
        super().__init__(_create(channels, pretrained=False).eval())
        self.channels = channels

    def load_imagenet_weights(self) -> None:
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        try:
            weights = _create(self.channels, pretrained=True).state_dict()
        except Exception as error:  # the hub's client raises many kinds
            raise InputError(
                f"cannot get timm/{_MODEL} from Hugging Face ({type(error).__name__}): "
                "check the network, or leave out --pretrained"
            ) from None
        self[0].load_state_dict(weights)
