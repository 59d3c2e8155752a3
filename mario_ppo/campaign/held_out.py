"""A campaign's results on what it trained on and on what was held out, side by side and over steps."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mario_ppo.agents.description import markdown_table
from mario_ppo.base.files import Json
from mario_ppo.campaign.report import escaped, played_on
from mario_ppo.evaluation.scoring import Score, wilson_interval
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.table import read_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIDES = {"sampled": "Training", "held_out": "Held out"}
"""By how the names of their figures begin."""

_MOST_POINTS, _MOST_LINES = 100, 10  # of one curve: as it is stored, and in a table


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.1%} ({self.low:.1%} to {self.high:.1%})"


def side_figures(side: str, scores: Sequence[Score]) -> Json:
    """For a run's result, from a `sampled` score of each stage or set."""
    names = "clear_rate", "mean_x", "mean_return", "mean_share"
    means = {f"{side}_{name}": fmean(getattr(score, name) for score in scores) for name in names}
    return means | {f"{side}_episodes": sum(score.episodes for score in scores)}


def read_curves(folder: Path) -> dict[str, list[list[float]]]:
    """For each side, the steps, the clear rate and the episodes of the run's evaluations."""
    run = RunFolder(folder)
    found = {}
    for side, table, prefix in ("sampled", run.evaluations, "sampled_"), ("held_out", run.held_out, ""):
        by_steps: dict[int, list[tuple[float, float]]] = {}
        for row in read_rows(table):
            if rate := row[f"{prefix}clear_rate"]:
                by_steps.setdefault(int(row["steps"]), []).append((float(rate), float(row[f"{prefix}episodes"])))
        points = [[steps, fmean(r for r, _ in own), sum(n for _, n in own)] for steps, own in by_steps.items()]
        found[side] = [points[place] for place in _spaced(len(points), _MOST_POINTS)]
    return found


def _spaced(count: int, most: int) -> range:
    """Evenly spaced places in a list, which end with its last."""
    return range(count - 1, -1, -max(math.ceil(count / most), 1))[::-1]


def student_t(degrees: int) -> float:
    """95% of Student's distribution lies within this. It is easiest to integrate over the angle whose tangent it is."""
    angles = (np.arange(10_000) + 0.5) * math.pi / 20_000
    density = np.cos(angles) ** (degrees - 1)
    return math.sqrt(degrees) * math.tan(np.interp(0.95 * density.sum(), density.cumsum() - density / 2, angles))


def estimate(rates: Sequence[float], episodes: float) -> Estimate:
    """The mean over seeds, which played these `episodes` in all, and its 95% interval.

    Seeds can agree by chance, as when none clears, so the interval is never narrower than the episodes allow.
    """
    mean, seeds = fmean(rates), len(rates)
    spread = student_t(seeds - 1) * float(np.std(rates, ddof=1)) / math.sqrt(seeds) if seeds > 1 else 0.0
    low, high = wilson_interval(round(mean * episodes), round(episodes))
    return Estimate(mean, max(min(low, mean - spread), 0.0), min(max(high, mean + spread), 1.0))


def _final(runs: Sequence[Json], side: str) -> Estimate:
    return estimate([run[f"{side}_clear_rate"] for run in runs], sum(run[f"{side}_episodes"] for run in runs))


def _over_steps(runs: Sequence[Json], side: str) -> dict[int, Estimate]:
    """At the first run's evaluations that every run spans. Without `eval_every`, the others' are interpolated."""
    curves = [np.array(run.get("curves", {}).get(side, [])).T for run in runs]
    if not all(map(len, curves)):
        return {}

    def at(steps: float, figure: int) -> list[float]:
        return [float(np.interp(steps, curve[0], curve[figure])) for curve in curves]

    spanned = (steps for steps in curves[0][0] if all(curve[0, 0] <= steps <= curve[0, -1] for curve in curves))
    return {int(steps): estimate(at(steps, 1), sum(at(steps, 2))) for steps in spanned}


def methods(rows: Sequence[Json]) -> dict[str, list[Json]]:
    """The runs that have a held-out score, by what they trained on and with which settings."""
    groups: dict[str, list[Json]] = {}
    for row in rows:
        if "held_out_clear_rate" in row:
            says_it = f"levels={row['stage']}" in row["variant"].split()
            groups.setdefault(row["variant"] if says_it else f"{row['stage']} {row['variant']}".strip(), []).append(row)
    return groups


def final_table(groups: Mapping[str, Sequence[Json]]) -> str:
    def line(name: str, runs: Sequence[Json]) -> list[str]:
        return [
            *(escaped(name), str(len(runs)), f"{fmean(run['steps'] for run in runs):,.0f}"),
            *(str(_final(runs, side)) for side in SIDES),
            f"{fmean(run['held_out_mean_share'] for run in runs):.1%}",
            f"{fmean(run['seconds'] for run in runs) / 60:.1f}",
        ]

    header = ["Runs", "Seeds", "Steps", *SIDES.values(), "Held out: share reached", "Minutes a run"]
    return markdown_table(header, [line(*group) for group in groups.items()])


def as_markdown(groups: Mapping[str, Sequence[Json]]) -> str:
    lines = []
    for name, runs in groups.items():
        sides = [_over_steps(runs, side) for side in SIDES]
        steps = sorted({*sides[0], *sides[1]})
        for at in (steps[place] for place in _spaced(len(steps), _MOST_LINES)):
            lines.append([escaped(name), f"{at:,}", *(str(side.get(at, "")) for side in sides)])
    return (
        "`sampled` clear rates of the stored models: the mean over seeds, and its 95% interval. With one seed, the "
        f"interval is only that of its episodes.{played_on([run for runs in groups.values() for run in runs])}\n\n"
        f"{final_table(groups)}\nThe same during training, from the evaluator's episodes.\n\n"
    ) + markdown_table(["Runs", "Steps", *SIDES.values()], lines)


def figure(groups: Mapping[str, Sequence[Json]]) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, PercentFormatter

    from mario_ppo.runs.plots import literal

    drawn = Figure((11, 4.4 + 0.1 * len(groups)), layout="constrained")
    panels = drawn.subplots(1, 2, sharex=True, sharey=True)
    for axes, (side, title) in zip(panels, SIDES.items(), strict=True):
        for name, runs in groups.items():
            curve, final, seeds = _over_steps(runs, side), _final(runs, side), len(runs)
            means, lows, highs = np.reshape(list(curve.values()), (-1, 3)).T
            (line,) = axes.plot(list(curve), means, label=f"{literal(name)} ({seeds} seed{'s' * (seeds > 1)})")
            axes.plot(fmean(run["steps"] for run in runs), final.mean, "o", color=line.get_color(), clip_on=False)
            if seeds > 1:
                axes.fill_between(list(curve), lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.set(title=title, xlabel="steps (agent decisions)")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.3)
    panels[0].set(ylabel="sampled episodes cleared", xlim=(0, None), ylim=(0, None))
    key = "Lines are means over seeds, bands their 95% intervals, and dots the stored models"
    drawn.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, title=key)
    return drawn
