import math
import multiprocessing
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mario_ppo
from tests.running import SMALL, STEPS_PER_UPDATE, outcome, rows, summary

EXAMPLES = Path(__file__).parents[2] / "examples"
HERE = SMALL | {"workers": 0, "total_steps": 12 * STEPS_PER_UPDATE}


def test_on_update_gets_each_row_and_stops_a_run_that_resumes_exactly(tmp_path, unbroken):
    seen = []

    def on_update(metrics):
        seen.append(dict(metrics))
        metrics.clear()  # which must not reach the run
        return len(seen) == 5

    stopped = mario_ppo.train(tmp_path, on_update=on_update, **HERE)
    assert (stopped["ended"], stopped["update"]) == ("stopped by on_update", 5)
    assert mario_ppo.train(tmp_path, resume=True, on_update=on_update, **HERE)["ended"] == "out of steps"
    assert outcome(tmp_path) == unbroken
    for metrics, row in zip(seen, rows(tmp_path / "metrics.csv"), strict=True):
        assert metrics == pytest.approx({name: float(cell or math.nan) for name, cell in row.items()}, nan_ok=True)
    assert math.isnan(seen[0]["mean_x"]) == (seen[0]["episodes"] == 0)


def test_an_error_in_on_update_is_the_callers_own_and_the_run_is_saved(tmp_path):
    with pytest.raises(KeyError, match="no such metric"):
        mario_ppo.train(tmp_path, on_update=lambda metrics: metrics["no such metric"], seed=np.int64(3), **HERE)
    assert (summary(tmp_path)["ended"], summary(tmp_path)["update"]) == ("failed", 1)
    with pytest.raises(mario_ppo.InputError, match="give a function"):
        mario_ppo.train(tmp_path / "other", on_update=True)


def test_a_daemon_process_trains_with_workers(tmp_path, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)  # as those of a pool are
    assert mario_ppo.train(tmp_path, **HERE | {"workers": 1, "total_steps": STEPS_PER_UPDATE})["update"] == 1
    assert multiprocessing.current_process().daemon


@pytest.mark.slow
def test_the_pool_example_trains_with_workers(tmp_path, monkeypatch, unbroken):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    from train_in_a_pool import train_seeds

    (trained,) = train_seeds([0], processes=1, **HERE | {"workers": 1})
    assert trained["weights_sha256"] == unbroken[0]


@pytest.mark.slow
def test_a_notebook_trains_with_workers_and_an_evaluator(tmp_path):
    """As in a notebook, the code has no file and no guard, an event loop is running, and the output is no file."""
    cell = f"""
import asyncio, io, sys, mario_ppo
async def cell():
    return mario_ppo.train("run", on_update=lambda metrics: metrics["update"] == 2, **{SMALL | {"eval_share": 0.5}})
sys.stdout = sys.stderr = io.StringIO()
asyncio.run(cell())
"""
    subprocess.run([sys.executable, "-c", cell], cwd=tmp_path, check=True, timeout=300)
    ended = summary(tmp_path / "run")
    assert (ended["ended"], ended["update"], ended["evaluated_update"]) == ("stopped by on_update", 2, 2)


@pytest.mark.slow
def test_the_optuna_example_prunes_a_trial_that_falls_behind(tmp_path):
    optuna = pytest.importorskip("optuna")
    example = runpy.run_path(EXAMPLES / "tune_with_optuna.py")
    settings = HERE | {"rollout_steps": 2, "total_steps": 12 * 8}
    study = example["tune"](tmp_path, trials=1, **settings)
    assert study.best_params.keys() == {"lr", "entropy_weight"} and summary(tmp_path / "trial-0")["update"] == 12

    study.add_trial(optuna.trial.create_trial(value=9.0, intermediate_values={10: 9.0}))  # far ahead of any real one
    study.optimize(lambda trial: example["run_trial"](trial, tmp_path, settings), n_trials=1)
    assert study.trials[-1].state.name == "PRUNED" and summary(tmp_path / "trial-2")["update"] == 10
