"""Figures from a run's tables: its own PDFs, and the comparison that `mario-ppo plot` draws."""

import collections
import io
import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from mario_ppo.base.batch import Array
from mario_ppo.base.settings import as_number
from mario_ppo.base.terminal import printable
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.table import read_rows

POINTS = 150  # however long the run, so that a curve stays legible
LABELS = {
    "episode_reward": "episode reward (sum, undiscounted)",
    "mean_return": "mean return target (discounted reward)",
    "clear_rate": "training episodes cleared (share)",
    "mean_x": "final x of training episodes (pixels)",
}

Curves = Mapping[str, Array]
"""One run's rows of (steps, value), for each column in `LABELS`."""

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


def literal(text: str) -> str:
    """Keeps matplotlib from reading a name as mathematics, or hiding it for a leading underscore."""
    return (" " if text.startswith("_") else "") + printable(text).replace("$", r"\$")


def read_curves(folder: Path) -> Curves:
    rows, names = read_rows(RunFolder(folder).metrics), ("steps", *LABELS)
    numbers = ([as_number(row[name], float) for name in names] for row in rows)
    table = np.fromiter(numbers, np.dtype((float, len(names))))  # an empty cell becomes NaN
    return {name: table[~np.isnan(table[:, place])][:, [0, place]] for place, name in enumerate(LABELS, start=1)}


def _bins(curve: Array) -> list[Array]:
    return np.array_split(curve, int(np.clip(len(curve) // 3, min(len(curve), 20), POINTS)))


def _spread(curves: Sequence[Array]) -> tuple[Array, list[Array]]:
    """Some steps, and the values at each: those of one run's rows around it, or else one for each run."""
    if len(curves) == 1:
        bins = _bins(curves[0])
        return np.array([rows[:, 0].mean() for rows in bins]), [rows[:, 1] for rows in bins]
    smooth = [np.array([rows.mean(axis=0) for rows in _bins(curve)]).T for curve in curves]
    steps = np.linspace(min(each[0, 0] for each in smooth), max(each[0, -1] for each in smooth), POINTS)
    values = [np.interp(steps, each[0], each[1], right=np.nan) for each in smooth]  # a run that has ended drops out
    return steps, list(np.transpose(values))


def draw_curves(axes: Axes, groups: Mapping[str, Sequence[Curves]], column: str) -> None:
    """One line for each group of runs."""
    for name, runs in groups.items():
        if curves := [run[column] for run in runs if len(run[column])]:
            steps, spread = _spread(curves)
            lows, means, highs = np.array([(np.nanmin(at), np.nanmean(at), np.nanmax(at)) for at in spread]).T
            label = f"{literal(name)}: mean and range" + f" of {len(curves)} seeds" * (len(curves) > 1)
            (line,) = axes.plot(steps, means, marker="." if len(steps) < 20 else "", label=label)
            axes.fill_between(steps, lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set_xlim(left=0)
    _finish_over_steps(axes, LABELS[column])


def _finish_over_steps(axes: Axes, label: str) -> None:
    axes.set(xlabel="steps (agent decisions)", ylabel=label)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _finish(axes)


def _finish(axes: Axes) -> None:
    axes.grid(alpha=0.3)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="best", fontsize="small")


def to_bytes(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=120)
    return content.getvalue()


def run_plots(folder: Path, title: str) -> dict[str, bytes]:
    files, curves = {}, read_curves(folder)
    for name, column in ("reward.pdf", "episode_reward"), ("return.pdf", "mean_return"):
        figure = Figure((7, 4), layout="constrained")
        draw_curves(figure.add_subplot(), {title: [curves]}, column)
        files[name] = to_bytes(figure, "pdf")
    if (table := RunFolder(folder).held_out).exists():
        files["held_out.pdf"] = to_bytes(_held_out_figure(table), "pdf")
    return files


def _held_out_figure(table: Path) -> Figure:
    stages: dict[str, list[list[float]]] = {}
    for row in read_rows(table):
        figures = [float(row[name]) for name in ("steps", "clear_rate", "mean_x")]
        stages.setdefault(f"{row['world']}-{row['stage']}", []).append(figures)
    figure = Figure((7, 6), layout="constrained")
    for place, label in enumerate(("held-out episodes cleared (share)", "their final x (pixels)"), start=1):
        axes = figure.add_subplot(2, 1, place)
        for stage, rows in stages.items():
            axes.plot(*np.array(rows)[:, [0, place]].T, marker=".", label=stage)
        _finish_over_steps(axes, label)
    return figure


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
    _finish(axes)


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
