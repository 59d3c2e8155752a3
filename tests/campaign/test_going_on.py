import pytest

from mario_ppo.campaign.plan import plan
from mario_ppo.cli import campaign_run
from mario_ppo.config.choices import Choices
from mario_ppo.evaluation import plans
from tests.episodes import ended
from tests.running import SMALL, STEPS_PER_UPDATE, rows


@pytest.mark.slow
def test_a_run_that_meets_its_marks_but_fails_on_fresh_seeds_goes_on_to_its_budget(monkeypatch, tmp_path):
    """The evaluator is told that every episode clears. The check plays the real, untrained policy."""
    monkeypatch.setattr(plans, "play_episodes", lambda *given: [ended("cleared") for _ in given[3]])
    values = {"stages": "1-3", "frame_skip": 30, "total_steps": 3 * STEPS_PER_UPDATE, "eval_share": 1, "max_cores": 1}
    (job,) = plan(Choices(SMALL | values | {"workers": 0}), [{}], 1, 1)
    summary, _ = campaign_run._train_until_confirmed(job, tmp_path)
    assert (summary["ended"], summary["solved"]) == ("out of steps", False)
    assert [row["sampled_episodes"] for row in rows(tmp_path / "eval.csv")] == ["200", "300"]
