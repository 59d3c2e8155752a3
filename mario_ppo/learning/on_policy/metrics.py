"""The numbers that an update logs. They stay on the device, so that no minibatch waits for the host."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mario_ppo.learning.on_policy.experience import Batch
from mario_ppo.learning.on_policy.trust_region import TrustRegion, approximate_kl
from mario_ppo.learning.team import Team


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
        self._rows: list[Tensor] = []

    @torch.no_grad()
    def add(self, loss: Loss, gradient_norm: Tensor) -> None:
        """Note one gradient step."""
        clipped = loss.log_ratios.expm1().abs() > self._trust_region.clip_range
        row = loss.parts | {"kl": approximate_kl(loss.log_ratios), "clip_fraction": clipped.float().mean()}
        self._names = [*row, "gradient_norm"]
        self._rows.append(torch.stack([*row.values(), gradient_norm]))

    def means(self, batch: Batch, lr: float) -> dict[str, Tensor]:
        """Ends the update. Gives the means over its gradient steps and over all ranks."""
        rows, self._rows = torch.stack(self._rows), []
        own = dict(zip(self._names, rows.mean(0), strict=True))
        own["explained_variance"] = explained_variance(batch.values, batch.returns)
        own["mean_return"] = batch.returns.mean()
        means = dict(zip(own, self._team.mean(torch.stack([*own.values()])), strict=True))
        return means | {"lr": rows.new_full((), lr), "gradient_steps": rows.new_full((), len(rows))}
