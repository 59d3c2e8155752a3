"""An LSTM core, which reads a batch of steps as sequences."""

import torch
from torch import Tensor, nn


class Recurrence(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(width, width)
        for weights in self.cell.weight_ih, self.cell.weight_hh:
            nn.init.orthogonal_(weights)
        for biases in self.cell.bias_ih, self.cell.bias_hh:
            nn.init.zeros_(biases)
        nn.init.ones_(self.cell.bias_hh[width : 2 * width])  # the forget gate, so that it starts out remembering

    def forward(self, features: Tensor, memory: Tensor, ended: Tensor | None) -> tuple[Tensor, Tensor]:
        """`features` and `ended` hold each sequence's first step, then each one's second, and so on."""
        steps = torch.unflatten(features, 0, (-1, memory.shape[0]))
        outputs = []
        for step, inputs in enumerate(steps.unbind()):
            hidden, cell = self.cell(inputs, memory.chunk(2, dim=1))
            outputs.append(hidden)
            memory = torch.cat([hidden, cell], dim=1)
            if ended is not None:
                memory = memory * ~ended.view(len(steps), -1, 1)[step]
        # The features also pass by, so that reacting to the picture need not wait for the LSTM to learn.
        return features + torch.cat(outputs), memory
