import numpy as np
import pytest

from mario_ppo.evaluation.evaluator import Evaluator
from mario_ppo.runs.checkpoint import read_checkpoint
from mario_ppo.runs.recorder import WeightAverage
from tests.helpers import train_here


def averaged(updates, share):
    """Of weights that equal their update's number."""
    average = WeightAverage({"weight": np.full(1, np.nan, np.float32), "count": np.zeros(1, int)})
    for update in updates:
        average.add({"weight": np.full(1, update, np.float32), "count": np.full(1, update)}, share * update)
    assert average.weights["count"].tolist() == [updates[-1]]
    return average.weights["weight"].item()


def test_the_mean_is_over_the_last_share_of_the_run_or_as_much_of_it_as_was_seen():
    assert averaged(range(1, 101), 0) == 100
    assert averaged(range(1, 101), 1) == pytest.approx(50.5)
    assert averaged(range(1, 1001), 0.1) == pytest.approx(1001 / 1.1, abs=1)
    assert averaged(range(1000, 1003), 0.1) == 1001


def test_the_evaluator_is_given_the_mean_even_across_a_resume(tmp_path, monkeypatch):
    monkeypatch.setattr(Evaluator, "due", False)  # so that the only evaluation is the one at the end
    train_here(tmp_path, 2, eval_share=0, eval_average=1, save_interval=1)
    train_here(tmp_path, 3, eval_share=1, eval_average=1, eval_sharpness=1, eval_max_steps=5, save_interval=1)
    stored = {path.stem: read_checkpoint(path).weights["actor.weight"] for path in (tmp_path / "checkpoints").iterdir()}
    numbered = [weights for name, weights in stored.items() if name[-1].isdigit()]
    assert len(numbered) == 3
    assert stored["best"] == pytest.approx(np.mean(numbered, axis=0), abs=1e-7)
