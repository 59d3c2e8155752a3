import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import FileMetadataError, LocalEntryNotFoundError
from safetensors.numpy import load_file

import mario_ppo
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.helpers import train_here
from tests.running import rows

TINY = {"encoder": "resnet18", "optimizer": "adam", "consoles": 2, "rollout_steps": 4, "overlap": False}


@pytest.mark.slow
def test_resnet_trains_with_a_ratio_of_one_and_is_scored(tmp_path):
    one_step = {"epochs": 1, "minibatches": 1}
    train_here(tmp_path, 0, total_steps=16, **one_step, clip_range=1e-3, eval_share=1, eval_max_steps=3, **TINY)
    assert [row["clip_fraction"] for row in rows(tmp_path / "metrics.csv")] == ["0", "0"]
    agent = mario_ppo.load(tmp_path)
    assert sum(parameter.numel() for parameter in agent._model.policy.parameters()) > 11e6
    assert rows(tmp_path / "eval.csv")[-1]["greedy_episodes"] == "1"


def download():
    """Skips the test if the Hub gives no answer or is down. A refusal, or any other error, is a failure."""
    try:
        return hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except LocalEntryNotFoundError as error:
        status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
        if isinstance(error.__cause__, FileMetadataError) or (status and status < 500 and status != 429):
            raise
        pytest.skip(f"the Hub cannot be reached: {error.__cause__!r}")


def test_imagenet_weights_are_loaded_on_request(tmp_path):
    expected = load_file(download())["layer3.0.conv1.weight"]
    train_here(tmp_path, 0, pretrained=True, **TINY)
    weights = read_checkpoint(tmp_path / "checkpoints" / "latest.safetensors").weights
    assert np.array_equal(weights["trunk.encoders.0.1.0.layer3.0.conv1.weight"], expected)
