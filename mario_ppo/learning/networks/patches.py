"""The first layer of the fast encoders."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mario_ppo.learning.precision import working_dtype


class Patches(nn.Conv2d):
    """A convolution with stride 4 and its ReLU, straight from bytes, which are divided by `scale`.

    CPUs are slow at convolutions over few channels, so each 4x4 patch of pixels is first made one pixel with 16
    times the channels. A 4x4 kernel is then one matrix product, and an 8x8 kernel is a 2x2 convolution.
    """

    def __init__(self, channels_in: int, channels_out: int, size: int = 4, scale: float = 128) -> None:
        super().__init__(channels_in, channels_out, size, stride=4)
        self.scale = scale

    def forward(self, images: Tensor) -> Tensor:
        # Not is_compiling(), which is true in every thread while one compiles.
        traced = torch.compiler.is_dynamo_compiling() or torch.compiler.is_exporting()
        if images.shape[2] % 4 or images.shape[3] % 4 or traced or images.is_floating_point():
            return super().forward(images.float() / self.scale).relu()
        patches = _as_patches(images).to(working_dtype(images.device))
        kernel = functional.pixel_unshuffle(self.weight / self.scale, 4)
        if kernel.shape[-1] > 1:
            return functional.conv2d(patches.permute(0, 3, 1, 2), kernel, self.bias).relu_()
        assert self.bias is not None
        features = patches @ kernel.flatten(1).T.contiguous()
        # The bias is added along whole rows, which is faster than a few channels at a time.
        features = (features.flatten(2) + self.bias.repeat(features.shape[2]).to(features.dtype)).relu_()
        return features.unflatten(2, (-1, self.out_channels)).permute(0, 3, 1, 2)


def _as_patches(images: Tensor) -> Tensor:
    """From batch x channels x height x width to batch x rows x columns x the bytes of a patch."""
    batch, channels, height, width = images.shape
    runs = images.contiguous().view(torch.int32).flatten(1)  # four pixels move as one number
    order = torch.arange(runs.shape[1], device=runs.device).view(channels, height // 4, 4, width // 4)
    runs = runs.gather(1, order.permute(1, 3, 0, 2).flatten().expand_as(runs))  # faster than permuting the batch
    return runs.view(torch.uint8).view(batch, height // 4, width // 4, -1)
