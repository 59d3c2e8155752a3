"""The options that change what the update learns from, or add a target to it."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mario_ppo.learning.experience import Batch, Rollout
from mario_ppo.learning.networks.normalizers import RewardScaler, moments
from mario_ppo.learning.settings import NetworkSettings, PPOSettings
from mario_ppo.learning.team import Team
from mario_ppo.learning.terms import Term

_REMEMBERED_EPISODES = 100


class Targets(nn.Module):
    """Its torch buffers are the running statistics that it carries from one rollout to the next."""

    def __init__(self, settings: PPOSettings, network: NetworkSettings, consoles: int, team: Team) -> None:
        super().__init__()
        self._settings, self._team = settings, team
        self.reward_scaler = RewardScaler(consoles, settings.gamma) if settings.normalize_rewards else None
        self.clock = EpisodeClock(consoles) if network.terminal_prediction else None

    def discounts(self, rollout: Rollout, steps: int) -> Tensor | float:
        """Each step's gamma. A step that gets nowhere is discounted less, so that to wait costs less than a risk."""
        gamma, wait_cost = self._settings.gamma, self._settings.wait_cost
        if steps < self._settings.wait_steps:
            wait_cost = 1 + (wait_cost - 1) * steps / self._settings.wait_steps
        if wait_cost == 1 or rollout.progress is None:
            return gamma
        return 1 - (1 - gamma) * (wait_cost + (1 - wait_cost) * rollout.progress)

    def lambdas(self, rollout: Rollout) -> Tensor | float:
        """Each step's lambda. It is 0 just before a forced action, since what follows is not that step's doing."""
        if (forced := rollout.was_forced) is None:
            return self._settings.gae_lambda
        return self._settings.gae_lambda * ~torch.cat([forced[1:] & ~forced[:-1], torch.zeros_like(forced[:1])])

    def with_scaled_rewards(self, rollout: Rollout) -> Rollout:
        if not self.reward_scaler:
            return rollout
        return dataclasses.replace(rollout, rewards=self.reward_scaler(rollout.rewards, rollout.ended, self._team))

    def batch(self, rollout: Rollout, advantages: Tensor, returns: Tensor, terms: Sequence[Term] = ()) -> Batch:
        """The rollout and its targets, with a row for each step."""
        if self._settings.normalize_advantages:
            mean, variance = moments(advantages.flatten(), self._team)
            advantages = (advantages - mean) / (variance.sqrt() + 1e-8)
        targets = {term.name: term.targets(rollout, advantages) for term in terms if term.targets}
        if self.clock:
            targets["elapsed"] = self.clock(rollout.ended, self._team)
        if (forced := rollout.was_forced) is not None:  # the policy did not choose those, so they teach it nothing
            advantages, returns = advantages * ~forced, torch.where(forced, rollout.values, returns)
        return Batch(
            {name: tensor.flatten(0, 1) for name, tensor in rollout.observations.items()},
            rollout.actions.flatten(0, 1),
            rollout.log_probs.flatten(),
            rollout.values.flatten(),
            advantages.flatten(),
            returns.flatten(),
            rollout.rewards.flatten(),
            rollout.ended.flatten(),
            {name: tensor.flatten(0, 1) for name, tensor in targets.items()},
            rollout.memory,
        )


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
