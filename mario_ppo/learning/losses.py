"""The terms of PPO's loss (Schulman et al., 2017), and what is measured beside them."""

import torch
from torch import Tensor
from torch.nn import functional


def clipped_policy_loss(ratios: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    """Gains nothing from moving a probability further than the clip range."""
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    return -torch.minimum(ratios * advantages, clipped * advantages).mean()


VALUE_LOSSES = {"mse": functional.mse_loss, "smooth-l1": functional.smooth_l1_loss}


def approximate_kl(log_ratios: Tensor) -> Tensor:
    """An unbiased estimate, never negative, of the divergence from the policy that acted."""
    return (log_ratios.exp() - 1 - log_ratios).mean()


def explained_variance(values: Tensor, returns: Tensor) -> Tensor:
    return 1 - (returns - values).var(correction=0) / returns.var(correction=0).clamp_min(1e-12)
