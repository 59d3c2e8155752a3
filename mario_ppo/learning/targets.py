"""From a rollout to a batch: what each step should teach the actor, the critic and the auxiliary heads."""

import dataclasses

from torch import nn

from mario_ppo.learning.advantages import estimate_advantages
from mario_ppo.learning.auxiliary import EpisodeClock
from mario_ppo.learning.experience import Batch, Rollout
from mario_ppo.learning.normalizers import RewardScaler, moments
from mario_ppo.learning.settings import NetworkSettings, PPOSettings
from mario_ppo.team import Team


class Targets(nn.Module):
    """Its buffers are what it carries from one rollout to the next."""

    def __init__(self, settings: PPOSettings, network: NetworkSettings, consoles: int, team: Team) -> None:
        super().__init__()
        self._settings, self._team = settings, team
        self.reward_scaler = RewardScaler(consoles, settings.gamma) if settings.normalize_rewards else None
        self.clock = EpisodeClock(consoles) if network.terminal_prediction else None

    def batch(self, rollout: Rollout) -> Batch:
        settings = self._settings
        if self.reward_scaler:
            rewards = self.reward_scaler(rollout.rewards, rollout.ended, self._team)
            rollout = dataclasses.replace(rollout, rewards=rewards)
        advantages = estimate_advantages(rollout, settings.gamma, settings.gae_lambda).flatten()
        values = rollout.values.flatten()
        returns = advantages + values
        if settings.normalize_advantages:
            mean, variance = moments(advantages, self._team)
            advantages = (advantages - mean) / (variance.sqrt() + 1e-8)
        return Batch(
            {name: tensor.flatten(0, 1) for name, tensor in rollout.observations.items()},
            rollout.actions.flatten(0, 1),
            rollout.log_probs.flatten(),
            values,
            advantages,
            returns,
            rollout.rewards.flatten(),
            rollout.ended.flatten(),
            self.clock(rollout.ended, self._team).flatten() if self.clock else None,
            rollout.memory,
        )
