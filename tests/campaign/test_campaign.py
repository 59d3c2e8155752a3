import dataclasses
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mario_ppo
from mario_ppo.campaign import executors
from mario_ppo.campaign.executors import Finished, carry_out
from mario_ppo.campaign.folder import CampaignFolder
from mario_ppo.campaign.plan import plan, variants
from mario_ppo.campaign.report import as_csv, as_markdown
from mario_ppo.cli import campaign_run
from mario_ppo.config.choices import Choices
from mario_ppo.errors import InputError
from mario_ppo.runs.checkpoint import read_checkpoint
from mario_ppo.runs.folder import RunFolder
from tests.loopback import VARIABLES, isolation
from tests.running import SMALL, alive, flags, rows, started, summary, wait_for_updates

VALUES = SMALL | {"workers": 0, "total_steps": 9600, "guide": "off", "save_seconds": 0.2}
WORDS = ["--stages", "1-3,3-3", "--episodes", "1", "--cpus-per-run", "1", *flags(VALUES)]


def hashes(folder):
    return {row["name"]: row["weights_sha256"] for row in rows(folder / "results.csv")}


def test_a_plan_has_every_stage_seed_and_combination_and_sweeps_go_without_the_guide():
    changes = variants(["lr=1e-3,1e-4", "GAMMA=0.5"], ["lstm=true", "preset=a2c epochs=2"])
    jobs = plan(Choices({"stages": "1-1,8-4", "seed": 5}), changes, seeds=2, episodes=1)
    assert len({job.name for job in jobs}) == 2 * 2 * 3 * 2
    assert {job.values["guide"] for job in jobs} == {"off"}
    assert jobs[-1].name == "8-4_lr=1e-4_gamma=0.5_preset=a2c_epochs=2_seed6"
    assert jobs[-1].values.items() >= {"world": 8, "lr": 1e-4, "optimizer": "rmsprop", "epochs": 2, "seed": 6}.items()
    assert plan(Choices({"guide": "on"}), changes, 1, 1)[0].values["guide"] == "on"
    plain = plan(Choices({"stages": "all"}), variants([], []), 1, 1)
    assert (len(plain), plain[-1].name, "guide" in plain[0].values) == (32, "8-4", False)


def test_each_run_starts_from_its_own_stages_model_and_goes_on_only_from_that(tmp_path):
    values = {"stages": "1-1,1-4", "total_steps": 64, "consoles": 2, "eval_share": 0, "workers": 0, "max_cores": 1}
    first, job = plan(Choices(values), [{}], 1, 1, init_from=Path("builtin:stages"))
    assert first.started_from != job.started_from
    assert (job.values["stage"], job.values["wait_steps"]) == (4, 0)

    folder = CampaignFolder(tmp_path, resume=False)
    folder.open()
    campaign_run._train(job, folder.runs / job.name)
    assert RunFolder(folder.runs / job.name).read_latest().about["started_from"] == job.started_from
    assert folder.unfinished([job]) == [job]
    for other in "", first.started_from:
        with pytest.raises(InputError, match="1-4 started from other weights"):
            folder.unfinished([dataclasses.replace(job, started_from=other)])

    for each in first, job:
        folder.add(Finished(each, {"ended": "solved", "started_from": each.started_from}, b"model"))
    assert [row["variant"] for row in folder.rows([first, job])] == ["", ""]


def test_names_stay_apart_however_long_and_do_not_change_as_a_campaign_grows():
    changes = variants([f"log_path={'x' * 200}/a,{'x' * 200}/b"], [])
    few, more = ([job.name for job in plan(Choices({}), changes, seeds, 1)] for seeds in (1, 3))
    assert (len(set(more)), set(few) < set(more)) == (6, True)


def test_a_result_is_neither_lost_to_a_failure_nor_trained_again_from_nothing(tmp_path):
    (job,), (longer,) = (plan(Choices({"total_steps": steps}), [{}], 1, 1) for steps in (1, 2))
    folder = CampaignFolder(tmp_path, resume=False)
    folder.open()
    folder.add(Finished(job, {"ended": "out of steps"}, b"model"))
    folder.add(Finished(job, {"error": "later"}))
    assert CampaignFolder(tmp_path, resume=True).unfinished([job]) == []
    with pytest.raises(InputError, match="would replace its model"):
        folder.unfinished([longer])


@given(st.text())
def test_a_users_text_stays_text_in_the_tables(text):
    row = {"name": "=" + text, "stage": "1-1", "variant": text, "error": "|" + text}
    lines = [line.replace("\\\\", "").replace("\\|", "") for line in as_markdown([row]).split("\n")[:-1]]
    assert len(lines) == 3
    assert len({line.count("|") for line in lines}) == 1
    assert as_csv([row]).split("\r\n", 1)[1].lstrip('"').startswith("'=")


