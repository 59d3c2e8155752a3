"""The columns of a run's tables, and what is worked out from episodes to fill them."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean

from mario_ppo.base.batch import Episode
from mario_ppo.base.terminal import printable
from mario_ppo.game.environment import MarioEpisode
from mario_ppo.rollout.records import RolloutMetrics

# Every stored table has these columns, and is refused without them. A new column comes in through `Table.widen`.
METRICS = (
    *("update", "steps", "seconds", "steps_per_second"),
    *("policy_loss", "value_loss", "entropy", "kl", "clip_fraction", "explained_variance", "gradient_norm", "lr"),
    "gradient_steps",
    *("reward_mean", "reward_std", "reward_total", "mean_return"),
    *("episodes", "episode_reward", "episode_steps", "flags", "clear_rate", "mean_x", "furthest_x"),
    *("guided_stages", "search_steps"),
    *("emulation_seconds", "inference_seconds", "update_seconds", "waiting_seconds"),
)
EVALUATIONS = (
    *("update", "steps", "seconds", "met_marks", "solved"),
    *(
        f"{mode}_{figure}"
        for mode in ("greedy", "sampled", "sticky")
        for figure in ("episodes", "clear_rate", "mean_x", "mean_return")
    ),
    "cpu_seconds",
)
STAGE_SCORES = ("update", "steps", "world", "stage", "mode", "episodes", "clear_rate", "mean_x", "mean_return")
EPISODES = ("update", "world", "stage", "start", "outcome", "x", "steps", "reward")
HOW_IT_ENDED = ("cause", "y", "area", "share", "frames", "score", "coins")  # older runs lack these
COLUMNS = {
    "metrics": METRICS,
    "eval": EVALUATIONS,
    "eval_stages": STAGE_SCORES,
    "held_out": STAGE_SCORES,
    "episodes": EPISODES,
}
"""By the name of the table's file."""

OnUpdate = Callable[[dict[str, float]], object]
"""A user's callback. It is given each row of metrics.csv, and stops the run by returning True."""


@dataclass(frozen=True)
class UpdateMetrics:
    """What one turn of the training loop reports, over all ranks."""

    steps: int
    losses: dict[str, float]
    """The algorithm's own numbers, by column."""

    rollout: RolloutMetrics
    episodes: list[Episode]
    waiting_seconds: float
    update_seconds: float

    def cells(self) -> dict[str, float]:
        seconds = {"waiting_seconds": self.waiting_seconds, "update_seconds": self.update_seconds}
        return vars(self.rollout) | seconds | self.losses | episode_means(self.episodes)


def episode_means(episodes: Iterable[Episode]) -> dict[str, float]:
    """Over the episodes that began at the stage's start. The guide's shorter ones would flatter every figure."""
    whole = [episode for episode in episodes if episode.is_whole]
    means: dict[str, float] = {"episodes": len(whole), "flags": sum(episode.cleared for episode in whole)}
    if whole:
        means["episode_reward"] = fmean(episode.reward for episode in whole)
        means["episode_steps"] = fmean(episode.steps for episode in whole)
    if xs := [episode.x for episode in whole if isinstance(episode, MarioEpisode)]:
        means |= {"clear_rate": means["flags"] / len(whole), "mean_x": fmean(xs), "furthest_x": max(xs)}
    return means


def episode_row(episode: Episode, update: int) -> dict[str, object]:
    row: dict[str, object] = {"update": update, "steps": episode.steps, "reward": episode.reward}
    if isinstance(episode, MarioEpisode):
        row |= stage_cells(str(episode.stage)) | {"start": episode.start, "outcome": episode.outcome, "x": episode.x}
        row |= {name: getattr(episode, name) for name in HOW_IT_ENDED}
    return row


def stage_score_cells(score: Mapping[str, object]) -> dict[str, object]:
    figures = ("mode", "episodes", "clear_rate", "mean_x", "mean_return", "mean_share")
    return stage_cells(str(score["stage"])) | {name: score.get(name) for name in figures}


def stage_cells(name: str) -> dict[str, object]:
    """The world and the stage get a column each, because a spreadsheet would read 1-2 as a date."""
    if stage := re.fullmatch("([1-8])-([1-4])", name):
        return {"world": stage[1], "stage": stage[2]}
    return {"level": printable(name)}


def level_of(row: Mapping[str, str]) -> str:
    return row.get("level") or f"{row['world']}-{row['stage']}"
