"""The options in whole runs: they resume exactly, and the evaluator, eval and export take them."""

import json

import numpy as np
import pytest

import mario_ppo
from mario_ppo.evaluation.scoring import Player, play_out
from tests.helpers import train_here
from tests.running import outcome, rows

MIXES = {
    "recurrent": {"lstm": True, "separate_critic": True, "critic_lr": 1e-4, "objective": "kl-penalty"}
    | {"normalize_observations": True, "normalize_rewards": True, "optimizer": "amsgrad", "colour": "rgb"}
    | {"bfloat16": True},
    "auxiliary": {"reward_prediction": 1, "terminal_prediction": 1, "objective": "adaptive-clip", "encoder": "impala"}
    | {"value_loss": "clipped", "stop_kl": 0.01, "optimizer": "rmsprop", "view": "retina", "overlap": False},
}


@pytest.mark.parametrize("name", ["recurrent", pytest.param("auxiliary", marks=pytest.mark.slow)])
def test_a_run_with_options_resumes_exactly_and_is_scored(cli, tmp_path, name):
    train_here(tmp_path / "whole", 6, **MIXES[name])
    train_here(tmp_path / "broken", 3, **MIXES[name])
    mario_ppo.train(tmp_path / "broken", resume=True, total_steps=6 * 64, eval_share=1, eval_max_steps=5)
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")
    assert rows(tmp_path / "broken" / "eval.csv")[-1]["update"] == "6"
    columns = {"kl_weight"} if name == "recurrent" else {"clip_range", "reward_prediction_loss"}
    assert all(row[column] for row in rows(tmp_path / "whole" / "metrics.csv") for column in columns)

    words = "--world", 1, "--stage", 3, "--mode", "sampled", "--episodes", 1, "--json"
    (score,) = json.loads(cli("eval", "--checkpoint", tmp_path / "broken", *words)[1])["results"]
    assert (score["mean_steps"] > 0, score["helped_by_ram"]) == (True, False)


def test_a_recurrent_policy_is_exported_with_its_memory(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    train_here(tmp_path / "run", 2, lstm=True, normalize_observations=True, max_episode_steps=30)
    agent = mario_ppo.load(tmp_path / "run")
    agent.export(tmp_path / "p.onnx")
    session, task = onnxruntime.InferenceSession(tmp_path / "p.onnx"), agent._model.config.task
    env, memory = task.make(range(1), 0, task.spec.allocate(1)), np.zeros((1, 1, 16), np.float32)
    env.load()

    def compare(choice):
        _, value, memory[:] = session.run(None, env.observations | {"memory": memory})
        assert np.allclose(value, choice.values, atol=1e-4)

    assert play_out(env, Player(agent._model.policy, "sampled", 0, 1), compare)[0].steps > 10
    assert memory.any()
