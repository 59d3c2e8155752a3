"""What a rollout is: its settings, what is measured of it, and what a checkpoint keeps of the collector."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import fmean
from typing import Generic, TypeVar

from mario_ppo.base.batch import Array, Arrays
from mario_ppo.base.settings import Scope, setting
from mario_ppo.errors import InputError
from mario_ppo.learning.settings import ONE_LEARNER


@dataclass(frozen=True)
class RolloutSettings:
    consoles: int = setting(64, "How many copies of the game are played at once.", 1, 65536)
    rollout_steps: int = setting(32, "How many steps each console plays between two updates.", 1, 1_000_000)
    overlap: bool = setting(
        False, "Collect the next rollout during the update, with weights one update old.", scope=Scope(("ppo",))
    )

    groups: int = setting(
        1,
        "Split the consoles into groups, so that the workers step one while the GPU acts for another.",
        1,
        4,
        scope=ONE_LEARNER,
    )

    def __post_init__(self) -> None:
        if self.groups > self.consoles:
            raise InputError(f"{self.consoles} consoles cannot make {self.groups} groups: lower groups")

    @property
    def steps_per_update(self) -> int:
        return self.consoles * self.rollout_steps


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
