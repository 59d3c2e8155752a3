"""Three ways to improve a policy while keeping it near the one that played."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from mario_ppo.learning.losses import approximate_kl, clipped_policy_loss
from mario_ppo.learning.settings import PPOSettings

_TOLERANCE = 1.5  # a divergence within this factor of its target changes nothing


class Objective(Protocol):
    adapted: dict[str, Tensor]
    """What changes from one update to the next. It is logged and stored."""

    clip_range: Tensor | float

    def loss(self, log_ratios: Tensor, advantages: Tensor) -> Tensor: ...

    def adapt(self, kl: Tensor) -> None: ...


def _excess(kl: Tensor, target: float) -> Tensor:
    """1 if the divergence was too large, -1 if too small, else 0."""
    return (kl > target * _TOLERANCE).float() - (kl < target / _TOLERANCE).float()


class Clip:
    def __init__(self, settings: PPOSettings, device: torch.device) -> None:
        self.adapted: dict[str, Tensor] = {}
        self.clip_range: Tensor | float = settings.clip_range

    def loss(self, log_ratios: Tensor, advantages: Tensor) -> Tensor:
        return clipped_policy_loss(log_ratios.exp(), advantages, self.clip_range)

    def adapt(self, kl: Tensor) -> None:
        pass


class AdaptiveClip(Clip):
    def __init__(self, settings: PPOSettings, device: torch.device) -> None:
        self._target, self._bounds = settings.target_kl, (settings.clip_range_min, settings.clip_range_max)
        self.clip_range = torch.full((), settings.clip_range, device=device).clamp(*self._bounds)
        self.adapted = {"clip_range": self.clip_range}

    def adapt(self, kl: Tensor) -> None:
        self.adapted["clip_range"].div_(1.1 ** _excess(kl, self._target)).clamp_(*self._bounds)


class KLPenalty:
    """Section 4 of Schulman et al., 2017."""

    def __init__(self, settings: PPOSettings, device: torch.device) -> None:
        self._target = settings.target_kl
        self.adapted = {"kl_weight": torch.ones((), device=device)}
        self.clip_range: Tensor | float = settings.clip_range

    def loss(self, log_ratios: Tensor, advantages: Tensor) -> Tensor:
        return self.adapted["kl_weight"] * approximate_kl(log_ratios) - (log_ratios.exp() * advantages).mean()

    def adapt(self, kl: Tensor) -> None:
        # Bounded, or a long spell on one side of the target would take as long to undo.
        self.adapted["kl_weight"].mul_(2 ** _excess(kl, self._target)).clamp_(2**-10, 2**10)


OBJECTIVES: dict[str, Callable[[PPOSettings, torch.device], Objective]] = {
    "clip": Clip,
    "adaptive-clip": AdaptiveClip,
    "kl-penalty": KLPenalty,
}
