"""Settings for the help that training gets."""

from dataclasses import dataclass
from typing import Literal

from mario_ppo.base.settings import Scope, setting
from mario_ppo.errors import InputError

_ASSISTED = Scope(("ppo", "a3c"), only_mario=True)


@dataclass(frozen=True)
class GuideSettings:
    SCOPE = Scope(("ppo",), only_mario=True)

    guide: Literal["auto", "on", "off"] = setting(
        "auto", "When to search for a route and train along it. auto waits until training stalls."
    )
    guide_from: str = setting("", "Use this replay file as the guide's route, from the first step.")
    guide_patience: int = setting(
        20_000,
        "auto starts the guide if mean episode reward rose by less than 25% over this many steps.",
        1,
        old=60_000,
    )
    search_steps: int = setting(5_000_000, "A search gives up after this many steps.", 1)
    imitation_weight: float = setting(
        0.03, "The starting weight of the loss that imitates the route's actions.", 0, 100
    )
    imitation_steps: int = setting(
        500_000, "Once episodes begin to clear, the imitation loss fades out over this many steps.", 1
    )
    imitation_limit: float = setting(
        1.0, "A route is not imitated if the clear rate is above this when it is found.", 0, 1
    )
    trial_chance: float = setting(
        0.5,
        "The chance that a retry holds a random action shortly before the failure. 0 turns this off.",
        0,
        1,
        old=0.0,
    )
    escape_weight: float = setting(0.5, "The weight of the loss that imitates the trials that turned out well.", 0, 100)
    polish_after: int = setting(
        600_000, "From this step on, the guide retries failures more often. 0 turns this off.", 0, old=0
    )
    teachers: str = setting(
        "", "A folder of models, one for each stage, whose choices the policy learns to copy.", changeable=True
    )
    teacher_weight: float = setting(1.0, "The starting weight of the loss that copies the teachers.", 0, 100)
    teacher_floor: float = setting(0.1, "The share of teacher_weight that is left after anneal_steps.", 0, 1)
    assist: str = setting("", "A checkpoint whose frozen policy plays the start of each episode.", scope=_ASSISTED)
    assist_until_x: int = setting(0, "The x at which the assisting policy hands over.", 0, 100_000, scope=_ASSISTED)

    def __post_init__(self) -> None:
        if bool(self.assist) != bool(self.assist_until_x):
            raise InputError("--assist and --assist-until-x go together: give both")
        if self.assist and (self.guide == "on" or self.guide_from):
            raise InputError("the guide and --assist both choose where episodes start: use one of them")
