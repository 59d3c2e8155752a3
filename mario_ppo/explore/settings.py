"""Settings for the help that training gets."""

from dataclasses import dataclass
from typing import Literal

from mario_ppo.errors import InputError
from mario_ppo.settings import setting


@dataclass(frozen=True)
class GuideSettings:
    guide: Literal["auto", "on", "off"] = setting(
        "auto", "Search for a route and train along it: once progress stalls, from the start, or never."
    )
    guide_from: str = setting("", "Train along the route in this replay file, from the start.")
    guide_patience: int = setting(60_000, "auto steps in after this many steps that gained under a quarter.", 1)
    search_steps: int = setting(5_000_000, "A search gives up after this many steps.", 1)
    imitation_weight: float = setting(0.03, "The weight, at first, of the pull towards the route's actions.", 0, 100)
    imitation_steps: int = setting(500_000, "The steps over which it fades out, once episodes begin to clear.", 1)
    polish_after: int = setting(1_000_000, "After this many steps the guide drills failures harder; 0 never.", 0)
    caution_after: int = setting(1_750_000, "After this many steps it charges more for a death; 0 never.", 0)
    assist: str = setting("", "A checkpoint whose frozen policy plays the start of each episode.")
    assist_until_x: int = setting(0, "The x at which it hands over.", 0, 100_000)

    def __post_init__(self) -> None:
        if bool(self.assist) != bool(self.assist_until_x):
            raise InputError("--assist and --assist-until-x go together: give both")
        if self.assist and (self.guide == "on" or self.guide_from):
            raise InputError("the guide and --assist both choose where episodes start: use one of them")
