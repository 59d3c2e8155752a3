"""How far an update moves the policy: the limits on that, and the numbers that it logs."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mario_ppo.learning.experience import Batch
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


@dataclass(frozen=True)
class Loss:
    """The loss of one minibatch."""

    total: Tensor
    parts: dict[str, Tensor]
    """Each term before its weight, by its column in metrics.csv."""

    log_ratios: Tensor
    """For each action: the log of its probability now over its probability when it was played."""


def explained_variance(values: Tensor, returns: Tensor) -> Tensor:
    return 1 - (returns - values).var(correction=0) / returns.var(correction=0).clamp_min(1e-12)


class Metrics:
    def __init__(self, trust_region: TrustRegion, team: Team) -> None:
        self._trust_region, self._team = trust_region, team
        self._names: list[str] = []
        self._sums: Tensor | None = None
        """Of each number, and then the count of gradient steps."""

    @torch.no_grad()
    def add(self, loss: Loss, gradient_norm: Tensor) -> None:
        """Note one gradient step."""
        clipped = loss.log_ratios.expm1().abs() > self._trust_region.clip_range
        row = loss.parts | {"kl": approximate_kl(loss.log_ratios), "clip_fraction": clipped.float().mean()}
        self._names = [*row, "gradient_norm"]
        numbers = torch.stack([*row.values(), gradient_norm, torch.ones_like(gradient_norm)])
        self._sums = numbers if self._sums is None else self._sums.add_(numbers)

    def means(self, batch: Batch, lr: float) -> dict[str, Tensor]:
        """Ends the update. Gives the means over its gradient steps and over all ranks."""
        assert self._sums is not None
        sums, count, self._sums = self._sums[:-1], self._sums[-1], None
        own = dict(zip(self._names, sums / count, strict=True))
        own["explained_variance"] = explained_variance(batch.values, batch.returns)
        own["mean_return"] = batch.returns.mean()
        means = dict(zip(own, self._team.mean(torch.stack([*own.values()])), strict=True))
        return means | {"lr": count.new_full((), lr), "gradient_steps": count}