def test_runs_are_spread_over_the_gpus(monkeypatch, tmp_path):
    monkeypatch.setattr(executors, "carry_out", lambda job, runs, marker, gpu, stop: Finished(job, {"gpu": gpu}))
    used = [each.result["gpu"] for each in executors.Local(4, ["2", "5"]).run(range(4), tmp_path, "")]
    assert set(used) == {"2", "5"}


def test_a_node_that_does_not_see_the_folder_still_sends_back_its_model(tmp_path):
    (job,) = plan(Choices(VALUES | {"stage": 3, "total_steps": 64, "max_cores": 1}), [{}], 1, 1)
    finished = carry_out(job, tmp_path, "marker")
    assert (finished.result["steps"], list(tmp_path.iterdir())) == (64, [])
    (tmp_path / "model").write_bytes(finished.model)
    assert read_checkpoint(tmp_path / "model").weights["critic.weight"].dtype == np.float16
    assert mario_ppo.load(tmp_path / "model").score(episodes=1).mean_x == finished.result["sampled_mean_x"]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.slow
def test_a_campaign_survives_a_failure_and_a_signal_and_ray_gives_the_same_though_it_loses_a_node(cli, tmp_path):
    local, first = tmp_path / "local", tmp_path / "local" / "runs" / "1-3"
    with started("campaign", "--out", local, "--jobs", 1, *WORDS) as campaign:
        wait_for_updates(first, 3)
        children = campaign.children(recursive=True)
        campaign.send_signal(signal.SIGTERM)
        assert campaign.wait(60) == 143
    assert (summary(first)["ended"], alive(children)) == ("interrupted", [])
    assert "add --resume" in cli("campaign", "--out", local, *WORDS)[2]

    (local / "runs" / "3-3").mkdir()
    (local / "runs" / "3-3" / "config.toml").touch()
    code, output, _ = cli("campaign", "--out", local, "--resume", "--jobs", 2, *WORDS)
    assert (code, "already holds config.toml" in output) == (1, True)
    assert [path.name for path in (local / "models").iterdir()] == ["1-3.safetensors"]
    (local / "runs" / "3-3" / "config.toml").unlink()
    code, _, errors = cli("campaign", "--out", local, "--resume", *WORDS)
    assert (code, "1 of 2 runs to go" in errors) == (0, True)
    assert (local / "grid.png").read_bytes().startswith(b"\x89PNG")
    assert "was trained with gamma 0.98" in cli("campaign", "--out", local, "--resume", "--gamma", 0.5, *WORDS)[2]

    pytest.importorskip("ray")
    command = [*isolation(), sys.executable, "-m", "tests.campaign.on_ray", "lose", tmp_path / "ray", *WORDS]
    done = subprocess.run(command, capture_output=True, text=True, env=VARIABLES, timeout=400)
    assert done.returncode == 0, done.stderr
    assert hashes(tmp_path / "ray") == hashes(local)
    assert len(set(hashes(local).values())) == 2
    assert any("Resuming at step" in log.read_text() for log in (tmp_path / "ray").glob("runs/*/log.txt"))


@pytest.mark.skipif(os.name != "posix", reason="Ray's test cluster needs POSIX")
@pytest.mark.slow
def test_a_campaign_that_is_stopped_on_ray_has_saved_its_runs(tmp_path):
    pytest.importorskip("ray")
    words = [*WORDS, "--seeds", "2", "--total-steps", "1e6", "--save-seconds", "1000"]  # two runs must wait their turn
    command = [*isolation(), sys.executable, "-m", "tests.campaign.on_ray", "signal", tmp_path, *words]
    done = subprocess.run(command, capture_output=True, text=True, env=VARIABLES, timeout=300)
    assert (done.returncode, "Stopped and saved" in done.stderr) == (143, True), done.stderr
    begun = [path.parent for path in tmp_path.glob("runs/*/metrics.csv")]
    assert [summary(folder)["ended"] for folder in begun] == ["interrupted"] * 2
    for folder in begun:
        saved = read_checkpoint(folder / "checkpoints" / "latest.safetensors").progress["update"]
        assert saved == len(rows(folder / "metrics.csv")) > 0


@pytest.mark.skipif(os.name != "posix", reason="Ray's test cluster needs POSIX")
@pytest.mark.slow
def test_a_small_campaign_on_ray_gives_the_weights_of_a_plain_run(tmp_path, unbroken):
    pytest.importorskip("ray")
    words = ["--episodes", "1", "--cpus-per-run", "1", *flags(SMALL | {"workers": 0, "total_steps": 12 * 64})]
    command = [*isolation(), sys.executable, "-m", "tests.campaign.on_ray", "lose", tmp_path, *words]
    done = subprocess.run(command, capture_output=True, text=True, env=VARIABLES, timeout=200)
    assert done.returncode == 0, done.stderr
    assert hashes(tmp_path) == {"1-1": unbroken[0]}
    assert (tmp_path / "models" / "1-1.safetensors").exists()
