"""The figure that `mario-ppo plot` draws: learning curves, and where episodes end."""

import collections
import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.plots import draw_curves, finish_axes, literal, read_curves
from mario_ppo.runs.table import read_rows

_CURVES = "episode_reward", "mean_return", "clear_rate"
_RECENT_EPISODES = 500
_BIN_PIXELS = 64
_OUTCOMES = {
    "died": ("died", "tab:red"),
    "unfinished": ("stalled", "tab:orange"),
    "left_stage": ("warped out", "tab:purple"),
    "cleared": ("cleared", "tab:green"),
}


Endings = list[tuple[int, str]]
"""The final x and the outcome of some episodes."""


def _recent_endings(groups: Mapping[str, Sequence[Path]]) -> dict[str, dict[str, Endings]]:
    """By stage, and then by group."""
    stages: dict[str, dict[str, Endings]] = {}
    for name, folders in groups.items():
        for folder in folders:
            recent: dict[str, collections.deque[tuple[int, str]]]
            recent = collections.defaultdict(lambda: collections.deque(maxlen=_RECENT_EPISODES))
            for row in read_rows(RunFolder(folder).episodes):
                if row["start"] == "stage" and row["x"]:
                    recent[f"{row['world']}-{row['stage']}"].append((int(row["x"]), row["outcome"]))
            for stage, endings in recent.items():
                stages.setdefault(stage, {}).setdefault(name, []).extend(endings)
    return dict(sorted(stages.items()))


def _draw_endings(axes: Axes, groups: Mapping[str, Endings], by_outcome: bool) -> None:
    edges = np.arange(0, max(x for endings in groups.values() for x, _ in endings) + 2 * _BIN_PIXELS, _BIN_PIXELS)

    def shares(endings: Endings, outcome: str | None = None) -> np.ndarray:
        return np.asarray(np.histogram([x for x, how in endings if outcome in (None, how)], edges)[0] / len(endings))

    for name, endings in groups.items():
        if not by_outcome:
            axes.stairs(shares(endings), edges, label=literal(name), linewidth=1.5)
            continue
        for outcome, (label, colour) in _OUTCOMES.items():
            if (heights := shares(endings, outcome)).any():  # on a log axis, stacked bars would misstate their shares
                axes.bar(edges[:-1], heights, _BIN_PIXELS, align="edge", label=label, color=colour, alpha=0.6)
    axes.set(xlabel="x where the episode ended (pixels)", xlim=(0, None), yscale="log", ylim=(1e-3, 1.2))
    axes.set_ylabel(f"share of a run's last {_RECENT_EPISODES} episodes")
    finish_axes(axes)


def comparison(groups: Mapping[str, Sequence[Path]]) -> Figure:
    curves = {name: [read_curves(folder) for folder in folders] for name, folders in groups.items()}
    for name, runs in curves.items():
        if not all(len(run["mean_return"]) for run in runs):
            logging.getLogger(__name__).warning("a run of %s has no rows to draw", name)
    stages = _recent_endings(groups)
    panels = len(_CURVES) + len(stages)
    across = math.ceil(math.sqrt(panels))
    down = math.ceil(panels / across)
    figure = Figure((6 * across, 3.75 * down), layout="constrained")
    places = (figure.add_subplot(down, across, place + 1) for place in range(panels))
    for column in _CURVES:
        draw_curves(next(places), curves, column)
    for (stage, endings), axes in zip(stages.items(), places, strict=True):
        axes.set_title(f"stage {stage}")
        _draw_endings(axes, endings, by_outcome=len(groups) == 1)
    return figure
