"""What release 2 stored beside a plain run. test_formats.py has the checks that every release's files share."""

import json
import shutil
from pathlib import Path

import pytest

import mario_ppo
from mario_ppo.game.replay import play_replay, read_replay
from tests.running import flags, rows

STORED = Path(__file__).parents[1] / "data" / "formats" / "2"
EXPECTED = json.loads((STORED / "expected.json").read_text())
CAMPAIGN = {
    "stages": "1-3",
    "episodes": 1,
    "cpus_per_run": 1,
    "total_steps": 128,
    "eval_share": 0,
    "eval_max_steps": 60,
}
CAMPAIGN |= {"hidden": 8, "height": 8, "width": 8, "encoder": "shallow", "past_actions": 2, "stall_steps": 12}
CAMPAIGN |= {"workers": 0, "threads": 1, "native_bfloat16": False, "consoles": 4, "rollout_steps": 16}


def next_update(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / "run")
    before = rows(folder / "metrics.csv")
    mario_ppo.train(folder, resume=True, total_steps=int(before[-1]["steps"]) + 1, eval_share=0, workers=0)
    *kept, added = rows(folder / "metrics.csv")
    assert all(new.items() >= old.items() for new, old in zip(kept, before, strict=True))
    return {column: float(added[column]) for column in EXPECTED["next_updates"][name]}


@pytest.mark.parametrize("mode", ["greedy", pytest.param("sampled", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", EXPECTED["greedy"])
def test_a_policy_plays_the_episodes_that_it_played(name, mode):
    score, expected = vars(mario_ppo.load(STORED / name).score(mode, episodes=2)), EXPECTED[mode][name]
    figures = "clear_rate", "mean_x", "mean_steps", "mean_return"
    assert [score[key] for key in figures] == pytest.approx([expected[key] for key in figures], rel=1e-4)


@pytest.mark.parametrize("name", ["run-assist", "run-td3", "campaign/runs/1-3"])
def test_a_run_resumes_with_the_update_that_it_would_have_made(name, tmp_path):
    assert next_update(name, tmp_path) == pytest.approx(EXPECTED["next_updates"][name], rel=1e-3)


def test_a_run_that_had_become_cautious_and_restarted_its_learning_rate_resumes(tmp_path):
    """Its rewards and learning rate belonged to those two settings, so they are not compared."""
    found, expected = next_update("run-cautious", tmp_path), EXPECTED["next_updates"]["run-cautious"]
    assert (found["update"], found["steps"]) == (expected["update"], expected["steps"])
    assert found["entropy"] == pytest.approx(expected["entropy"], rel=0.01)


@pytest.mark.parametrize("name", EXPECTED["replays"])
def test_a_replay_of_a_whole_game_or_of_the_other_cartridge_plays_as_it_did(name):
    assert vars(play_replay(read_replay(STORED / name), "native")) == EXPECTED["replays"][name]


def test_a_finished_campaign_resumes_with_its_results_and_nothing_left_to_do(cli, tmp_path):
    folder = shutil.copytree(STORED / "campaign", tmp_path / "campaign")
    code, _, errors = cli("campaign", "--out", folder, "--resume", "--seeds", 2, *flags(CAMPAIGN))
    assert (code, "0 of 2 runs to go" in errors) == (0, True), errors
    assert rows(folder / "results.csv") == rows(STORED / "campaign" / "results.csv")
    assert list(folder.glob("*.kept-*")) == []


@pytest.mark.slow
def test_a_campaign_goes_on_to_a_larger_budget(cli, tmp_path):
    folder = shutil.copytree(STORED / "campaign", tmp_path / "campaign")
    assert cli("campaign", "--out", folder, "--resume", *flags(CAMPAIGN | {"total_steps": 192}))[0] == 0
    assert {row["name"]: row["steps"] for row in rows(folder / "results.csv")} == {"1-3": "192", "1-3_seed1": "128"}
