"""A campaign's results as a CSV, a Markdown table and a picture of the stages."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from mario_ppo.agents.description import markdown_table
from mario_ppo.base import randomness
from mario_ppo.base.batch import Array
from mario_ppo.base.files import Json
from mario_ppo.game.stages import ALL_STAGES
from mario_ppo.runs.metrics import stage_cells
from mario_ppo.runs.table import cell

COLUMNS = (
    *("name", "world", "stage", "variant", "seed", "solved", "ended", "steps", "seconds", "guide_used"),
    *(
        f"{mode}_{figure}"
        for mode in ("greedy", "sampled", "sticky")
        for figure in ("clear_rate", "mean_x", "mean_return")
    ),
    *("nes_py_greedy_clear_rate", "frozen_picture_clear_rate", "weights_sha256", "error"),
)
PROVENANCE = {"rom_crc32": "ROM CRC-32", "levels_crc32": "Levels' CRC-32", "generator_version": "Generator version"}
_LATER_COLUMNS = (
    *(f"{side}_{figure}" for side in ("shuffled", "held_out") for figure in ("clear_rate", "mean_x", "mean_return")),
    *("sampled_mean_share", "held_out_mean_share", *PROVENANCE),
)


def _yes_no(value: object) -> str:
    return "yes" if value else "no"


def escaped(value: object) -> str:
    return re.sub(r"([\\`*_|<>\[\]&])", r"\\\1", " ".join(str(value).split()))


_SHOWN: dict[str, tuple[str, Callable[[Any], str]]] = {
    "stage": ("Stage", escaped),
    "variant": ("Settings", escaped),
    "seed": ("Seed", str),
    "solved": ("Solved", _yes_no),
    "greedy_clear_rate": ("`greedy`", _yes_no),
    "nes_py_greedy_clear_rate": ("on nes-py", _yes_no),
    "sampled_clear_rate": ("`sampled`", "{:.0%}".format),
    "held_out_clear_rate": ("Held out", "{:.0%}".format),
    "sticky_clear_rate": ("`sticky`", "{:.0%}".format),
    "shuffled_clear_rate": ("`shuffled`", "{:.0%}".format),
    "frozen_picture_clear_rate": ("Frozen picture", "{:.0%}".format),
    "sampled_mean_x": ("Mean x", "{:,.0f}".format),
    "sampled_mean_return": ("Mean return (plain sum)", "{:,.1f}".format),
    "steps": ("Steps", "{:,.0f}".format),
    "seconds": ("Minutes", lambda seconds: f"{seconds / 60:.1f}"),
    "guide_used": ("Guide", _yes_no),
    "error": ("Failed", escaped),
}
_ONLY_IF_ANY = "variant", "seed"
_OVER_SEEDS = "sampled_clear_rate", "held_out_clear_rate", "sticky_clear_rate", "sampled_mean_return", "steps"
_MOST_GRIDS = 12
FEWEST_SEEDS = 10  # with fewer, a bootstrap's interval misses the true value far more often than it claims
_RESAMPLES = 2000


def as_csv(rows: Sequence[Json]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    # Release 1's tables are recognised by being written again just as they were, so they get no empty new columns.
    columns = [*COLUMNS, *(column for column in _LATER_COLUMNS if any(column in row for row in rows))]
    writer.writerow(columns)
    for row in rows:
        is_mario = row["stage"] in map(str, ALL_STAGES)
        cells = row | (stage_cells(row["stage"]) if is_mario else {})
        writer.writerow(cell(cells.get(column)) for column in columns)
    return text.getvalue()


def as_markdown(rows: Sequence[Json]) -> str:
    keys = [
        key for key in _SHOWN if any(row.get(key) if key in _ONLY_IF_ANY else row.get(key) is not None for row in rows)
    ]
    cells = [["" if row.get(key) is None else _SHOWN[key][1](row[key]) for key in keys] for row in rows]
    return markdown_table([_SHOWN[key][0] for key in keys], cells)


def _by_variant_and_stage(rows: Sequence[Json]) -> dict[str, dict[str, list[Json]]]:
    groups: dict[str, dict[str, list[Json]]] = {}
    for row in rows:
        groups.setdefault(row["variant"], {}).setdefault(row["stage"], []).append(row)
    return groups


def played_on(rows: Sequence[Json]) -> str:
    """Sentences that tell these runs' cartridge and levels from any others."""
    found = {title: sorted({str(row[key]) for row in rows if key in row}) for key, title in PROVENANCE.items()}
    return "".join(f" {title}: {', '.join(values)}." for title, values in found.items() if values)


