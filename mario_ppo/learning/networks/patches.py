"""The first layer of our own encoders."""

import torch
from torch import Tensor, nn

from mario_ppo.learning.precision import working_dtype


class Patches(nn.Conv2d):
    """A 4x4 convolution with stride 4, straight from bytes, and its ReLU.

    No windows overlap, so once the pixels are in the right order it is one matrix product, which a CPU runs faster.
    """

    def __init__(self, channels_in: int, channels_out: int) -> None:
        super().__init__(channels_in, channels_out, 4, stride=4)

    def forward(self, images: Tensor) -> Tensor:
        batch, channels, height, width = images.shape
        # Not is_compiling(), which is true in every thread while one compiles.
        traced = torch.compiler.is_dynamo_compiling() or torch.compiler.is_exporting()
        if height % 4 or width % 4 or traced or images.is_floating_point():
            return super().forward(images.float() / 128).relu()
        runs = images.contiguous().view(torch.int32).flatten(1)  # four pixels move as one number
        order = torch.arange(runs.shape[1], device=runs.device).view(channels, height // 4, 4, width // 4)
        runs = runs.gather(1, order.permute(1, 3, 0, 2).flatten().expand_as(runs))  # faster than permuting the batch
        pixels = runs.view(torch.uint8).view(-1, channels * 16).to(working_dtype(runs.device))
        features = nn.functional.linear(pixels, self.weight.flatten(1) / 128, self.bias).relu_()
        return features.view(batch, height // 4, width // 4, -1).permute(0, 3, 1, 2)
