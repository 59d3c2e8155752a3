"""Whole runs on a device that refuses to mix its tensors with the CPU's, so that a stray one fails without a GPU."""

import numpy as np
import pytest
import torch

from mario_ppo.learning import device
from mario_ppo.rollout.collector import Collector
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.helpers import train_here
from tests.parity import REPLAYS
from tests.running import rows
from tests.second_device import DEVICE, second_device

SHORT = {"rollout_steps": 4, "minibatches": 2, "epochs": 1, "max_episode_steps": 3, "native_bfloat16": False}
CASES = {
    "guided": {"stage": 4, "guide_from": str(REPLAYS / "1-4.json"), "overlap": False},
    "options": {"lstm": True, "separate_critic": True, "groups": 2, "objective": "kl-penalty", "optimizer": "amsgrad"}
    | {"normalize_observations": True, "normalize_rewards": True, "terminal_prediction": 1, "reward_prediction": 1},
}


def test_the_second_device_refuses_what_a_gpu_refuses():
    with second_device():
        remote = torch.ones(2, device=DEVICE)
        assert (remote + remote).cpu().tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="same device"):
            remote + torch.ones(2)
        with pytest.raises((RuntimeError, TypeError)):
            remote.numpy()


@pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")  # on this device that does copy
@pytest.mark.parametrize("case", CASES)
def test_collecting_updating_saving_and_resuming_keep_to_the_device(tmp_path, monkeypatch, case):
    def collect_there(collector, orders=None, collect=Collector.collect):
        with second_device():  # with overlap, this is another thread
            return collect(collector, orders)

    values = SHORT | CASES[case]
    train_here(tmp_path / "cpu", 0, total_steps=32, **values)
    monkeypatch.setattr(device, "resolve_device", lambda _: DEVICE)
    monkeypatch.setattr(Collector, "collect", collect_there)
    with second_device():
        for steps in 16, 32:
            assert train_here(tmp_path / "there", 0, total_steps=steps, **values)["device"] == "meta"

    expected, found = (read_checkpoint(tmp_path / run / "checkpoints/latest.safetensors") for run in ("cpu", "there"))
    assert all(np.allclose(found.weights[name], array, atol=1e-4) for name, array in expected.weights.items())
    assert rows(tmp_path / "there" / "episodes.csv") == rows(tmp_path / "cpu" / "episodes.csv") != []
