"""What is measured of a rollout, and what a checkpoint keeps of the collector."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import fmean
from typing import Generic, TypeVar

from mario_ppo.base.batch import Array, Arrays

Orders = TypeVar("Orders")
ConsoleState = TypeVar("ConsoleState")


@dataclass(frozen=True)
class RolloutMetrics:
    reward_mean: float
    reward_std: float
    reward_total: float
    emulation_seconds: float
    inference_seconds: float

    @classmethod
    def joined(cls, ranks: Sequence["RolloutMetrics"]) -> "RolloutMetrics":
        """The metrics of the ranks' rollouts, which are of equal size, taken as a single rollout."""
        means = cls(*(fmean(getattr(rank, each.name) for rank in ranks) for each in fields(cls)))
        variance = fmean(rank.reward_std**2 + (rank.reward_mean - means.reward_mean) ** 2 for rank in ranks)
        return replace(means, reward_std=variance**0.5, reward_total=means.reward_total * len(ranks))

    @classmethod
    def in_turn(cls, rollouts: Sequence["RolloutMetrics"]) -> "RolloutMetrics":
        """The same for rollouts that were played one after another, so that their seconds add up."""
        one, count = cls.joined(rollouts), len(rollouts)
        emulation, inference = count * one.emulation_seconds, count * one.inference_seconds
        return replace(one, emulation_seconds=emulation, inference_seconds=inference)


@dataclass(frozen=True)
class RolloutState(Generic[Orders, ConsoleState]):
    """The point at which the next rollout begins."""

    steps_taken: int
    """By each console. It is the counter of the random stream that actions are sampled with."""

    orders: Orders
    consoles: list[ConsoleState]
    memory: Array | None = None
    """A recurrent policy's state."""

    actor: Arrays | None = None
    """With `overlap`: the weights that play that rollout."""
