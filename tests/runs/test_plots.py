import numpy as np
import pytest
from matplotlib.figure import Figure

from mario_ppo.runs.comparison import comparison, group_seeds
from mario_ppo.runs.metrics import METRICS
from mario_ppo.runs.plots import POINTS, draw_curves, read_curves, to_bytes
from mario_ppo.runs.plotter import Plotter
from mario_ppo.runs.table import Table, open_tables
from tests.helpers import train_here


def test_plot_groups_seeds_and_shows_where_episodes_end(cli, tmp_path):
    runs = [tmp_path / name for name in ("a", "b", "c")]
    for folder, values in zip(runs, ({"seed": 1}, {"seed": 2}, {"lr": 0.01}), strict=True):
        train_here(folder, 6, **values)
    assert cli("plot", *runs, "--out", tmp_path / "p.png")[0] == 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert group_seeds({runs[0]: {"lr": 1}, runs[1]: {"lr": 1}, runs[2]: {"lr": 2}}) == {
        "lr 1": runs[:2],
        "lr 2": runs[2:],
    }

    figure = comparison({r"_$\odd$": runs[:1]})
    assert sum(bar.get_height() for bar in figure.axes[3].patches) == pytest.approx(1)
    assert all(axes.get_xlabel() and axes.get_ylabel() and axes.get_legend() for axes in figure.axes)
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
