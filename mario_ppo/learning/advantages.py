"""Generalised advantage estimation (Schulman et al., 2016)."""

import torch
from torch import Tensor

from mario_ppo.learning.experience import Rollout


def estimate_advantages(rollout: Rollout, gamma: float, gae_lambda: float) -> Tensor:
    """How much better each step turned out than the critic expected. Nothing carries over an episode's end."""
    surprises = rollout.rewards + gamma * rollout.next_values - rollout.values
    carried = gamma * gae_lambda * ~rollout.ended
    advantages = torch.empty_like(surprises)
    later = torch.zeros_like(surprises[0])
    for step in reversed(range(len(surprises))):
        later = advantages[step] = surprises[step] + carried[step] * later
    return advantages
