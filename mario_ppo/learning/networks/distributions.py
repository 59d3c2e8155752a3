"""Distributions over actions. They sample from noise that they are given, so they hold no random state."""

import math

import numpy as np
import torch
from torch import Tensor

from mario_ppo.base import randomness

_LOG_SQRT_TAU = 0.5 * math.log(math.tau)


def as_normal(uniform: Tensor) -> Tensor:
    """Turns noise that is uniform in [0, 1) into standard normal noise."""
    return math.sqrt(2) * (2 * uniform - 1).clamp(-1 + 1e-6, 1 - 1e-6).erfinv()


def normal_noise(shape: tuple[int, ...], device: torch.device, *stream: int | str) -> Tensor:
    """Standard normal noise, which the random `stream` fixes."""
    uniform = randomness.uniform(randomness.key(*stream), np.arange(math.prod(shape))).astype(np.float32)
    return as_normal(torch.from_numpy(uniform).to(device)).view(shape)


class Categorical:
    def __init__(self, logits: Tensor) -> None:
        self.log_probs = logits.log_softmax(-1)

    def sample(self, uniform: Tensor) -> Tensor:
        """`uniform` is batch x 1."""
        return (self.log_probs[:, :-1].exp().cumsum(-1) <= uniform).sum(-1)

    def most_likely(self) -> Tensor:
        return self.log_probs.argmax(-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probs.gather(-1, actions[:, None])[:, 0]

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(-1)

    def as_features(self, actions: Tensor) -> Tensor:
        return torch.zeros_like(self.log_probs).scatter(-1, actions[:, None], 1.0)


class Gaussian:
    """Each number of an action is independent of the others."""

    def __init__(self, means: Tensor, log_deviations: Tensor) -> None:
        self.means, self.log_deviations = means, log_deviations.expand_as(means)

    def sample(self, uniform: Tensor) -> Tensor:
        """`uniform` has the shape of the means."""
        return self.means + self.log_deviations.exp() * as_normal(uniform)

    def most_likely(self) -> Tensor:
        return self.means

    def log_prob(self, actions: Tensor) -> Tensor:
        normal = (actions - self.means) / self.log_deviations.exp()
        return -(0.5 * normal.square() + self.log_deviations + _LOG_SQRT_TAU).sum(-1)

    def entropy(self) -> Tensor:
        return (self.log_deviations + 0.5 + _LOG_SQRT_TAU).sum(-1)

    def as_features(self, actions: Tensor) -> Tensor:
        return actions


Distribution = Categorical | Gaussian
