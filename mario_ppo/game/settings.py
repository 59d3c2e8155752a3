"""Settings for the game: what is played, what the policy sees and what it is paid."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from mario_ppo.base.settings import EVERYWHERE, MARIO, setting
from mario_ppo.base.user_code import weighted
from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH, Rom
from mario_ppo.emulator.roms import tidy_rom
from mario_ppo.errors import InputError
from mario_ppo.game.actions import ActionSet
from mario_ppo.game.stages import Stage, level_stages, parse_stages, tidy_levels


@dataclass(frozen=True)
class GameSettings:
    SCOPE = MARIO

    world: int = setting(1, "The world to play.", 1, 8)
    stage: int = setting(1, "The stage of that world.", 1, 4)
    stages: str = setting("", "Train one policy on several stages, such as 1-1,1-2 or 2-1..3-4, or on all.")
    levels: str = setting(
        "",
        "Play other levels than the game's: generated, generated:1000..1199, a level file or a folder of them.",
        tidy=tidy_levels,
    )
    rom: Rom = setting(
        "smb",
        "The game: smb (European, 50 Hz), lost-levels (its worlds 1 to 4), or a .nes file of the same engine.",
        tidy=tidy_rom,
    )
    actions: ActionSet = setting(
        "full", "The set of button combinations that the policy chooses from. 8-4 needs full or complex."
    )
    frame_skip: int = setting(4, "How many frames each action is held for. That is one step.", 1, 60, scope=EVERYWHERE)
    idle_frames: int = setting(30, "A training episode starts after up to this many idle frames.", 0, 60)
    sticky: float = setting(0.15, "The chance that a training frame keeps the last frame's buttons.", 0, 1)
    varied_starts: float = setting(
        0.8,
        "The chance that a training episode starts as in a real game: with any random state, "
        "and as small, big or Fire Mario or at the midway point.",
        0,
        1,
        old=0.0,
    )
    unaided_starts: float = setting(
        0.0,
        "The chance that a varied start begins on the screen before a life, and that its pipes are played in full.",
        0,
        1,
    )
    frame_rule: int = setting(
        0, "A varied start draws the game's interval timer from this many values. 0 is the game's own.", 0, 256, old=21
    )
    stall_steps: int = setting(
        60, "Truncate a training episode after this many steps without progress. 0 turns this off.", 0
    )
    max_episode_steps: int = setting(3000, "Truncate a training episode after this many steps.", 1, scope=EVERYWHERE)

    def __post_init__(self) -> None:
        _ = self.played_stages  # refuses a stage that the game lacks

    @property
    def played_stages(self) -> tuple[Stage, ...]:
        if self.levels:
            return level_stages(self.levels, self.rom)
        return parse_stages(self.stages or f"{self.world}-{self.stage}", self.rom)

    def playing(self, stage: Stage) -> "GameSettings":
        place: dict[str, Any] = {"world": stage.world or 1, "stage": stage.number or 1, "levels": stage.level}
        return replace(self, **place, stages="", rom=stage.rom)


@dataclass(frozen=True)
class ObservationSettings:
    observe: Literal["pixels", "ram", "tiles"] = setting(
        "pixels",
        "What the policy sees. tiles is a grid of what is around Mario. Only scores from pixels count as solved.",
        scope=MARIO,
    )
    height: int = setting(48, "The height of the picture that the policy sees.", 8, SCREEN_HEIGHT)
    width: int = setting(64, "The width of the picture that the policy sees.", 8, SCREEN_WIDTH)
    crop_top: int = setting(32, "Lines cut from the top of the screen, where the status bar is.", 0, 112)
    crop_bottom: int = setting(16, "Lines cut from the bottom of the screen.", 0, 112)
    colour: Literal["motion", "ink", "contrast", "gray", "rgb"] = setting(
        "motion",
        "ink is gray with a dark sky and bright black enemies. contrast is gray with both dark. "
        "motion has a second channel, which shows only what moves.",
        old="ink",
    )
    resize: Literal["area", "bilinear"] = setting("area", "How the plain view is made smaller.")
    view: Literal["wide-lens", "sharp-lens", "lens", "plain", "retina", "retina-mario"] = setting(
        "sharp-lens",
        "A lens magnifies around Mario, wide-lens least, and plain shows the whole screen. "
        "The retinas are log-polar views.",
        scope=MARIO,
        old="lens",
    )
    max_pool: bool = setting(
        False, "Show the brighter of a step's last two frames, so that flickering sprites are seen.", scope=MARIO
    )
    stack: int = setting(2, "How many steps' pictures the policy sees.", 1, 16)
    past_actions: int = setting(8, "How many of its own last actions the policy sees.", 0, 16, scope=MARIO)


@dataclass(frozen=True)
class RewardSettings:
    SCOPE = MARIO

    goal: Literal["clear", "speed", "score"] = setting(
        "clear", "What to aim for once the stage is cleared. It sets the rewards, what is best and when the run stops."
    )
    progress: Literal["new-ground", "velocity"] = setting(
        "new-ground",
        "new-ground pays for ground not covered before. velocity pays for moving right, and charges for left.",
    )
    progress_reward: float = setting(0.016, "Reward for each pixel of progress.", 0, 1000)
    paid_speed: float = setting(
        1.5, "New ground pays for at most this many pixels a frame. 0 means no limit.", 0, 1000, old=0.0
    )
    time_penalty: float = setting(0.0, "Penalty for each tick of the game's clock.", 0, 1000)
    score_reward: float = setting(0.0, "Reward for each point of score.", 0, 1000)
    death_penalty: float = setting(2.0, "Penalty for dying, or for warping out of the stage.", 0, 1000)
    clear_reward: float = setting(3.0, "Reward for reaching the flag or the axe.", 0, 1000)
    extra_reward: tuple[str, ...] = setting((), "Rewards of your own to add, each as MODULE:NAME=WEIGHT.")

    def __post_init__(self) -> None:
        weighted("extra_reward", self.extra_reward)
        if self.clear_reward == self.death_penalty == 0:
            raise InputError("a clear must outscore a death: set clear_reward or death_penalty above 0")
