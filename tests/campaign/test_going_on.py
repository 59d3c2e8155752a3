import dataclasses
from pathlib import Path

import numpy as np
import pytest

import mario_ppo
from mario_ppo.campaign.plan import plan
from mario_ppo.cli import campaign_run
from mario_ppo.config.choices import Choices
from mario_ppo.evaluation import plans
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.episodes import ended
from tests.running import SMALL, STEPS_PER_UPDATE, rows

MODEL = Path(__file__).parents[2] / "models" / "1-4.safetensors"


@pytest.mark.slow
def test_a_run_that_meets_its_marks_but_fails_on_fresh_seeds_goes_on_to_its_budget(monkeypatch, tmp_path):
    """The evaluator is told that every episode clears. The check plays the real, untrained policy."""
    monkeypatch.setattr(plans, "play_episodes", lambda *given, **_: [ended("cleared") for _ in given[3]])
    values = {"stages": "1-3", "frame_skip": 30, "total_steps": 3 * STEPS_PER_UPDATE, "eval_share": 1, "max_cores": 1}
    (job,) = plan(Choices(SMALL | values | {"workers": 0}), [{}], 1, 1)
    summary, _ = campaign_run._train_until_confirmed(job, tmp_path)
    assert (summary["ended"], summary["solved"]) == ("out of steps", False)
    assert [row["sampled_episodes"] for row in rows(tmp_path / "eval.csv")] == ["200", "300"]


@pytest.mark.parametrize("skilled", ["best", "latest"])
def test_an_unsolved_run_stores_the_better_of_its_best_and_its_last_mean_weights(tmp_path, skilled):
    model = read_checkpoint(MODEL)
    values = {"stages": "1-4", "total_steps": 64, "consoles": 2, "eval_share": 0, "workers": 0, "max_cores": 1}
    mario_ppo.train(tmp_path, init_from=MODEL, **values)
    last = read_checkpoint(tmp_path / "checkpoints/latest.safetensors")
    stored = {"best": dataclasses.replace(model, progress={"update": 0}), "latest": last}
    for name, checkpoint in stored.items():
        weights = {key: array * (name == skilled) for key, array in model.weights.items()}
        path = tmp_path / "checkpoints" / f"{name}.safetensors"
        part = {"weights": weights} if name == "best" else {"training": {"average": {"weights": weights}}}
        path.write_bytes(dataclasses.replace(checkpoint, **part).to_bytes())

    (job,) = plan(Choices(values), [{}], 1, 1)
    chosen = campaign_run._better_of_best_and_last(job, tmp_path, seed=1)
    assert chosen.temperature == 1 / 3
    assert np.array_equal(chosen.weights["actor.bias"], model.weights["actor.bias"])
