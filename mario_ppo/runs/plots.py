"""Figures from a run's tables: its own PDFs, and the comparison that `mario-ppo plot` draws."""

import io
import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from mario_ppo.base.batch import Array
from mario_ppo.base.settings import as_number
from mario_ppo.base.terminal import printable
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.metrics import level_of
from mario_ppo.runs.table import read_rows

POINTS = 150  # however long the run, so that a curve stays legible
LABELS = {
    "episode_reward": "episode reward (sum, undiscounted)",
    "mean_return": "mean return target (discounted reward)",
    "clear_rate": "training episodes cleared (share)",
    "mean_x": "final x of training episodes (pixels)",
}
_GOAL_LABELS = {"speed": "frames of a greedy clear", "score": "points of a greedy clear"}
_GOAL_COLUMNS = {"speed": "greedy_mean_frames", "score": "greedy_mean_score"}

Curves = Mapping[str, Array]
"""One run's rows of (steps, value), for each column in `LABELS`."""

_CURVES = "episode_reward", "mean_return", "clear_rate"
_WIDTH, _CURVE_HEIGHT = 16, 3.75  # inches


def literal(text: str) -> str:
    """Keeps matplotlib from reading a name as mathematics, or hiding it for a leading underscore."""
    return (" " if text.startswith("_") else "") + printable(text).replace("$", r"\$")


def read_curves(folder: Path) -> Curves:
    rows, names = read_rows(RunFolder(folder).metrics), ("steps", *LABELS)
    numbers = ([as_number(row[name], float) for name in names] for row in rows)
    table = np.fromiter(numbers, np.dtype((float, len(names))))  # an empty cell becomes NaN
    return {name: table[~np.isnan(table[:, place])][:, [0, place]] for place, name in enumerate(LABELS, start=1)}


def _draw_goal(axes: Axes, groups: Mapping[str, Sequence[Path]], goal: str) -> None:
    def curve(folder: Path) -> Array:
        rows, column = read_rows(RunFolder(folder).evaluations), _GOAL_COLUMNS[goal]
        clears = [(row["steps"], row[column]) for row in rows if row["greedy_clear_rate"] == "1" and row.get(column)]
        return np.array(clears, float)

    curves = {name: [{goal: curve(folder)} for folder in folders] for name, folders in groups.items()}
    draw_curves(axes, curves, goal)


def _bins(curve: Array) -> list[Array]:
    return np.array_split(curve, int(np.clip(len(curve) // 3, min(len(curve), 20), POINTS)))


def _spread(curves: Sequence[Array]) -> tuple[Array, list[Array]]:
    """Some steps, and each run's value at them."""
    smooth = [np.array([rows.mean(axis=0) for rows in _bins(curve)]).T for curve in curves]
    if len(curves) == 1:
        return smooth[0][0], list(smooth[0][1, :, None])
    steps = np.linspace(min(each[0, 0] for each in smooth), max(each[0, -1] for each in smooth), POINTS)
    values = [np.interp(steps, each[0], each[1], right=np.nan) for each in smooth]  # a run that has ended drops out
    return steps, list(np.transpose(values))


def draw_curves(axes: Axes, groups: Mapping[str, Sequence[Curves]], column: str) -> None:
    """One line for each group of runs. A band is always a range of seeds, so one run has none."""
    for name, runs in groups.items():
        if curves := [run[column] for run in runs if len(run[column])]:
            steps, spread = _spread(curves)
            lows, means, highs = np.array([(np.nanmin(at), np.nanmean(at), np.nanmax(at)) for at in spread]).T
            label = literal(name) + f": mean and range of {len(curves)} seeds" * (len(curves) > 1)
            (line,) = axes.plot(steps, means, marker="." if len(steps) < 20 else "", label=label)
            if len(curves) > 1:
                axes.fill_between(steps, lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set_xlim(left=0)
    _finish_over_steps(axes, (LABELS | _GOAL_LABELS)[column])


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


def run_plots(folder: Path, title: str, goal: str) -> dict[str, bytes]:
    files, curves = {}, read_curves(folder)
    for name, column in ("reward.pdf", "episode_reward"), ("return.pdf", "mean_return"):
        shows_goal = name == "reward.pdf" and goal in _GOAL_LABELS
        figure = Figure((7, 4 + 3 * shows_goal), layout="constrained")
        draw_curves(figure.add_subplot(1 + shows_goal, 1, 1), {title: [curves]}, column)
        if shows_goal:
            _draw_goal(figure.add_subplot(2, 1, 2), {title: [folder]}, goal)
        files[name] = to_bytes(figure, "pdf")
    if (table := RunFolder(folder).held_out).exists():
        files["held_out.pdf"] = to_bytes(_held_out_figure(table), "pdf")
    return files


def _held_out_figure(table: Path) -> Figure:
    stages: dict[str, list[list[float]]] = {}
    for row in read_rows(table):
        figures = [float(row[name]) for name in ("steps", "clear_rate", "mean_x")]
        stages.setdefault(literal(level_of(row)), []).append(figures)
    figure = Figure((7, 6), layout="constrained")
    for place, label in enumerate(("held-out episodes cleared (share)", "their final x (pixels)"), start=1):
        axes = figure.add_subplot(2, 1, place)
        for stage, rows in stages.items():
            axes.plot(*np.array(rows)[:, [0, place]].T, marker=".", label=stage)
        _finish_over_steps(axes, label)
    return figure


def comparison(
    groups: Mapping[str, Sequence[Path]], maps: Sequence[tuple[str, Array]] = (), goals: Collection[str] = ()
) -> Figure:
    """The curves in a row, and below them the `maps`, each of which is a title and a picture."""
    curves = {name: [read_curves(folder) for folder in folders] for name, folders in groups.items()}
    for name, runs in curves.items():
        if not all(len(run["mean_return"]) for run in runs):
            logging.getLogger(__name__).warning("a run of %s has no rows to draw", name)
    heights = [_CURVE_HEIGHT, *(_WIDTH * picture.shape[0] / picture.shape[1] + 0.4 for _, picture in maps)]
    figure = Figure((_WIDTH, sum(heights)), layout="constrained")
    goals = [goal for goal in _GOAL_LABELS if goal in goals]
    grid = figure.add_gridspec(len(heights), len(_CURVES) + len(goals), height_ratios=heights)
    for place, column in enumerate(_CURVES):
        draw_curves(figure.add_subplot(grid[0, place]), curves, column)
    for place, goal in enumerate(goals, start=len(_CURVES)):
        _draw_goal(figure.add_subplot(grid[0, place]), groups, goal)
    for place, (title, picture) in enumerate(maps, start=1):
        axes = figure.add_subplot(grid[place, :], title=literal(title))
        axes.imshow(picture, interpolation="none")
        axes.set_axis_off()
    return figure
