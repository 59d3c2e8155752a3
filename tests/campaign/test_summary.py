import numpy as np
import pytest

from mario_ppo.campaign.folder import CampaignFolder
from mario_ppo.campaign.report import over_seeds, write_tables
from mario_ppo.campaign.summary import estimate


def test_the_interquartile_mean_ignores_the_outer_quarters():
    assert estimate([[-900, 1, 2, 3], [4, 0, 5, 900]]).value == 2.5


def test_seeds_are_resampled_within_their_stage():
    assert estimate([[0, 0, 0], [1, 1, 1]]) == (0.5, 0.5, 0.5)


def test_the_interval_covers_the_truth_about_95_times_in_100():
    found = [estimate([seeds]) for seeds in np.random.default_rng(0).normal(size=(100, 20))]
    assert np.mean([each.low < 0 < each.high for each in found]) == pytest.approx(0.94, abs=0.05)


def test_a_campaign_with_several_seeds_gets_a_row_for_each_choice_of_settings(tmp_path):
    rows = [
        {"stage": "1-1", "variant": variant, "seed": seed, "sampled_clear_rate": rate, "steps": 1000}
        for variant, rates in {"": [0.2, 0.4], "lr=1": [0.9, 0.9]}.items()
        for seed, rate in enumerate(rates)
    ]
    write_tables(CampaignFolder(tmp_path, resume=False), [*rows, {"stage": "1-1", "variant": "", "error": "failed"}])
    assert (tmp_path / "summary.md").read_text().splitlines()[-2:] == [
        "| unchanged | 2 | 30% (20% to 40%) | 1,000 (1,000 to 1,000) |",
        "| lr=1 | 2 | 90% (90% to 90%) | 1,000 (1,000 to 1,000) |",
    ]
    assert over_seeds(rows[::2]) == ""
