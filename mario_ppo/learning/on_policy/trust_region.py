"""How near the policy must stay to the one that played, and how that adapts between updates."""

import torch
from torch import Tensor

from mario_ppo.learning.settings import PPOSettings
from mario_ppo.learning.team import Team

_TOLERANCE = 1.5  # a divergence within this factor of its target changes nothing


def approximate_kl(log_ratios: Tensor) -> Tensor:
    """An estimate of the KL divergence from the policy that played. It is unbiased and never negative."""
    return (log_ratios.exp() - 1 - log_ratios).mean()


class TrustRegion:
    def __init__(self, settings: PPOSettings, device: torch.device, team: Team) -> None:
        self._settings, self._team = settings, team
        self._clip_bounds = settings.clip_range_min, settings.clip_range_max
        self.adapted: dict[str, Tensor] = {}
        """The coefficient that `objective` adapts, if any, by name. It is logged and stored."""

        if settings.objective == "kl-penalty":
            self.adapted["kl_weight"] = torch.ones((), device=device)
        if settings.objective == "adaptive-clip":
            self.adapted["clip_range"] = torch.full((), settings.clip_range, device=device).clamp(*self._clip_bounds)

    @property
    def clip_range(self) -> Tensor | float:
        return self.adapted.get("clip_range", self._settings.clip_range)

    @property
    def kl_weight(self) -> Tensor | None:
        return self.adapted.get("kl_weight")

    def is_exceeded(self, log_ratios: Tensor) -> bool:
        """Whether `stop_kl` ends the update. With that setting on, the answer has to wait for the device."""
        return bool(self._settings.stop_kl and self._team.mean(approximate_kl(log_ratios)) > self._settings.stop_kl)

    def adapt(self, kl: Tensor) -> None:
        target = self._settings.target_kl
        excess = (kl > target * _TOLERANCE).float() - (kl < target / _TOLERANCE).float()  # 1, 0 or -1
        if "clip_range" in self.adapted:
            self.adapted["clip_range"].div_(1.1**excess).clamp_(*self._clip_bounds)
        if "kl_weight" in self.adapted:
            # Without bounds, a long spell on one side of the target would take as long to undo.
            self.adapted["kl_weight"].mul_(2**excess).clamp_(2**-10, 2**10)
