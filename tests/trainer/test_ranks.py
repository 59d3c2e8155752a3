import json
import os
import signal
import subprocess

import pytest

from tests.loopback import VARIABLES, torchrun
from tests.running import (
    SMALL,
    STEPS_PER_UPDATE,
    alive,
    flags,
    outcome,
    rows,
    small_run,
    started,
    summary,
    wait_for_updates,
    wait_until,
)

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

UPDATES = 80
SETTINGS = {"workers": 0, "normalize_rewards": True, "stages": "1-1,1-4", "guide": "off", "save_seconds": 0.2}


def train(folder, *options, **values):
    words = [*small_run(folder, 2 * UPDATES, **SETTINGS | values), "--resume"]
    return started(*words, command=torchrun(*options, "-m", "mario_ppo"), env=VARIABLES)


def ranks_of(launcher):
    return sorted(alive(launcher.children()), key=lambda child: int(child.environ()["RANK"]))


def test_ranks_hold_identical_weights_and_the_gradient_of_the_joined_batch():
    done = subprocess.run(
        torchrun("-m", "tests.trainer.two_ranks"), capture_output=True, text=True, env=VARIABLES, timeout=300
    )
    assert (done.returncode, done.stdout.count("of 2 agrees")) == (0, 2), done.stderr


@pytest.mark.slow
def test_a_run_that_is_signalled_and_then_loses_a_rank_ends_as_an_unbroken_one(cli, tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    with train(whole) as launcher:
        output, errors = launcher.communicate(timeout=300)
    assert (launcher.returncode, output.count("Next:")) == (0, 1), errors
    assert (summary(whole)["ranks"], summary(whole)["update"]) == (2, UPDATES)
    assert rows(whole / "metrics.csv")[0]["steps"] == str(2 * STEPS_PER_UPDATE)
    assert "has 2 ranks, not 1" in cli("train", "--resume", whole)[2]

    with train(broken, "--max-restarts", "2") as launcher:
        wait_for_updates(broken, 3)
        everyone = ranks_of(launcher)
        everyone[1].send_signal(signal.SIGTERM)
        wait_until(lambda: not alive(everyone))
        assert summary(broken)["ended"] == "interrupted"
        wait_for_updates(broken, summary(broken)["update"] + 3)
        ranks_of(launcher)[0].kill()
        _, errors = launcher.communicate(timeout=300)
    assert (launcher.returncode, errors.count("Resuming at step")) == (0, 2), errors
    assert outcome(broken) == outcome(whole)


@pytest.mark.slow
def test_a_silent_rank_ends_the_run_with_a_clear_message(tmp_path):
    with train(tmp_path, rank_seconds=6, total_steps=10**9) as launcher:
        wait_for_updates(tmp_path, 2)
        first, second = ranks_of(launcher)
        second.suspend()
        wait_until(lambda: not alive([first]), 60)
        second.kill()
        _, errors = launcher.communicate(timeout=60)
    assert "error: rank 0 lost contact with another" in errors
    assert summary(tmp_path)["ended"] == "failed"


@pytest.mark.slow
def test_bench_train_gives_one_result_for_all_ranks():
    words = flags(SMALL | {"total_steps": 640, "workers": 0})
    with started("bench", "train", "--json", *words, command=torchrun("-m", "mario_ppo"), env=VARIABLES) as launcher:
        output, errors = launcher.communicate(timeout=300)
    assert launcher.returncode == 0, errors
    (result,) = json.loads(output)["results"]
    assert result["steps_per_second"] > 0
