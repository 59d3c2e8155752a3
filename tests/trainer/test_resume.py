import os
import shutil
import signal

import pytest

from mario_ppo.runs.checkpoint import read_checkpoint
from tests.helpers import made_once, train_here
from tests.running import (
    STEPS_PER_UPDATE,
    alive,
    outcome,
    rows,
    run,
    signal_group,
    small_run,
    started,
    summary,
    wait_for_updates,
    wait_until,
)

UPDATES = 36


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return made_once(tmp_path_factory, "long unbroken", lambda folder: train_here(folder, UPDATES))[0]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "code"), [("SIGINT", 130), pytest.param("SIGTERM", 143, marks=pytest.mark.slow), ("SIGKILL", -9)]
)
def test_a_stopped_run_ends_as_an_unbroken_one(tmp_path, unbroken, name, code):
    folder = tmp_path / "мой запуск"
    with started(*small_run(folder, 10_000, save_seconds=0.1)) as process:
        wait_for_updates(folder, 9)
        children = process.children(recursive=True)
        process.kill() if name == "SIGKILL" else signal_group(process, getattr(signal, name))
        _, errors = process.communicate(timeout=30)
    assert process.returncode == code
    assert "Traceback" not in errors
    assert len(children) >= 3
    wait_until(lambda: not alive(children), 20)
    if name != "SIGKILL":
        assert "--resume" in errors
        assert summary(folder)["update"] == len(rows(folder / "metrics.csv")) >= 9

    assert len(rows(folder / "metrics.csv")) < UPDATES
    done = run("train", "--resume", folder, "--total-steps", UPDATES * STEPS_PER_UPDATE, "--workers", 1)
    assert done.returncode == 0, done.stderr
    assert outcome(folder) == outcome(unbroken)


@pytest.mark.slow
def test_one_seed_gives_one_result_and_another_seed_another(tmp_path, unbroken):
    train_here(tmp_path / "same", UPDATES, workers=3)
    train_here(tmp_path / "other", UPDATES, seed=1)
    assert outcome(tmp_path / "same") == outcome(unbroken)
    assert summary(tmp_path / "other")["weights_sha256"] != summary(unbroken)["weights_sha256"]
    assert {row["outcome"] for row in rows(unbroken / "episodes.csv")} == {"died", "unfinished"}


@pytest.mark.parametrize("overlap", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_run_moves_between_backends_in_mid_episode(tmp_path, overlap):
    values = {"consoles": 2, "rollout_steps": 8, "overlap": overlap, "optimizer": "muon" if overlap else "adam"}
    train_here(tmp_path / "whole", 0, total_steps=64, **values)
    for steps, backend in (16, "native"), (32, "nes-py"), (48, "nes-py"), (64, "native"):
        train_here(tmp_path / "moved", 0, total_steps=steps, backend=backend, **values)
    assert outcome(tmp_path / "moved") == outcome(tmp_path / "whole")


def test_a_damaged_latest_falls_back_to_the_one_before_and_says_so(tmp_path, unbroken, caplog):
    train_here(tmp_path, 5, save_interval=2, keep_checkpoints=1)
    latest = tmp_path / "checkpoints" / "latest.safetensors"
    latest.write_bytes(latest.read_bytes()[:-100] + bytes(100))
    train_here(tmp_path, UPDATES, save_interval=15, keep_checkpoints=2)
    assert "damaged; falling back to update-000000004" in caplog.text
    assert outcome(tmp_path) == outcome(unbroken)
    assert sorted(path.stem for path in latest.parent.glob("update*")) == ["update-000000015", "update-000000030"]


def test_latest_is_saved_at_step_zero(tmp_path):
    train_here(tmp_path, 3)
    assert read_checkpoint(tmp_path / "checkpoints" / "previous.safetensors").progress["steps"] == 0


def test_the_time_budget_counts_across_resumes(tmp_path, unbroken):
    shutil.copytree(unbroken, tmp_path / "run")
    result = train_here(tmp_path / "run", 10_000, max_seconds=summary(unbroken)["seconds"])
    assert (result["ended"], result["update"]) == ("out of time", UPDATES)


def test_init_from_starts_a_new_run_with_old_weights(tmp_path, unbroken):
    result = train_here(tmp_path, 0, init_from=unbroken, stage=2, lr=0.1)
    assert (result["steps"], result["weights_sha256"]) == (0, summary(unbroken)["weights_sha256"])
