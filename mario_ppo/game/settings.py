"""Settings for the game: what is played, what the policy sees and what it is paid."""

from dataclasses import dataclass
from typing import Literal

from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH
from mario_ppo.errors import InputError
from mario_ppo.game.actions import ActionSet
from mario_ppo.game.stages import Stage, parse_stages
from mario_ppo.settings import setting


@dataclass(frozen=True)
class GameSettings:
    world: int = setting(1, "The world to play.", 1, 8)
    stage: int = setting(1, "The stage of that world.", 1, 4)
    stages: str = setting("", "In place of world and stage: several for one policy, such as 1-1,1-2, or all.")
    actions: ActionSet = setting("full", "The buttons on offer. 8-4 needs DOWN, which full and complex have.")
    frame_skip: int = setting(4, "Frames in one step.", 1, 60)
    idle_frames: int = setting(30, "A training episode starts after up to this many idle frames.", 0, 60)
    sticky: float = setting(0.15, "The chance that a training frame keeps the last frame's buttons.", 0, 1)
    stall_steps: int = setting(60, "Cut a training episode short after this many steps on old ground; 0 never.", 0)
    max_episode_steps: int = setting(3000, "Cut a training episode short after this many steps.", 1)

    def __post_init__(self) -> None:
        if self.stages:
            parse_stages(self.stages)

    @property
    def played_stages(self) -> tuple[Stage, ...]:
        return parse_stages(self.stages) if self.stages else (Stage(self.world, self.stage),)


@dataclass(frozen=True)
class ObservationSettings:
    height: int = setting(48, "The height of the picture that the policy sees.", 8, SCREEN_HEIGHT)
    width: int = setting(64, "Its width.", 8, SCREEN_WIDTH)
    crop_top: int = setting(32, "Lines cut from the top of the screen, where the status bar is.", 0, 112)
    crop_bottom: int = setting(16, "Lines cut from the bottom.", 0, 112)
    colour: Literal["ink", "contrast", "gray", "rgb"] = setting(
        "ink", "Gray with the sky dark and black bright; gray with both dark; plain gray; or RGB."
    )
    resize: Literal["area", "bilinear"] = setting("area", "How the plain view is made smaller.")
    view: Literal["lens", "plain", "retina", "retina-mario"] = setting(
        "lens", "The lens magnifies around Mario. A retina has height rings of width samples, around the centre or him."
    )
    max_pool: bool = setting(False, "See the brighter of a step's last two frames, against flicker.")
    stack: int = setting(2, "How many steps' pictures the policy sees.", 1, 16)
    past_actions: int = setting(8, "How many of its own last actions it sees.", 0, 16)


@dataclass(frozen=True)
class RewardSettings:
    progress: Literal["new-ground", "velocity"] = setting(
        "new-ground", "Pay for ground not covered before, or for speed to the right less speed to the left."
    )
    progress_reward: float = setting(0.016, "Reward for each pixel of progress.", 0, 1000)
    paid_speed: float = setting(1.5, "New ground pays for at most this many pixels a frame; 0 for no limit.", 0, 1000)
    time_penalty: float = setting(0.0, "Penalty for each tick of the game's clock.", 0, 1000)
    score_reward: float = setting(0.0, "Reward for each point of score.", 0, 1000)
    death_penalty: float = setting(2.0, "Penalty for dying, or for warping out of the stage.", 0, 1000)
    clear_reward: float = setting(3.0, "Reward for reaching the flag or the axe.", 0, 1000)

    def __post_init__(self) -> None:
        if self.clear_reward == self.death_penalty == 0:
            raise InputError("a clear must outscore a death: set clear_reward or death_penalty above 0")
