import numpy as np
import pytest
import torch

import mario_ppo
from mario_ppo.runs.checkpoint import read_checkpoint


def test_an_exported_checkpoint_is_small_and_plays_as_its_source(cli, hasty, tmp_path):
    assert cli("export", "--checkpoint", hasty, "--out", small := tmp_path / "small.safetensors")[0] == 0
    assert small.stat().st_size < 0.6 * hasty.stat().st_size and read_checkpoint(small).training is None
    assert mario_ppo.load(small).score("greedy") == mario_ppo.load(hasty).score("greedy")


def test_sharpness_is_a_temperature_and_leaves_the_weights_as_they_were_trained(cli, hasty, tmp_path):
    first, second = tmp_path / "3.safetensors", tmp_path / "2.safetensors"
    assert cli("export", "--checkpoint", hasty, "--out", first, "--sharpness", 3)[0] == 0
    assert cli("export", "--checkpoint", first, "--out", second, "--sharpness", 2)[0] == 0
    trained, stored = read_checkpoint(hasty).weights["actor.bias"], read_checkpoint(second)
    assert (stored.weights["actor.bias"].tolist(), stored.temperature) == (trained.tolist(), 0.5)
    policies = [mario_ppo.load(path)._model.policy for path in (first, second)]
    seen = {name: torch.from_numpy(part) for name, part in policies[0].spec.allocate(1).items()}
    odds = [policy(seen).distribution.log_probs.diff() for policy in policies]
    torch.testing.assert_close(2 * odds[0], 3 * odds[1])


@pytest.mark.parametrize(
    ("out", "cause"),
    [("there.safetensors", "exists already"), ("a.pt", "end the name in"), ("a.onnx", "is for a .safetensors file")],
)
def test_a_bad_export_writes_nothing(cli, hasty, tmp_path, out, cause):
    (tmp_path / "there.safetensors").write_text("kept")
    code, _, errors = cli("export", "--checkpoint", hasty, "--out", tmp_path / out, "--sharpness", 2)
    assert (code, cause in errors) == (2, True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]


def test_continuous_actions_are_never_scaled(cli, tmp_path):
    short = "--total-steps", 0, "--workers", 0, "--eval-share", 0
    assert cli("train", "--env", "Pendulum-v1", "--run-dir", tmp_path / "run", *short)[0] == 0
    code, _, errors = cli(
        "export", "--checkpoint", tmp_path / "run", "--out", tmp_path / "a.safetensors", "--sharpness", 2
    )
    assert (code, "cannot be sharpened" in errors) == (2, True)


def test_the_default_network_is_stored_in_under_a_megabyte_with_the_weights_that_were_scored(cli, tmp_path):
    model = tmp_path / "model.safetensors"
    short = "--total-steps", 2048, "--workers", 0, "--eval-max-steps", 5
    assert cli("train", "--byte-weights", "--eval-half", "--run-dir", tmp_path / "run", *short)[0] == 0
    best = tmp_path / "run" / "checkpoints" / "best.safetensors"
    assert cli("export", "--checkpoint", best, "--out", model)[0] == 0
    assert model.stat().st_size < 1e6
    np.testing.assert_equal(read_checkpoint(model).weights, read_checkpoint(best).weights)
    assert mario_ppo.load(model).score("greedy") == mario_ppo.load(best).score("greedy")
