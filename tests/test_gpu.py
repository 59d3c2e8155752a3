"""What scripts/check-gpu runs. MARIO_PPO_TEST_DEVICE=cpu rehearses it without a GPU."""

import os

import numpy as np
import pytest
import torch

from mario_ppo.config import Config
from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.device import pin_in_place, set_up_torch
from mario_ppo.runs.checkpoint import read_checkpoint
from mario_ppo.workers.shared import SharedArray
from tests.helpers import train_here
from tests.learning.harness import Learner, moved
from tests.running import rows, run, summary
from tests.toys import Toy

DEVICE = os.environ.get("MARIO_PPO_TEST_DEVICE") or ("cuda" if torch.cuda.is_available() else None)

pytestmark = pytest.mark.skipif(DEVICE is None, reason="there is no GPU")
only_cuda = pytest.mark.skipif(not str(DEVICE).startswith("cuda"), reason="it needs CUDA itself")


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


@only_cuda
def test_shared_memory_is_pinned_while_its_owner_lives_and_a_refusal_does_no_harm():
    shown, owner = torch.from_numpy(SharedArray((5000,), "uint8").view()).fill_(3), Toy()
    pin_in_place(shown, torch.device(DEVICE), owner)
    assert shown.is_pinned()
    pin_in_place(shown, torch.device(DEVICE), owner)  # which CUDA refuses
    assert shown.to(DEVICE).sum() == 15_000
    del owner
    assert not shown.is_pinned()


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


@only_cuda
@pytest.mark.parametrize("network", [{}, {"lstm": True}])
def test_cuda_graphs_give_the_weights_and_the_metrics_of_plain_steps(network):
    set_up_torch(threads=1)
    settings = {"epochs": 2, "minibatches": 5, "anneal_steps": 1000, "weight_decay": 0.1}  # of two sizes
    plain, graphed = (Learner(Config().task, network, 16, 7, device=DEVICE, compile=on, **settings) for on in (0, 1))
    expected, found = plain.train(3), graphed.train(3)
    assert graphed.ppo.recorder._graph and found["gradient_steps"] == 10
    assert found["value_loss"] == pytest.approx(expected["value_loss"], rel=1e-4)
    for name, weights in plain.policy.weights().items():
        np.testing.assert_allclose(graphed.policy.weights()[name], weights, atol=1e-5)


@pytest.mark.parametrize("graphs", [False, *[True] * (DEVICE != "cpu")])
def test_groups_and_overlap_resume_to_the_weights_of_an_unbroken_run(tmp_path, graphs):
    values = {"device": DEVICE, "groups": 2, "overlap": True, "workers": 2, "compile": graphs}
    whole = train_here(tmp_path / "whole", 6, **values)
    train_here(tmp_path / "broken", 3, **values)
    assert train_here(tmp_path / "broken", 6, **values)["weights_sha256"] == whole["weights_sha256"]
