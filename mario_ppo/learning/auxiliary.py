"""Further things to predict from the policy's features, which may help to shape them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from mario_ppo.learning.experience import Batch
from mario_ppo.learning.policy import Output, Policy
from mario_ppo.learning.settings import NetworkSettings
from mario_ppo.team import Team

Loss = Callable[[Policy, Batch, Output], Tensor]

_REMEMBERED_EPISODES = 100


def reward_prediction(policy: Policy, batch: Batch, output: Output) -> Tensor:
    inputs = torch.cat([output.features, output.distribution.as_features(batch.actions)], dim=1)
    return functional.mse_loss(policy.heads["reward"](inputs)[:, 0], batch.rewards)


def terminal_prediction(policy: Policy, batch: Batch, output: Output) -> Tensor:
    """Kartal, Hernandez-Leal and Taylor, 2019."""
    assert batch.elapsed is not None
    return functional.mse_loss(policy.heads["terminal"](output.features)[:, 0].sigmoid(), batch.elapsed)


def auxiliary_losses(settings: NetworkSettings) -> dict[str, tuple[float, Loss]]:
    """Those that have a weight, by their columns in metrics.csv."""
    losses: dict[str, tuple[float, Loss]] = {
        "reward_prediction_loss": (settings.reward_prediction, reward_prediction),
        "terminal_prediction_loss": (settings.terminal_prediction, terminal_prediction),
    }
    return {name: entry for name, entry in losses.items() if entry[0]}


class EpisodeClock(nn.Module):
    """How far through its episode each step is, from 0 to 1, against the mean length of recent episodes."""

    ages: Tensor
    tally: Tensor
    """The steps and the number of ended episodes, with older ones fading."""

    def __init__(self, consoles: int) -> None:
        super().__init__()
        self.register_buffer("ages", torch.zeros(consoles))
        self.register_buffer("tally", torch.zeros(2))

    def forward(self, ended: Tensor, team: Team) -> Tensor:
        ages = torch.empty(ended.shape, device=ended.device)
        for step in range(len(ended)):
            ages[step] = self.ages + 1
            self.ages = ages[step] * ~ended[step]
        news = team.size * team.mean(torch.stack([(ages * ended).sum(), ended.float().sum()]))
        self.tally = self.tally * (1 - 1 / _REMEMBERED_EPISODES) ** news[1] + news
        steps, episodes = self.tally
        return torch.where(episodes > 0, ages * episodes / steps, 0).clamp(max=1)
