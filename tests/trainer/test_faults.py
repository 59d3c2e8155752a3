import dataclasses
import errno
import itertools
import multiprocessing
import os
import signal
import time
from pathlib import Path

import pytest
import torch

from mario_ppo.errors import RunError
from mario_ppo.learning.algorithms.ppo import PPO
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.helpers import train_here
from tests.running import (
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

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def helpers(process):
    return [child for child in alive(process.children()) if child.name().startswith("mario ")]


def helper(process, role):
    return wait_until(lambda: [child for child in helpers(process) if child.name() == f"mario {role}"])[0]


@pytest.mark.slow
def test_process_titles_name_each_role(tmp_path):
    with started(*small_run(tmp_path, 10**6, eval_share=0.5)) as process:
        wait_until(lambda: rows(tmp_path / "eval.csv"))
        names = [each.name() for each in (process, *helpers(process))]
    assert names[0].startswith("mario learner")
    assert sorted(names[1:]) == ["mario evaluator", "mario worker 1", "mario worker 2"]


def updates_in(folder):
    return len(rows(folder / "metrics.csv"))


@pytest.mark.slow
def test_training_goes_on_unchanged_when_children_die_or_hang(tmp_path):
    folder, values = tmp_path / "run", {"eval_share": 1, "eval_pause": 0, "hang_seconds": 3}
    with started(*small_run(folder, 10**6, **values)) as process:
        wait_until(lambda: rows(folder / "eval.csv"))
        everyone = helpers(process)
        helper(process, "worker 1").kill()
        helper(process, "worker 2").suspend()
        helper(process, "evaluator").kill()
        for hang_next in True, False:
            scored = len(rows(folder / "eval.csv"))
            wait_until(lambda scored=scored: len(rows(folder / "eval.csv")) > scored + 1)
            if hang_next:
                everyone += helpers(process)
                helper(process, "evaluator").suspend()
        everyone += helpers(process)
        process.terminate()
        _, errors = process.communicate(timeout=30)
    for warning in (
        "worker 1 failed (killed",
        "worker 2 failed (no answer",
        "evaluator failed (killed",
        "evaluator failed (no",
    ):
        assert f"warning: {warning}" in errors, errors
    assert not alive(everyone)
    train_here(tmp_path / "calm", updates_in(folder))
    assert outcome(folder) == outcome(tmp_path / "calm")


@pytest.mark.slow
def test_a_worker_that_keeps_dying_stops_the_run_with_its_cause(tmp_path):
    with started(*small_run(tmp_path, 10**6, workers=1)) as process:
        wait_for_updates(tmp_path, 2)
        for _ in range(4):
            worker = helper(process, "worker 1")
            worker.kill()
            wait_until(lambda worker=worker: not alive([worker]))
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 1
    assert errors.splitlines()[-1].startswith("error: worker 1 failed 4 times, lastly with: killed by SIGKILL")
    assert summary(tmp_path)["update"] == updates_in(tmp_path)


@pytest.mark.slow
def test_sleep_is_no_hang_and_uses_no_budget(tmp_path):
    with started(*small_run(tmp_path, 10**6, hang_seconds=4)) as process:
        wait_for_updates(tmp_path, 3)
        signal_group(process, signal.SIGSTOP)
        time.sleep(6)
        signal_group(process, signal.SIGCONT)
        wait_for_updates(tmp_path, updates_in(tmp_path) + 3)
        process.terminate()
        _, errors = process.communicate(timeout=30)
    assert "worker" not in errors.partition("\n")[2]
    seconds = [float(row["seconds"]) for row in rows(tmp_path / "metrics.csv")]
    assert max(later - earlier for earlier, later in itertools.pairwise(seconds)) < 6


def test_a_live_run_refuses_a_second_trainer_and_a_killed_one_leaves_nothing_behind(tmp_path):
    with started(*small_run(tmp_path, 10**6, eval_share=0.5)) as process:
        wait_for_updates(tmp_path, 1)
        second = run("train", "--resume", tmp_path)
        children = process.children(recursive=True)
        shared = {m.path for m in process.memory_maps() if "pym-" in m.path}
        (worker := helper(process, "worker 1")).suspend()  # so that the others are waiting when the learner goes
        process.kill()
        worker.resume()
    assert (second.returncode, second.stderr.count("\n")) == (2, 1)
    assert "another trainer is running" in second.stderr
    wait_until(lambda: not alive(children), 20)
    assert shared
    assert not any(Path(path.removesuffix(" (deleted)")).exists() for path in shared)
    assert train_here(tmp_path, 1)["ended"] == "out of steps"


def test_a_second_ctrl_c_exits_without_waiting_for_the_save(tmp_path):
    with started(*small_run(tmp_path, 10**6)) as process:
        wait_for_updates(tmp_path, 1)
        os.mkfifo(tmp_path / "checkpoints" / ".partial-previous.safetensors")  # a save now blocks for ever
        process.send_signal(signal.SIGINT)
        time.sleep(1)
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert read_checkpoint(tmp_path / "checkpoints" / "latest.safetensors").weights


@pytest.mark.slow
def test_a_closed_output_pipe_does_not_end_a_run(tmp_path, unbroken):
    with started(*small_run(tmp_path, 12)) as process:
        process.stdout.close()
        process.stderr.close()
        assert process.wait(120) == 0
    assert outcome(tmp_path) == unbroken


@pytest.mark.slow
def test_a_full_disk_stops_with_a_remedy_and_the_last_checkpoint_whole(tmp_path, unbroken):
    import resource

    train_here(tmp_path, 4)
    limit = (tmp_path / "checkpoints" / "latest.safetensors").stat().st_size - 1000
    words = [*small_run(tmp_path, 12, save_seconds=0), "--resume"]
    done = run(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("error: the disk is full")
    assert read_checkpoint(tmp_path / "checkpoints" / "latest.safetensors").progress["update"] == 4
    train_here(tmp_path, 12)
    assert outcome(tmp_path) == unbroken


def not_a_number(loss):
    return loss * float("nan")


def out_of_memory(_):
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize(("fault", "remedy"), [(not_a_number, "NaN.*--lr"), (out_of_memory, "out of memory.*--resume")])
def test_a_failed_update_saves_the_one_before(tmp_path, monkeypatch, unbroken, fault, remedy):
    real = PPO.loss

    def failing(ppo, batch, plan):
        loss = real(ppo, batch, plan)
        return dataclasses.replace(loss, total=fault(loss.total)) if updates_in(tmp_path) == 5 else loss

    with monkeypatch.context() as patch:
        patch.setattr(PPO, "loss", failing)
        with pytest.raises(RunError, match=remedy):
            train_here(tmp_path, 12, workers=2)
    assert not multiprocessing.active_children()
    assert (summary(tmp_path)["ended"], summary(tmp_path)["update"]) == ("failed", 5)
    train_here(tmp_path, 12)
    assert outcome(tmp_path) == unbroken


def test_a_folder_without_locking_still_works(tmp_path, monkeypatch, unbroken):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", unsupported)
    train_here(tmp_path, 12, workers=1)
    assert outcome(tmp_path) == unbroken
