"""A campaign that is resumed with another command."""

import dataclasses
import json
import shutil

import pytest

from mario_ppo.campaign import executors, report
from mario_ppo.campaign.executors import Finished
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.config.test_release_2 import CAMPAIGN, STORED
from tests.helpers import train_here
from tests.running import SMALL, flags, rows, summary

CARTPOLE = ["--env", "CartPole-v1", "--consoles", 4, "--hidden", 16, "--workers", 0, "--eval-share", 0]
CARTPOLE += ["--total-steps", 512]


@pytest.fixture
def campaign(cli, monkeypatch, tmp_path):
    """The real command, whose runs end at once with `result`."""

    def run(*words, **result):
        def carry_out(job, *_):
            found = {"ended": "out of steps", "steps": 1, "sampled_mean_return": 1, "greedy_mean_return": 1} | result
            return Finished(job, found | {name: value + job.stage for name, value in result.items() if "sha" in name})

        monkeypatch.setattr(executors, "carry_out", carry_out)
        return cli("campaign", "--out", tmp_path, "--resume", "--device", "cpu", *words)

    monkeypatch.setattr(report, "grid_picture", lambda _: b"")
    return run


def pooled(folder):
    """The settings of each row of summary.md, and how many runs it has."""
    cells = [line.split(" | ") for line in (folder / "summary.md").read_text().splitlines()[4:]]
    return {row[0].removeprefix("| ").replace("\\", ""): int(row[2]) for row in cells}


@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (["--lr", 0.00001, "--hidden", 8], "hidden=16 lr=0.001", "hidden=8 lr=1e-05"),
        (["--total-steps", 1024], "total_steps=512", "total_steps=1024"),
        (["--episodes", 3], "episodes=100", "episodes=3"),
    ],
)
def test_other_seeds_with_other_settings_get_labelled_rows_of_their_own(campaign, tmp_path, change, before, after):
    assert campaign(*CARTPOLE, "--seeds", 2)[0] == 0
    assert campaign(*CARTPOLE, "--seed", 2, *change)[0] == 0
    assert pooled(tmp_path) == {before: 2, after: 1}
    assert [row["variant"] for row in rows(tmp_path / "results.csv")] == [before, before, after]


def test_another_seed_of_the_same_experiment_is_pooled_however_it_was_run(campaign, tmp_path):
    campaign(*CARTPOLE, "--env-arg", "sutton_barto_reward=true")
    campaign(*CARTPOLE, "--env-arg", "sutton_barto_reward=true", "--seed", 1, "--threads", 1, "--save-seconds", 3)
    assert pooled(tmp_path) == {"unchanged": 2}


def test_a_solved_run_counts_under_a_larger_budget_but_not_under_a_smaller_one(campaign, tmp_path):
    campaign(*CARTPOLE, ended="solved")
    campaign(*CARTPOLE, "--seeds", 2, "--total-steps", 1024, ended="solved")
    assert pooled(tmp_path) == {"unchanged": 2}
    campaign(*CARTPOLE, "--seeds", 3)
    assert pooled(tmp_path) == {"total_steps=1024": 2, "total_steps=512": 1}


def test_each_stage_may_have_its_own_teacher_but_not_two(campaign, tmp_path):
    campaign("--stages", "1-1,1-2", "--seeds", 2, teachers_sha256="a")
    assert pooled(tmp_path) == {"unchanged": 4}
    campaign("--stages", "1-1", "--seed", 2, teachers_sha256="b")
    assert pooled(tmp_path) == {"teachers=a1-1": 2, "teachers=a1-2": 2, "teachers=b1-1": 1}


def test_a_summary_that_pooled_two_experiments_does_not_stay(campaign, tmp_path):
    campaign(*CARTPOLE, "--seeds", 2)
    record = json.loads((tmp_path / "campaign.json").read_text())
    record["runs"]["CartPole-v1_seed1"]["job"]["values"]["lr"] = 0.5
    (tmp_path / "campaign.json").write_text(json.dumps(record))
    campaign(*CARTPOLE)
    assert pooled(tmp_path) == {}


@pytest.mark.parametrize(("value", "pools"), [(0, {"unchanged": 2}), (5, {})])
def test_a_run_that_used_a_retired_setting_is_another_experiment(campaign, tmp_path, value, pools):
    campaign(*CARTPOLE, "--seeds", 2)
    record = json.loads((tmp_path / "campaign.json").read_text())
    record["runs"]["CartPole-v1_seed1"]["job"]["values"]["lr_restart"] = value
    (tmp_path / "campaign.json").write_text(json.dumps(record))
    assert campaign(*CARTPOLE, "--seeds", 2)[0] == 0
    assert pooled(tmp_path) == pools


