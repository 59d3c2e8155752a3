"""Running statistics, which every rank of a team keeps alike."""

import torch
from torch import Tensor, nn

from mario_ppo.learning.team import Team

_LIMIT = 10.0  # deviations


def moments(samples: Tensor, team: Team) -> tuple[Tensor, Tensor]:
    """The mean and the variance along the first dimension, over every rank's samples."""
    variance, own_mean = torch.var_mean(samples.float(), 0, correction=0)
    mean = team.mean(own_mean)
    return mean, team.mean(variance + (own_mean - mean).square())


class RunningMoments(nn.Module):
    """Only `update` changes them, so a policy that is being scored keeps them as they were stored."""

    mean: Tensor
    variance: Tensor
    count: Tensor

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        super().__init__()
        for name, start in ("mean", torch.zeros(shape)), ("variance", torch.ones(shape)), ("count", torch.zeros(())):
            self.register_buffer(name, start)

    def update(self, samples: Tensor, team: Team) -> None:
        mean, variance = moments(samples, team)
        added = len(samples) * team.size
        share, shift = added / self.count.add_(added), mean - self.mean
        self.variance.lerp_(variance, share).add_(share * (1 - share) * shift.square())
        self.mean.add_(share * shift)

    def forward(self, samples: Tensor) -> Tensor:
        return self.scaled(samples - self.mean)

    def scaled(self, samples: Tensor) -> Tensor:
        return (samples * (self.variance + 1e-8).rsqrt()).clamp(-_LIMIT, _LIMIT)


class RewardScaler(nn.Module):
    """Divides rewards by the deviation of each console's discounted sum of them. Their signs stay."""

    returns: Tensor

    def __init__(self, consoles: int, gamma: float) -> None:
        super().__init__()
        self.gamma, self.moments = gamma, RunningMoments()
        self.register_buffer("returns", torch.zeros(consoles))

    def forward(self, rewards: Tensor, ended: Tensor, team: Team) -> Tensor:
        sums = torch.empty_like(rewards)
        for step in range(len(rewards)):
            sums[step] = self.gamma * self.returns + rewards[step]
            self.returns = sums[step] * ~ended[step]
        self.moments.update(sums.flatten(), team)
        return self.moments.scaled(rewards)
