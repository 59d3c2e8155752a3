"""The figure that `mario-ppo plot` draws: learning curves, and where episodes end."""

import collections
import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mario_ppo.base.settings import Values
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.plots import draw_curves, finish_axes, literal, read_curves
from mario_ppo.runs.table import read_rows

_RECENT_EPISODES = 500
_BIN_PIXELS = 64
_OUTCOMES = {
    "died": ("died", "tab:red"),
    "unfinished": ("stalled", "tab:orange"),
    "left_stage": ("warped out", "tab:purple"),
    "cleared": ("cleared", "tab:green"),
}


def group_seeds(settings: Mapping[Path, Values]) -> dict[str, list[Path]]:
    """Runs with equal settings form a group, named by what sets it apart, or else by its folders."""
    groups: dict[str, list[Path]] = {}
    for folder, values in settings.items():
        groups.setdefault(json.dumps(values, sort_keys=True), []).append(folder)
    firsts = [settings[folders[0]] for folders in groups.values()]
    differing = [name for name in firsts[0] if any(values[name] != firsts[0][name] for values in firsts)]
    named: dict[str, list[Path]] = {}
    for values, folders in zip(firsts, groups.values(), strict=True):
        name = ", ".join(f"{name} {values[name]}" for name in differing) if len(differing) <= 3 else ""
        name = name or folders[0].resolve().name + " and others" * (len(folders) > 1)
        named[name if name and name not in named else str(folders[0])] = folders
    return named


def _recent_endings(folders: Sequence[Path]) -> list[dict[str, str]]:
    endings: list[dict[str, str]] = []
    for folder in folders:
        whole = (row for row in read_rows(RunFolder(folder).episodes) if row["start"] == "stage" and row["x"])
        endings += collections.deque(whole, maxlen=_RECENT_EPISODES)
    return endings


def draw_endings(axes: Axes, groups: Mapping[str, Sequence[Path]]) -> None:
    endings = {name: rows for name, folders in groups.items() if (rows := _recent_endings(folders))}
    furthest = max((int(row["x"]) for rows in endings.values() for row in rows), default=0)
    edges = np.arange(0, furthest + 2 * _BIN_PIXELS, _BIN_PIXELS)

    def shares(rows: list[dict[str, str]], outcome: str | None = None) -> np.ndarray:
        xs = [int(row["x"]) for row in rows if outcome in (None, row["outcome"])]
        return np.asarray(np.histogram(xs, edges)[0] / len(rows))

    for name, rows in endings.items():
        if len(groups) > 1:
            axes.stairs(shares(rows), edges, label=literal(name), linewidth=1.5)
            continue
        below = np.zeros(len(edges) - 1)
        for outcome, (label, colour) in _OUTCOMES.items():
            if (heights := shares(rows, outcome)).any():
                axes.bar(edges[:-1], heights, _BIN_PIXELS, below, align="edge", label=label, color=colour)
                below += heights
    axes.set(xlabel="x where the episode ended (pixels)", xlim=(0, None), yscale="log", ylim=(1e-3, 1.2))
    axes.set_ylabel(f"share of a run's last {_RECENT_EPISODES} episodes")
    finish_axes(axes)


def comparison(groups: Mapping[str, Sequence[Path]]) -> Figure:
    figure = Figure((12, 7.5), layout="constrained")
    curves = {name: [read_curves(folder) for folder in folders] for name, folders in groups.items()}
    for name, runs in curves.items():
        if not all(len(run["mean_return"]) for run in runs):
            logging.getLogger(__name__).warning("a run of %s has no rows to draw", name)
    for place, column in enumerate(("episode_reward", "mean_return", "clear_rate"), start=1):
        draw_curves(figure.add_subplot(2, 2, place), curves, column)
    draw_endings(figure.add_subplot(2, 2, 4), groups)
    return figure
