import json

import numpy as np
import pytest

import mario_ppo
from mario_ppo.evaluation.scoring import Player, play_out
from tests.helpers import train_here

onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.parametrize(
    "values",
    [
        {"height": 48, "width": 64, "hidden": 32},
        pytest.param({"encoder": "classic", "past_actions": 0}, marks=pytest.mark.slow),
    ],
)
def test_the_exported_model_picks_the_same_actions_over_a_whole_episode(cli, tmp_path, values):
    train_here(tmp_path / "run", 15, **values)
    assert cli("export", "--checkpoint", tmp_path / "run", "--out", tmp_path / "p.onnx")[0] == 0
    session = onnxruntime.InferenceSession(tmp_path / "p.onnx")
    agent = mario_ppo.load(tmp_path / "run")
    task = agent._model.task("1-3", "sampled", "native")
    env = task.make(range(1), 0, task.spec.allocate(1))
    env.load()

    def compare(choice):
        log_probabilities, value = session.run(None, env.observations)
        assert log_probabilities.argmax() == choice.log_probs.argmax()
        assert np.allclose(log_probabilities, choice.log_probs, atol=1e-4)
        assert np.allclose(value, choice.values, atol=1e-4)

    (episode,) = play_out(env, Player(agent._model.policy, "sampled", 0, 1), compare)
    assert episode.steps > 20
    assert session.run(None, task.spec.allocate(5))[0].shape == (5, 7)


@pytest.mark.parametrize(
    ("view", "colour"), [pytest.param("plain", "ink", marks=pytest.mark.slow), ("wide-lens", "motion")]
)
def test_the_metadata_is_enough_to_rebuild_the_observation(tmp_path, view, colour):
    train_here(tmp_path / "run", 0, height=48, width=64, view=view, colour=colour)
    agent = mario_ppo.load(tmp_path / "run")
    agent.export(tmp_path / "p.onnx")
    stored = onnxruntime.InferenceSession(tmp_path / "p.onnx").get_modelmeta().custom_metadata_map
    shades, observation = json.loads(stored["shades"]), json.loads(stored["observation"])
    task = agent._model.task("1-1", "greedy", "native")
    env = task.make(range(1), 0, task.spec.allocate(1))
    env.load()

    screen = env.screen(0)[observation["crop_top"] : -observation["crop_bottom"]]
    shaded = np.array([[shades[pixel.tobytes().hex()][0] for pixel in line] for line in screen])
    means = shaded.reshape(48, 4, 64, 4).mean((1, 3))
    if view != "plain":
        retina = json.loads(stored["retina"])
        is_mario = np.any([(screen == list(bytes.fromhex(each))).all(-1) for each in retina["colours"]], axis=0)
        y, x = np.floor(np.argwhere(is_mario).mean(0) + 0.5).astype(int)
        right, down = np.moveaxis(retina["offsets"], -1, 0)
        means = np.pad(shaded, 200)[200 + y + down, 200 + x + right].mean(-1)
    assert np.array_equal(np.floor(means + 0.5), env.observations["frames"][0, 0])
    assert json.loads(stored["actions"])[2] == {"name": "right+A+B", "buttons": 131}
    assert mario_ppo.__path__[0].encode() not in (tmp_path / "p.onnx").read_bytes()
