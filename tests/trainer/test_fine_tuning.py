from pathlib import Path

import numpy as np
import pytest

import mario_ppo
from mario_ppo.evaluation import plans
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.episodes import ended
from tests.helpers import train_here
from tests.running import rows, summary

MODEL = Path(__file__).parents[2] / "models" / "1-1.safetensors"


def settings(run):
    return read_checkpoint(run / "checkpoints/latest.safetensors").settings


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    train_here(folder := tmp_path_factory.mktemp("source"), 1, gamma=0.9, clear_reward=7, muon_rows=8, stages="1-1,1-2")
    return folder


@pytest.mark.parametrize(
    ("values", "lr", "imitation"),
    [
        ({"stage": 2}, 6e-4, 0),
        ({"stage": 3}, 3e-3, 0.03),
        ({"stage": 2, "rom": "lost-levels"}, 3e-3, 0.03),
        ({"lr": 0.01}, 0.01, 0),
    ],
)
def test_it_keeps_what_the_critic_learned_and_is_gentle_on_stages_that_it_knows(
    source, tmp_path, values, lr, imitation
):
    for updates in 1, 2:  # the same command again resumes
        train_here(tmp_path, updates, init_from=source, **values)
    found = settings(tmp_path)
    assert (found["gamma"], found["clear_reward"], found["imitation_weight"]) == (0.9, 7, imitation)
    assert (found["muon_rows"], found["imitation_limit"]) == (8, 0.1)
    assert float(rows(tmp_path / "metrics.csv")[0]["lr"]) == pytest.approx(lr)


@pytest.mark.parametrize(("began", "floor", "lr"), [(1e-3, 0.2, 1e-3), (1e-2, 0.2, 3e-3), (1e-3, 1, 3e-3)])
def test_on_a_new_stage_it_learns_no_faster_than_the_weights_did_at_first(tmp_path, began, floor, lr):
    train_here(tmp_path / "source", 1, lr=began, lr_floor=floor)
    train_here(tmp_path / "run", 1, init_from=tmp_path / "source", stage=3)
    assert float(rows(tmp_path / "run" / "metrics.csv")[0]["lr"]) == pytest.approx(lr)


def test_with_a_new_reward_it_trains_to_its_budget_and_the_result_is_the_trained_policy(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(plans, "play_episodes", lambda *given, **_: [ended("cleared") for _ in given[3]])
    small = "--consoles", 4, "--total-steps", 512, "--workers", 0, "--threads", 1, "--eval-pause", 0, "--eval-share", 1
    words = "train", "--init-from", "builtin:stages", "--world", 1, "--stage", 1, *small
    assert "Solved after 128 steps" in cli(*words, "--run-dir", tmp_path / "same")[1]

    verdict = cli(*words, "--score-reward", 0.005, "--run-dir", tmp_path / "new")[1].splitlines()[0]
    assert verdict.startswith("Solved, and trained on to 512 steps")
    result, start = mario_ppo.load(tmp_path / "new"), read_checkpoint(MODEL)
    assert result.steps == 512
    assert not np.array_equal(result._model.checkpoint.weights["actor.weight"], start.weights["actor.weight"])


def test_a_run_records_where_its_weights_came_from_and_says_when_init_from_was_not_used(source, tmp_path, caplog):
    train_here(tmp_path, 1, init_from=source)
    train_here(tmp_path, 2, init_from=Path("/no/such/file"))
    assert "--init-from was not used" in caplog.text
    started_from = read_checkpoint(tmp_path / "checkpoints/latest.safetensors").about["started_from"]
    assert started_from == summary(source)["weights_sha256"]


def test_best_stays_the_starting_weights_when_training_ruins_them(tmp_path):
    ruinous = {"lr": 1.0, "consoles": 4, "total_steps": 256, "eval_max_steps": 150, "eval_pause": 0, "eval_share": 1}
    mario_ppo.train(tmp_path, init_from=MODEL, workers=0, threads=1, **ruinous)
    assert [row["update"] for row in rows(tmp_path / "eval.csv")][::2] == ["0", "2"]
    best, start = (read_checkpoint(p) for p in (tmp_path / "checkpoints/best.safetensors", MODEL))
    assert all(np.array_equal(array, best.weights[name]) for name, array in start.weights.items())


def test_an_exported_model_is_scored_at_the_sharpness_that_it_was_given(cli, source, tmp_path):
    assert cli("export", "--checkpoint", source, "--out", tmp_path / "model.safetensors", "--sharpness", 5)[0] == 0
    train_here(tmp_path / "run", 0, init_from=tmp_path / "model.safetensors")
    assert settings(tmp_path / "run")["eval_sharpness"] == 5
