import json
import os
import shlex
import shutil
import subprocess
import sys

import imageio_ffmpeg
import numpy as np
import pytest

from mario_ppo.runs import metrics
from mario_ppo.runs.checkpoint import read_checkpoint, sha256
from tests.parity import EXPECTED, REPLAYS
from tests.running import COMMAND, SMALL, board_steps, flags, rows, summary


def test_a_run_leaves_every_file_and_says_what_to_do_next(finished):
    folder, done = finished
    assert done.returncode == 0
    assert all(line.startswith(("Training on 1-1", "steps ")) for line in done.stderr.splitlines())
    assert done.stdout.startswith("Out of steps after 320 steps")
    program = ["mario-ppo"] if shutil.which("mario-ppo") else COMMAND
    assert shlex.split(done.stdout.splitlines()[-1])[1:-2] == [*program, "eval", "--checkpoint", str(folder)]

    table = rows(folder / "metrics.csv")
    assert list(table[0]) == list(metrics.METRICS)
    assert [int(row["steps"]) for row in table] == board_steps(folder, "train/entropy") == [64, 128, 192, 256, 320]
    assert all(any(row[column] for row in table) for column in metrics.METRICS)
    assert rows(folder / "eval.csv")[-1]["steps"] == "320"
    assert all((folder / name).read_bytes().startswith(b"%PDF") for name in ("reward.pdf", "return.pdf"))
    assert read_checkpoint(folder / "checkpoints" / "best.safetensors").training is None
    latest = read_checkpoint(folder / "checkpoints" / "latest.safetensors")
    expected = {
        "solved": False,
        "steps": 320,
        "first_greedy_clear_seconds": None,
        "weights_sha256": sha256(latest.weights),
    }
    assert summary(folder).items() >= expected.items()


def test_a_runs_config_gives_the_same_run_again_and_a_bare_resume_starts_it(cli, finished, tmp_path):
    folder, _ = finished
    words = ["--config", folder / "config.toml", "--run-dir", tmp_path / "again", "--resume", "--eval-share", 0]
    assert cli("train", *words)[0] == 0
    assert summary(tmp_path / "again")["weights_sha256"] == summary(folder)["weights_sha256"]
    assert "Resuming at step 320" in cli("train", *words, "--workers", 0)[2]


def test_eval_scores_three_modes_the_same_with_any_workers(cli, hasty):
    words = ["eval", "--checkpoint", hasty, "--episodes", 3, "--json", "--world", 1, "--stage", 3]
    alone, pooled = (json.loads(cli(*words, "--workers", workers)[1]) for workers in (0, 2))
    assert alone == pooled != json.loads(cli(*words, "--seed", 1, "--workers", 0)[1])
    assert (alone["backend"], alone["solved"]) == ("native", None)
    assert [r["clear_interval"] for r in alone["results"][:2]] == [[0, 0], pytest.approx([0, 0.5615], abs=1e-4)]
    assert [(r["stage"], r["mode"], r["episodes"]) for r in alone["results"]] == [
        ("1-3", "greedy", 1),
        ("1-3", "sampled", 3),
        ("1-3", "sticky", 3),
    ]


@pytest.mark.parametrize("mode", ["greedy", "sticky"])
def test_a_saved_replay_is_the_episode_that_was_scored(cli, hasty, tmp_path, mode):
    words = ["--mode", mode, "--episodes", 1, "--world", 1, "--stage", 2, "--save-replay", tmp_path / "r.json"]
    (score,) = json.loads(cli("eval", "--checkpoint", hasty, *words, "--json")[1])["results"]
    replayed = json.loads(cli("replay", tmp_path / "r.json", "--json")[1])
    assert (score["stage"], score["mean_x"], "died") == ("1-2", replayed["x"], replayed["outcome"])


@pytest.mark.slow
def test_replay_writes_a_video_that_browsers_play(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.chdir(tmp_path)
    code, output, _ = cli("replay", REPLAYS / "1-1.json", "--json", "--video", "a b:c.mp4")
    assert (code, json.loads(output)) == (0, EXPECTED["1-1"])
    frames = imageio_ffmpeg.read_frames(str(tmp_path / "a b:c.mp4"))
    about = next(frames)
    assert (about["codec"], about["pix_fmt"][:7], about["size"], about["fps"]) == ("h264", "yuv420p", (512, 480), 50)
    corners = [np.frombuffer(frame, np.uint8, 3).tolist() for frame in frames]
    assert len(corners) == pytest.approx(201 * 4 + 636, abs=3)
    assert corners[0] == pytest.approx([0x68, 0x88, 0xFC], abs=8)


def test_bench_emulator_reports_both_backends_and_presets(cli):
    results = json.loads(cli("bench", "emulator", "--seconds", 0.05, "--json")[1])["results"]
    assert {(r["backend"], r["preset"]) for r in results if r["steps_per_second"] > 0} == {
        (backend, preset) for backend in ("native", "nes-py") for preset in ("fast", "classic")
    }


def test_bench_train_splits_the_time(cli):
    words = flags(SMALL | {"overlap": False, "total_steps": 640, "workers": 0})
    (result,) = json.loads(cli("bench", "train", "--json", *words)[1])["results"]
    assert 0 < result["emulation_share"] + result["inference_share"] + result["update_share"] <= 1


@pytest.mark.parametrize("words", [["--help"], ["train", "--help"], ["eval", "--help"], ["train", "--world", "9"]])
def test_help_and_mistakes_need_no_torch(words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mario_ppo", *words], capture_output=True, text=True
    )
    assert "mario_ppo.cli" in done.stderr
    assert "| torch" not in " ".join(done.stderr.split())
    assert (done.returncode, "usage" in done.stdout) == ((0, True) if "--help" in words else (2, False))


@pytest.mark.parametrize("command", ["train", "info"])  # more and less help than a pipe's buffer holds
def test_help_into_a_closed_pipe_is_no_failure(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "mario_ppo", command, "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