@pytest.mark.parametrize("is_finished", [True, False])
def test_a_released_run_keeps_its_own_settings_when_it_goes_on_beside_new_seeds(campaign, tmp_path, is_finished):
    shutil.copytree(STORED / "campaign", tmp_path, dirs_exist_ok=True)
    path = tmp_path / "runs" / "1-3" / "checkpoints" / "latest.safetensors"
    stored = read_checkpoint(path)
    path.write_bytes(dataclasses.replace(stored, settings=stored.settings | {"caution_after": 64}).to_bytes())
    if not is_finished:
        record = json.loads((tmp_path / "campaign.json").read_text())
        (tmp_path / "campaign.json").write_text(json.dumps(record | {"runs": {}}))
    for _ in range(2):
        code, _, errors = campaign("--seeds", 4, *flags(CAMPAIGN | {"total_steps": 192}))
        assert code == 0, errors
        path.write_bytes(stored.to_bytes())  # a run that goes on forgets the retired setting
        cautious, released, new, newer = (row["variant"] for row in rows(tmp_path / "results.csv"))
        assert ("caution_after=64" in cautious, "frame_rule=21" in released, new) == (True, True, newer)
        assert len({cautious, released, new}) == 3


def test_levels_of_another_generator_are_another_experiment(campaign, tmp_path):
    campaign("--levels", "generated", "--seeds", 2, generator_version=1)
    campaign("--levels", "generated", "--seeds", 3, generator_version=2)
    assert pooled(tmp_path) == {"generator_version=1": 2, "generator_version=2": 1}


def test_comparing_with_a_guided_run_names_the_real_cause_and_its_remedy_works(campaign, tmp_path):
    campaign("--stages", "1-1")
    code, _, errors = campaign("--stages", "1-1", "--compare", "lr=0.001")
    assert (code, errors.count("\n"), "leave out" in errors) == (2, 1, False)
    assert "--compare turn the guide off" in errors and "with guide 'auto'" in errors and "give --guide" in errors
    assert "1 of 2 runs to go" in campaign("--stages", "1-1", "--compare", "lr=0.001", "--guide", "auto")[2]
    assert [row["variant"] for row in rows(tmp_path / "results.csv")] == ["", "lr=0.001"]


def test_an_unfinished_run_does_not_go_on_under_settings_that_are_not_its_own(campaign, tmp_path):
    campaign("--stages", "1-2", *flags(SMALL))
    train_here(tmp_path / "begun", 1, lr=0.01)
    shutil.move(tmp_path / "begun", tmp_path / "runs" / "1-1")
    assert "was trained with lr 0.01" in campaign("--stages", "1-1", *flags(SMALL))[2]
    assert campaign("--stages", "1-1", *flags(SMALL), "--lr", 0.01)[0] == 0


def test_scoring_shows_its_progress_and_is_counted_in_the_minutes(cli, tmp_path):
    code, table, errors = cli("campaign", "--out", tmp_path, *CARTPOLE, "--cpus-per-run", 1, "--episodes", 300)
    assert (code, "Mean return (plain sum)" in table) == (0, True)
    folder = tmp_path / "runs" / "CartPole-v1"
    assert "CartPole-v1: scoring its model in greedy mode (1 of 2)" in errors
    assert "in sampled mode (2 of 2)" in (folder / "log.txt").read_text()
    scoring = (folder / "result.json").stat().st_mtime - (folder / "model.safetensors").stat().st_mtime
    assert float(rows(tmp_path / "results.csv")[0]["seconds"]) > summary(folder)["seconds"] + scoring / 2


def test_plot_tells_a_run_that_used_a_retired_setting_from_one_that_did_not(cli, monkeypatch, tmp_path):
    lines = []
    monkeypatch.setattr("mario_ppo.runs.plots.comparison", lambda groups, *_: lines.extend(groups))
    monkeypatch.setattr("mario_ppo.runs.plots.to_bytes", lambda *_: b"")
    for seed in 0, 1:
        train_here(tmp_path / str(seed), 1, seed=seed)
        for path in (tmp_path / str(seed)).glob("checkpoints/*.safetensors"):
            stored = read_checkpoint(path)
            path.write_bytes(dataclasses.replace(stored, settings=stored.settings | {"lr_restart": seed}).to_bytes())
    assert cli("plot", tmp_path / "0", tmp_path / "1", "--out", tmp_path / "plot.png")[0] == 0
    assert lines == ["lr_restart 0", "lr_restart 1"]