def over_seeds(rows: Sequence[Json]) -> str:
    """A table with a row for each choice of settings. It is empty unless some run has several seeds."""
    groups = _by_variant_and_stage(scored := [row for row in rows if "error" not in row])
    if not any(len(runs) > 1 for stages in groups.values() for runs in stages.values()):
        return ""
    keys = [key for key in _OVER_SEEDS if all(key in row for row in scored)]

    def line(variant: str, stages: dict[str, list[Json]]) -> Iterator[str]:
        yield from (escaped(variant or "unchanged"), str(len(stages)), str(sum(map(len, stages.values()))))
        for key in keys:
            figures, shown = [np.array([run[key] for run in runs]) for runs in stages.values()], _SHOWN[key][1]
            ends = " to ".join(map(shown, interval(figures)))
            yield shown(float(interquartile_mean(figures))) + f" ({ends})" * bool(ends)

    header = ["Settings", "Stages", "Runs", *(_SHOWN[key][0] for key in keys)]
    return (
        "Interquartile means over stages and seeds, with each stage weighing the same. A figure has a 95% bootstrap "
        f"interval only if every stage has {FEWEST_SEEDS} seeds or more, and they differ.{played_on(scored)}\n\n"
    ) + markdown_table(header, [list(line(*group)) for group in groups.items()])


def grid_picture(rows: Sequence[Json]) -> bytes:
    """A grid of the stages for each choice of settings."""
    from matplotlib import colormaps
    from matplotlib.cm import ScalarMappable
    from matplotlib.figure import Figure

    from mario_ppo.runs.plots import literal, to_bytes

    groups, colours = list(_by_variant_and_stage(rows).items())[:_MOST_GRIDS], colormaps["RdYlBu"]
    figure = Figure((11, 4.8 * len(groups)), layout="constrained")
    for place, (variant, stages) in enumerate(groups, start=1):
        axes = figure.add_subplot(len(groups), 1, place, title=literal(variant), xlabel="world", ylabel="stage")
        axes.set(xlim=(0.5, 8.5), ylim=(4.5, 0.5), yticks=range(1, 5))
        for stage in ALL_STAGES:
            own = stages.get(str(stage), [])
            colour, text, ink = (0.93, 0.93, 0.93, 1.0), "failed" if own else "", "black"
            if scored := [row for row in own if "error" not in row]:
                sampled, sticky = (fmean(row[f"{mode}_clear_rate"] for row in scored) for mode in ("sampled", "sticky"))
                solved = sum(bool(row["solved"]) for row in scored)
                verdict = f"{solved} of {len(own)} solved" if len(own) > 1 else "solved" if solved else "not solved"
                colour, text = colours(sampled), f"{verdict}\n{sampled:.0%} sampled\n{sticky:.0%} sticky"
                ink = "black" if 0.15 < sampled < 0.8 else "white"
            axes.bar(stage.world, 0.94, 0.96, stage.number - 0.47, color=colour)
            axes.text(stage.world, stage.number, text, ha="center", va="center", fontsize=9, color=ink)
        figure.colorbar(ScalarMappable(cmap=colours), ax=axes, label="sampled episodes cleared (share)")
    return to_bytes(figure, "png")


def interquartile_mean(stages: Sequence[Array]) -> Array:
    """The mean of the middle half of the runs, which a few lucky or failed ones do not move.

    Each stage has its seeds' figures along the last axis, and weighs the same however many they are.
    """
    values = np.concatenate(stages, axis=-1)
    weights = np.concatenate([np.full(each.shape[-1], 1 / each.shape[-1] / len(stages)) for each in stages])
    order, trimmed = np.argsort(values), len(weights) // 4 / len(weights)
    kept = np.diff(weights[order].cumsum(-1).clip(trimmed, 1 - trimmed), prepend=trimmed)
    return np.asarray(np.average(np.take_along_axis(values, order, -1), axis=-1, weights=kept))


def interval(stages: Sequence[Array]) -> list[float]:
    """The ends of the 95% interval. There are none if the seeds are too few, or too much alike to show a spread.

    It is a bootstrap that resamples each stage's seeds (Agarwal et al., 2021).
    """
    if min(map(len, stages)) < FEWEST_SEEDS:
        return []
    resampled = []
    for number, seeds in enumerate(stages):
        draws = randomness.uniform(randomness.key("bootstrap", number), np.arange(_RESAMPLES * len(seeds)))
        resampled.append(np.take(seeds, (draws * len(seeds)).astype(int)).reshape(_RESAMPLES, -1))
    low, high = np.percentile(interquartile_mean(resampled), [2.5, 97.5])
    return [] if np.isclose(low, high) else [float(low), float(high)]
