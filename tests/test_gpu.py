"""What scripts/check-gpu runs. MARIO_PPO_TEST_DEVICE=cpu rehearses it without a GPU."""

import os

import numpy as np
import pytest
import torch

from mario_ppo.config import Config
from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.device import set_up_torch
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.helpers import train_here
from tests.learning.harness import Learner, moved
from tests.running import rows, run, summary
from tests.toys import Toy

DEVICE = os.environ.get("MARIO_PPO_TEST_DEVICE") or ("cuda" if torch.cuda.is_available() else None)

pytestmark = pytest.mark.skipif(DEVICE is None, reason="there is no GPU")


def change_from_one_update(rollout, device, **settings):
    config = Config()
    learner = Learner(config.task, vars(config.network), consoles=1, device=device, native_bfloat16=False, **settings)
    before = learner.policy.weights()
    learner.ppo.update(moved(rollout, device), Plan())
    return np.concatenate([(after - before[name]).ravel() for name, after in learner.policy.weights().items()])


@pytest.mark.parametrize("compiled", [False, True])
def test_one_update_agrees_with_the_cpu(compiled):
    set_up_torch(threads=1)
    config = Config()
    rollout = Learner(config.task, vars(config.network)).collect()
    expected, found = change_from_one_update(rollout, "cpu"), change_from_one_update(rollout, DEVICE, compile=compiled)
    assert np.linalg.norm(found - expected) < 0.02 * np.linalg.norm(expected)


def test_the_rollout_lives_on_the_device_as_bytes():
    rollout = Learner(Config().updated({"max_episode_steps": 3}).task, consoles=2, steps=4, device=DEVICE).collect()
    tensors = [*rollout.observations.values(), *(t for t in vars(rollout).values() if isinstance(t, torch.Tensor))]
    assert {tensor.device.type for tensor in tensors} == {torch.device(DEVICE).type}
    assert rollout.observations["frames"].dtype == torch.uint8


def test_a_toy_task_is_learned():
    assert Learner(Toy(), device=DEVICE, gamma=0.5, lr=0.003).train(25)["reward_mean"] > 0.95


def test_a_short_run_learns_and_the_evaluator_gets_its_weights(tmp_path):
    done = run("train", "--run-dir", tmp_path, "--device", DEVICE, "--total-steps", 120_000)
    assert done.returncode == 0, done.stderr
    assert summary(tmp_path)["device"].startswith(DEVICE)
    last = rows(tmp_path / "eval.csv")[-1]
    assert int(last["steps"]) == summary(tmp_path)["steps"]
    assert float(last["sampled_mean_x"]) > 600  # an untrained policy reaches about 300
    assert read_checkpoint(tmp_path / "checkpoints" / "best.safetensors").progress["steps"] > 0


def test_groups_and_overlap_resume_to_the_weights_of_an_unbroken_run(tmp_path):
    values = {"device": DEVICE, "groups": 2, "overlap": True, "workers": 2}
    whole = train_here(tmp_path / "whole", 6, **values)
    train_here(tmp_path / "broken", 3, **values)
    assert train_here(tmp_path / "broken", 6, **values)["weights_sha256"] == whole["weights_sha256"]
