"""Settings for gathering experience."""

from dataclasses import dataclass

from mario_ppo.base.settings import setting
from mario_ppo.errors import InputError


@dataclass(frozen=True)
class RolloutSettings:
    consoles: int = setting(64, "How many copies of the game are played at once.", 1, 65536)
    rollout_steps: int = setting(32, "How many steps each console plays between two updates.", 1, 1_000_000)
    overlap: bool = setting(False, "Collect the next rollout during the update, with weights one update old.")

    groups: int = setting(
        1, "Split the consoles into groups, so that the workers step one while the GPU acts for another.", 1, 4
    )

    def __post_init__(self) -> None:
        if self.groups > self.consoles:
            raise InputError(f"{self.consoles} consoles cannot make {self.groups} groups: lower groups")

    @property
    def steps_per_update(self) -> int:
        return self.consoles * self.rollout_steps
