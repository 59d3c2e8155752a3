import importlib.metadata
import importlib.util

import numpy as np
import pytest
import torch

import mario_ppo
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.helpers import train_here
from tests.running import rows

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("timm"), reason="needs the resnet extra")

TINY = {"encoder": "resnet18", "optimizer": "adam", "consoles": 2, "rollout_steps": 4, "overlap": False}


@pytest.fixture(scope="module")
def timm():
    """PyPI's torchvision cannot load its detection operators into a CPU build of torch. timm uses none of them."""
    if torch.__version__.endswith("+cpu") and "+" not in importlib.metadata.version("torchvision"):
        for name in "nms", "qnms":
            torch.library.define(f"torchvision::{name}", "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")
    return importlib.import_module("timm")


def test_resnet_trains_with_a_ratio_of_one_and_is_scored(timm, tmp_path):
    one_step = {"epochs": 1, "minibatches": 1}
    train_here(tmp_path, 0, total_steps=16, **one_step, clip_range=1e-3, eval_share=1, eval_max_steps=3, **TINY)
    assert [row["clip_fraction"] for row in rows(tmp_path / "metrics.csv")] == ["0", "0"]
    agent = mario_ppo.load(tmp_path)
    assert sum(parameter.numel() for parameter in agent._model.policy.parameters()) > 11e6
    assert rows(tmp_path / "eval.csv")[-1]["greedy_episodes"] == "1"


def test_imagenet_weights_are_loaded_on_request(timm, tmp_path):
    try:
        expected = timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict()["layer3.0.conv1.weight"]
    except Exception as error:
        pytest.skip(f"the weights cannot be downloaded: {type(error).__name__}")
    train_here(tmp_path, 0, pretrained=True, **TINY)
    weights = read_checkpoint(tmp_path / "checkpoints" / "latest.safetensors").weights
    assert np.array_equal(weights["trunk.encoders.0.1.0.layer3.0.conv1.weight"], expected)
