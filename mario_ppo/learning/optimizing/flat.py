"""Many tensors kept end to end in one vector, so that one operation copies, blends or optimises them all."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from mario_ppo.learning.optimizing.update_rules import RULES, State


class Flat:
    """From now on each tensor is a view of `vector`, so a change to either is a change to both."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        self.tensors = list(tensors)
        self.vector = torch.cat([tensor.detach().flatten() for tensor in self.tensors] or [torch.zeros(0)])
        parts = self.vector.split_with_sizes([tensor.numel() for tensor in self.tensors])
        for tensor, part in zip(self.tensors, parts, strict=True):
            tensor.data = part.view(tensor.shape)

    @classmethod
    def of_weights(cls, *modules: nn.Module) -> "Flat":
        """The parameters that are not frozen."""
        return cls(weights for module in modules for weights in module.parameters() if weights.requires_grad)

    def gradient(self, loss: Tensor) -> Tensor:
        """Laid out as `vector` is. No gradient is worked out for any other weights."""
        parts = torch.autograd.grad(loss, self.tensors, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])


class FlatOptimizer:
    """It changes `weights` and `state` in place, so either may lie in memory that other processes share."""

    def __init__(
        self, weights: Tensor, rule: str, epsilon: float, lr: float, max_grad_norm: float, weight_decay: float
    ) -> None:
        self.state: State = {}
        self.lr = lr
        self._weights, self._rule, self._epsilon = weights, RULES[rule], epsilon
        self._max_grad_norm, self._weight_decay = max_grad_norm, weight_decay

    def step(self, gradient: Tensor, lr_share: float) -> Tensor:
        """Gives the gradient's norm before clipping."""
        norm: Tensor = torch.linalg.vector_norm(gradient)
        lr = self.lr * lr_share
        gradient.div_((norm / self._max_grad_norm).clamp_(min=1))
        if self._weight_decay:
            self._weights.mul_(1 - lr * self._weight_decay)
        self._rule(self._weights, gradient, self.state, lr, self._epsilon)
        return norm
