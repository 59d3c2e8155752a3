import dataclasses
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure

from mario_ppo.runs.checkpoint import read_checkpoint
from mario_ppo.runs.display import Plotter
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.metrics import EVALUATIONS, METRICS
from mario_ppo.runs.plots import POINTS, comparison, draw_curves, read_curves, run_plots, to_bytes
from mario_ppo.runs.table import Table, open_tables, read_rows
from tests.helpers import train_here
from tests.running import rows


@pytest.fixture
def drawn(cli, monkeypatch, tmp_path):
    """Gives the figure that `plot` draws of some runs."""

    def plot(*runs):
        figures = []
        monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
        assert cli("plot", *runs, "--out", tmp_path / "p.png")[0] == 0
        return figures[0]

    return plot


def lines(figure):
    return [line.get_label().replace("mean and range", "").strip(": ") for line in figure.axes[1].lines]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("runs") / name for name in ("a", "b", "c")]
    for folder, values in zip(folders, ({"seed": 1}, {"seed": 2, "save_seconds": 5}, {"lr": 0.01}), strict=True):
        train_here(folder, 6, **values)
    return folders


def test_plot_pools_only_different_seeds_of_one_experiment(drawn, runs, tmp_path):
    assert lines(drawn(*runs)) == ["lr 0.003:  of 2 seeds", "lr 0.01"]
    assert lines(drawn(runs[0], shutil.copytree(runs[0], tmp_path / "again"))) == ["a", "again"]


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ({}, {"fine_tuned": True}, 2),
        ({"fine_tuned": True}, {"fine_tuned": True}, 2),
        ({}, {"started_from": "ab" * 32}, 2),
        ({"started_from": "ab" * 32}, {"started_from": "cd" * 32}, 2),
        ({"started_from": "ab" * 32, "fine_tuned": True}, {"started_from": "ab" * 32, "fine_tuned": True}, 1),
        ({"teachers_sha256": "ab" * 32}, {"teachers_sha256": "cd" * 32}, 2),
        ({"teachers_sha256": "ab" * 32}, {"teachers_sha256": "ab" * 32}, 1),
        ({}, None, 2),
    ],
)
def test_runs_are_pooled_only_if_their_weights_are_known_to_have_one_origin(
    drawn, runs, tmp_path, first, second, count
):
    copies = [shutil.copytree(run, tmp_path / run.name) for run in runs[:2]]
    for folder, about in zip(copies, (first, second), strict=True):
        path = folder / "checkpoints" / "latest.safetensors"
        path.write_bytes(dataclasses.replace(read_checkpoint(path), about=about or {}).to_bytes())
        if about is None:
            shutil.rmtree(path.parent)
    assert len(lines(drawn(*copies))) == count


def test_a_run_from_old_weights_is_not_a_seed_of_one_from_nothing(drawn, tmp_path):
    train_here(tmp_path / "source", 1)
    train_here(tmp_path / "new", 1, stage=2, seed=1)
    train_here(tmp_path / "tuned", 1, init_from=tmp_path / "source", world=1, stage=2, seed=2)
    assert ["started_from" in line for line in lines(drawn(tmp_path / "new", tmp_path / "tuned"))] == [True, True]


def test_only_several_seeds_have_a_band(drawn, runs):
    assert [len(drawn(*some).axes[1].collections) for some in (runs[:1], runs[:2])] == [0, 1]


def test_each_stage_has_a_map_of_its_own(drawn, tmp_path):
    train_here(tmp_path / "run", 6, stages="1-1,1-2")
    day, night = (axes.images[0].get_array()[45, 400].tolist() for axes in drawn(tmp_path / "run").axes[3:])
    assert (day, night) == ([104, 136, 252], [0, 0, 0])


def test_a_run_from_before_causes_is_mapped_and_gains_them(drawn, tmp_path):
    train_here(folder := tmp_path / "run", 4)
    shutil.rmtree(folder / "history")
    old = [",".join(line.split(",")[:8]) for line in (folder / "episodes.csv").read_text().splitlines()]
    (folder / "episodes.csv").write_text("\n".join(old) + "\n")
    assert drawn(folder).axes[3].images
    train_here(folder, 8)
    causes = [row["cause"] for row in rows(folder / "episodes.csv")]
    assert set(causes[: len(old) - 1]) == {""} and "stall" in causes[len(old) - 1 :]
    shutil.rmtree(folder / "history")
    assert [row["cause"] for row in read_rows(folder / "episodes.csv")] == causes


def test_a_run_on_generated_levels_is_mapped_and_saved_under_no_stages_name(drawn, tmp_path):
    train_here(tmp_path / "run", 4, levels="generated:4..5")
    assert {row["level"] for row in rows(tmp_path / "run" / "episodes.csv")} == {"generated:4", "generated:5"}
    assert len(drawn(tmp_path / "run").axes[3:]) == 2
    assert RunFolder(tmp_path).extra_best("saved", {"levels": "generated"})[0].name.startswith("levels_")


def test_a_goal_has_a_curve_of_the_greedy_clears(runs, tmp_path):
    folder = shutil.copytree(runs[0], tmp_path / "run")
    open_tables([table := Table(folder / "eval.csv", (*EVALUATIONS, "greedy_mean_frames"), 0, [])])
    evaluations = (1, 0.0, 90), (2, 1.0, 1400), (3, 1.0, 1100)
    table.append({"update": n, "steps": n, "greedy_clear_rate": c, "greedy_mean_frames": f} for n, c, f in evaluations)
    table.flush()
    assert comparison({"run": [folder]}, goals=["speed"]).axes[3].lines[0].get_ydata().tolist() == [1400, 1100]
    assert len(run_plots(folder, "1-1", "speed")["reward.pdf"]) > len(run_plots(folder, "1-1", "clear")["reward.pdf"])


def test_plot_writes_a_labelled_picture(cli, runs, tmp_path):
    assert cli("plot", *runs, "--out", tmp_path / "p.png")[0] == 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")

    figure = comparison({r"_$\odd$": runs[:1]}, [(r"$\odd$", np.zeros((4, 16, 3)))])
    assert all(axes.get_xlabel() and axes.get_ylabel() and axes.get_legend() for axes in figure.axes[:3])
    assert to_bytes(figure, "pdf").startswith(b"%PDF")


def test_a_long_run_is_drawn_with_few_points_and_the_right_means(tmp_path):
    open_tables([table := Table(tmp_path / "metrics.csv", METRICS, 0, [])])
    table.append({"update": i, "steps": i, "mean_return": 2 * i} for i in range(1, 10_001))
    table.flush()
    axes = Figure().add_subplot()
    draw_curves(axes, {"long": [read_curves(tmp_path)]}, "mean_return")
    steps, values = axes.lines[0].get_data()
    assert len(steps) == POINTS
    assert np.allclose(values, 2 * steps)


def test_a_table_with_no_rows_is_reported(tmp_path, caplog):
    (tmp_path / "metrics.csv").touch()
    comparison({"emptied": [tmp_path]})
    assert "a run of emptied has no rows to draw" in caplog.text


def test_a_plot_that_fails_is_only_a_warning(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: 1 / 0)
    Plotter(tmp_path, "1-1").draw()
    assert "could not be drawn: division by zero" in caplog.text
