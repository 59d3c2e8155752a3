"""The terms of PPO's loss (Schulman et al., 2017), and what is measured beside them."""

import torch
from torch import Tensor
from torch.nn import functional

from mario_ppo.learning.experience import Batch
from mario_ppo.learning.settings import PPOSettings


def clipped_policy_loss(ratios: Tensor, advantages: Tensor, clip_range: Tensor | float) -> Tensor:
    """Gains nothing from moving a probability further than the clip range."""
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)  # type: ignore[arg-type]
    return -torch.minimum(ratios * advantages, clipped * advantages).mean()


def critic_loss(values: Tensor, batch: Batch, settings: PPOSettings) -> Tensor:
    if settings.value_loss == "clipped":  # gains nothing from moving a value further than the clip range
        clipped = batch.values + (values - batch.values).clamp(-settings.clip_range, settings.clip_range)
        return torch.maximum((values - batch.returns).square(), (clipped - batch.returns).square()).mean()
    loss = functional.mse_loss if settings.value_loss == "mse" else functional.smooth_l1_loss
    return loss(values, batch.returns)


def approximate_kl(log_ratios: Tensor) -> Tensor:
    """An unbiased estimate, never negative, of the divergence from the policy that acted."""
    return (log_ratios.exp() - 1 - log_ratios).mean()


def explained_variance(values: Tensor, returns: Tensor) -> Tensor:
    return 1 - (returns - values).var(correction=0) / returns.var(correction=0).clamp_min(1e-12)
