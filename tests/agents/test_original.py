import json
import shutil
from pathlib import Path

import pytest
import torch

import mario_ppo
from mario_ppo.config.choices import read_config
from tests.running import rows, summary

ORIGINALS = Path(__file__).parents[3] / "shared" / "original"
GREEDY = {"1_1": (322, 3161, 312.95), "2_2": (488, 3161, 325.30), "4_4": (289, 2756, 270.90)}


def save_like_the_original(path, actions, zipped=True):
    layers = {f"conv{n}": torch.nn.Conv2d(4 if n == 1 else 32, 32, 3) for n in (1, 2, 3, 4)}
    layers |= {"linear": torch.nn.Linear(32 * 6 * 6, 512), "critic_linear": torch.nn.Linear(512, 1)}
    network = torch.nn.ModuleDict(layers | {"actor_linear": torch.nn.Linear(512, actions)})
    torch.save(network.state_dict(), path, _use_new_zipfile_serialization=zipped)
    return path


@pytest.mark.skipif(not ORIGINALS.is_dir(), reason="the original trainer's checkpoints are not beside this checkout")
@pytest.mark.parametrize("backend", ["native", pytest.param("nes-py", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", GREEDY)
def test_the_originals_checkpoints_play_as_they_do_there(name, backend):
    score = mario_ppo.load(ORIGINALS / f"ppo_super_mario_bros_{name}").score("greedy", backend=backend)
    assert (score.stage, score.clear_rate) == (name.replace("_", "-"), 1)
    assert (score.mean_steps, score.mean_x, score.mean_return) == pytest.approx(GREEDY[name], abs=0.005)


@pytest.mark.parametrize(
    ("count", "actions", "zipped"), [(5, "right", True), (7, "simple", False), (12, "complex", True)]
)
def test_the_stage_comes_from_the_name_and_the_actions_from_the_shape(tmp_path, count, actions, zipped):
    agent = mario_ppo.load(save_like_the_original(tmp_path / "ppo_super_mario_bros_3_2_150", count, zipped))
    assert (agent.stages, agent._model.config.game.actions) == (["3-2"], actions)


def test_a_renamed_checkpoint_asks_for_its_stage_and_a_cut_one_is_refused(cli, tmp_path):
    path = save_like_the_original(tmp_path / "mine.pt", 7)
    assert "give --world and --stage" in cli("eval", "--checkpoint", path)[2]
    path.write_bytes(path.read_bytes()[:100_000])
    assert cli("eval", "--checkpoint", path)[0] == 2


def test_an_old_command_line_keeps_its_meaning(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weights = save_like_the_original(tmp_path / "ppo_super_mario_bros_1_1", 5)
    old = "--world 2 --stage 3 --action_type right --lr 2e-4 --gamma 0.8 --tau 0.7 --beta 0.03 --epsilon 0.3"
    old += " --batch_size 2 --num_epochs 3 --num_local_steps 4 --num_processes 2 --num_global_steps 5e6"
    old += " --max_actions 3 --save_interval 1 --log_path logs --saved_path models"
    ours = ["--run-dir", "run", "--total-steps", 16, "--workers", 0, "--init-from", weights]
    assert cli("train", "--preset", "classic", *old.split(), *ours)[0] == 0

    expected = {"world": 2, "stage": 3, "actions": "right", "lr": 2e-4, "gamma": 0.8, "gae_lambda": 0.7}
    expected |= {"entropy_weight": 0.03, "clip_range": 0.3, "minibatches": 2, "epochs": 3, "rollout_steps": 4}
    expected |= {"consoles": 2, "eval_max_steps": 5_000_000, "eval_max_repeats": 3, "save_interval": 1}
    assert read_config(Path("run/config.toml")).own.items() >= expected.items()
    assert summary(Path("run"))["update"] == len(list(Path("run/checkpoints").glob("update-*"))) == 2
    assert float(rows(Path("run/eval.csv"))[-1]["greedy_mean_x"]) < 100  # three equal actions ended it
    assert len(list(Path("logs").glob("run_*/events.out.tfevents.*"))) == 1

    shutil.rmtree("run")
    old = "--world 2 --stage 3 --action_type right --saved_path models --output_path output"
    monkeypatch.setattr("mario_ppo.evaluation.scoring._LONGEST_LIFE", 40)
    assert json.loads(cli("eval", *old.split(), "--mode", "greedy", "--json")[1])["results"][0]["stage"] == "2-3"
    assert Path("output/video_2_3.mp4").stat().st_size > 1000


@pytest.mark.slow
def test_init_from_takes_the_stage_and_the_actions_too(tmp_path):
    weights = save_like_the_original(tmp_path / "ppo_super_mario_bros_4_4", 12)
    for _ in "start", "resume":
        mario_ppo.train(tmp_path / "run", preset="classic", init_from=weights, resume=True, total_steps=0, workers=0)
    assert (
        read_config(tmp_path / "run" / "config.toml").own.items()
        >= {"world": 4, "stage": 4, "actions": "complex"}.items()
    )
