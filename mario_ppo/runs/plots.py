"""Figures from a run's tables."""

import io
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
STEPS_LABEL = "steps (agent decisions)"
LABELS = {
    "episode_reward": "episode reward (sum, undiscounted)",
    "mean_return": "mean return target (discounted reward)",
    "clear_rate": "training episodes cleared (share)",
    "mean_x": "final x of training episodes (pixels)",
}

Curves = Mapping[str, Array]
"""One run's rows of (steps, value), for each column in `LABELS`."""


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


def _draw_one(axes: Axes, name: str, curve: Array) -> None:
    bins = _bins(curve)
    steps, means = np.array([rows.mean(axis=0) for rows in bins]).T
    (line,) = axes.plot(steps, means, marker="." if len(bins) < 20 else "", label=f"{literal(name)}: mean and range")
    lows, highs = ([extreme(rows[:, 1]) for rows in bins] for extreme in (np.min, np.max))
    axes.fill_between(steps, lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)


def _draw_seeds(axes: Axes, name: str, curves: Sequence[Array]) -> None:
    smooth = [np.array([rows.mean(axis=0) for rows in _bins(curve)]).T for curve in curves]
    steps = np.linspace(min(each[0, 0] for each in smooth), max(each[0, -1] for each in smooth), POINTS)
    values = np.array(
        [np.interp(steps, each[0], each[1], right=np.nan) for each in smooth]
    )  # a run that has ended drops out
    (line,) = axes.plot(steps, np.nanmean(values, 0), label=f"{literal(name)}: mean and range of {len(curves)} seeds")
    axes.fill_between(steps, np.nanmin(values, 0), np.nanmax(values, 0), color=line.get_color(), alpha=0.2, linewidth=0)


def draw_curves(axes: Axes, groups: Mapping[str, Sequence[Curves]], column: str) -> None:
    """One line for each group of runs."""
    for name, runs in groups.items():
        curves = [run[column] for run in runs if len(run[column])]
        if len(curves) == 1:
            _draw_one(axes, name, curves[0])
        elif curves:
            _draw_seeds(axes, name, curves)
    axes.set(xlabel=STEPS_LABEL, ylabel=LABELS[column], xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    finish_axes(axes)


def finish_axes(axes: Axes) -> None:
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
        axes = figure.add_subplot(2, 1, place, xlabel=STEPS_LABEL, ylabel=label)
        for stage, rows in stages.items():
            axes.plot(*np.array(rows)[:, [0, place]].T, marker=".", label=stage)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        finish_axes(axes)
    return figure
