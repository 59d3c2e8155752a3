import numpy as np
import pytest

from mario_ppo.campaign.folder import CampaignFolder
from mario_ppo.campaign.report import FEWEST_SEEDS, interquartile_mean, interval, over_seeds


def test_the_interquartile_mean_ignores_the_outer_quarters():
    assert interquartile_mean(np.array([[-900, 1, 2, 3], [4, 0, 5, 900]])) == pytest.approx(2.5)


def test_a_stage_weighs_the_same_however_many_seeds_it_has():
    assert interquartile_mean([np.zeros(1), np.ones(9)]) == pytest.approx(0.5)


def test_seeds_are_resampled_within_their_stage():
    low, high = interval([np.linspace(0, 0.01, 10), np.linspace(0.99, 1, 10)])
    assert 0.49 < low < 0.5 < high < 0.51


def test_the_interval_covers_the_truth_about_95_times_in_100_with_the_fewest_seeds_that_get_one():
    found = [interval([seeds]) for seeds in np.random.default_rng(0).normal(size=(200, FEWEST_SEEDS))]
    assert np.mean([low < 0 < high for low, high in found]) == pytest.approx(0.94, abs=0.03)


@pytest.mark.parametrize("stages", [[[0, 0]], [[0, 1]], [[0] * 30], [range(30), range(FEWEST_SEEDS - 1)]])
def test_there_is_no_interval_that_the_seeds_cannot_support(stages):
    assert interval(list(map(np.array, stages))) == []


def test_a_campaign_with_several_seeds_gets_a_row_for_each_choice_of_settings(tmp_path):
    rows = [
        {"stage": "1-1", "variant": variant, "seed": seed, "sampled_clear_rate": rate, "steps": 1000}
        for variant, rates in {"": [0.2, 0.4], "lr=1": [0.8, 1] * 5}.items()
        for seed, rate in enumerate(rates)
    ]
    CampaignFolder(tmp_path, resume=False).write_tables([*rows, {"stage": "1-1", "variant": "", "error": "failed"}])
    assert (tmp_path / "summary.md").read_text().splitlines()[-2:] == [
        "| unchanged | 1 | 2 | 30% | 1,000 |",
        "| lr=1 | 1 | 10 | 90% (80% to 100%) | 1,000 |",
    ]
    assert over_seeds(rows[1:3]) == ""
