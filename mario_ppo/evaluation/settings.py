"""Settings for the evaluator, and the modes that a policy is scored in."""

from dataclasses import dataclass
from typing import Literal

from mario_ppo.base.settings import MARIO, setting
from mario_ppo.game.stages import tidy_levels

Mode = Literal["greedy", "sampled", "sticky", "shuffled"]
MODES: tuple[Mode, ...] = ("greedy", "sampled", "sticky")
"""Those that are played unless one is asked for by name."""

ALL_MODES: tuple[Mode, ...] = (*MODES, "shuffled")

MarkedMode = Literal[Mode, "unaided"]
"""The evaluator has one more: `sampled` episodes that all have varied and unaided starts, as in a whole game."""

# These define the modes and "solved". They are not settings, so that every score means the same.
IDLE_FRAMES = 30
STICKINESS = 0.25
SOLVED_EPISODES = 100
SOLVED_RATES: dict[Mode, float] = {"sampled": 0.9, "sticky": 0.5}


@dataclass(frozen=True)
class EvaluationSettings:
    eval_share: float = setting(
        0.09, "The share of the machine's time that the evaluator may use. 0 turns it off.", 0, 1, changeable=True
    )
    eval_pause: float = setting(4.0, "The fewest seconds between two evaluations.", 0, changeable=True)
    eval_episodes: int = setting(
        200,
        "How many sampled episodes the evaluator plays before a run counts as solved.",
        SOLVED_EPISODES,
        100_000,
        changeable=True,
    )
    sampled_mark: float = setting(
        0.95, "The sampled clear rate that a run needs to count as solved.", 0.9, 1, changeable=True, scope=MARIO
    )
    sticky_mark: float = setting(
        0.6, "The sticky clear rate that a run needs to count as solved.", 0.5, 1, changeable=True, scope=MARIO
    )
    shuffled_mark: float = setting(
        0.9,
        "The shuffled clear rate that a run needs before it stops. 0 turns this off.",
        0,
        1,
        changeable=True,
        scope=MARIO,
        old=0.0,
    )
    unaided_mark: float = setting(
        0.0,
        "The clear rate from unaided starts, as in a whole game, that a run needs before it stops. 0 turns this off.",
        0,
        1,
        changeable=True,
        scope=MARIO,
    )
    eval_stages: str = setting(
        "",
        "Also score these stages, which the run does not train on. They never affect the run.",
        changeable=True,
        scope=MARIO,
    )
    eval_levels: str = setting(
        "", "The same for levels, named as for --levels.", changeable=True, scope=MARIO, tidy=tidy_levels
    )
    eval_every: int = setting(
        0,
        "Evaluate after every so many steps, so that curves can be compared and repeated. 0 goes by eval_share.",
        0,
        changeable=True,
    )
    goal_patience: int = setting(
        400_000,
        "A solved run with the goal speed or score stops once it has been scored for this many steps with no new best.",
        1,
        changeable=True,
        scope=MARIO,
    )
    eval_sharpness: float = setting(
        3.0,
        "The policy is scored and stored with a temperature of 1 over this, so that it explores less than in training.",
        1,
        100,
        changeable=True,
        scope=MARIO,
        old=1.0,
    )
    eval_average: float = setting(
        0.1,
        "Score the mean weights over this last share of the updates. 0 scores the latest weights.",
        0,
        1,
        changeable=True,
    )
    eval_half: bool = setting(
        False, "Round the weights to half precision before they are scored and kept as best.", changeable=True
    )
    byte_weights: bool = setting(
        False, "Where weights are rounded to half precision, round large layers to one byte a weight.", changeable=True
    )
    eval_max_steps: int = setting(5000, "An evaluator's episode fails after this many steps.", 1, changeable=True)
    eval_max_repeats: int = setting(
        200,
        "An evaluator's episode fails after this many equal actions in a row. 0 turns this off.",
        0,
        changeable=True,
        scope=MARIO,
    )
