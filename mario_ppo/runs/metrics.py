"""The columns of a run's tables, and what is worked out from episodes to fill them."""

from collections.abc import Sequence
from statistics import fmean

from mario_ppo.batch import Episode, Json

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


def episode_measures(episodes: Sequence[Episode]) -> Json:
    """Of those that played a whole stage. The guide's shorter ones would flatter every figure."""
    episodes = [episode for episode in episodes if is_whole(episode)]
    measures: Json = {"episodes": len(episodes), "flags": sum(map(is_clear, episodes))}
    if episodes:
        measures["episode_reward"] = fmean(episode.reward for episode in episodes)
        measures["episode_steps"] = fmean(episode.steps for episode in episodes)
    if xs := [episode.details["x"] for episode in episodes if "x" in episode.details]:
        measures |= {"clear_rate": measures["flags"] / len(episodes), "mean_x": fmean(xs), "furthest_x": max(xs)}
    return measures


def is_whole(episode: Episode) -> bool:
    return bool(episode.details.get("start", "stage") == "stage")


def is_clear(episode: Episode) -> bool:
    return episode.details.get("outcome") == "cleared"


def episode_row(episode: Episode, update: int) -> Json:
    row = {"update": update, "steps": episode.steps, "reward": episode.reward}
    return episode.details | stage_cells(episode.details.get("stage", "")) | row


def stage_cells(name: str) -> Json:
    """Apart, or a spreadsheet reads a date."""
    world, _, stage = name.partition("-")
    return {"world": world, "stage": stage}
