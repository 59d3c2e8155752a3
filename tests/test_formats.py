"""Files that each format version once wrote. They are never regenerated: a new version adds a folder."""

import json
import shutil
from pathlib import Path

import pytest

import mario_ppo
from mario_ppo.config import checked_values, read_config
from mario_ppo.game.replay import play_replay, read_replay
from mario_ppo.runs.checkpoint import read_checkpoint, sha256
from tests.running import rows, summary

VERSIONS = sorted((Path(__file__).parent / "data" / "formats").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def stored(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "stored"))


def expected(stored):
    return json.loads((stored / "expected.json").read_text())


def test_checkpoints_load_and_play_as_they_did(stored):
    latest = read_checkpoint(stored / "run" / "checkpoints" / "latest.safetensors")
    assert sha256(latest.weights) == summary(stored / "run")["weights_sha256"]
    score = mario_ppo.load(stored / "run").score("sticky", episodes=2)
    assert vars(score) == pytest.approx(expected(stored)["score"])


def test_a_run_folder_resumes_where_it_stood(stored):
    before = rows(stored / "run" / "metrics.csv")
    mario_ppo.train(stored / "run", resume=True, total_steps=int(before[-1]["steps"]) + 1, eval_share=0, workers=0)
    *kept, added = rows(stored / "run" / "metrics.csv")
    assert all(new.items() >= old.items() for new, old in zip(kept, before, strict=True))
    after = expected(stored)["next_update"]
    assert {name: float(added[name]) for name in after} == pytest.approx(after, rel=1e-3)


def test_a_config_holds_the_runs_settings(stored):
    latest = read_checkpoint(stored / "run" / "checkpoints" / "latest.safetensors")
    assert read_config(stored / "run" / "config.toml").items() >= checked_values(latest.settings).items()


def test_a_replay_plays_as_it_did(stored):
    assert play_replay(read_replay(stored / "replay.json"), "native") == expected(stored)["replay"]
