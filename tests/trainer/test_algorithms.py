"""Whole runs of A3C, DDPG and TD3."""

from unittest import mock

import numpy as np
import pytest

import mario_ppo
from mario_ppo.base.interrupts import Interrupted
from mario_ppo.learning import device
from mario_ppo.learning.off_policy.buffer import ReplayBuffer
from mario_ppo.runs.checkpoint import read_checkpoint
from mario_ppo.runs.display import Plotter
from tests.running import alive, flags, rows, started, summary, wait_for_updates, wait_until
from tests.second_device import DEVICE, second_device

COMMON = {"hidden": 8, "consoles": 2, "rollout_steps": 8, "device": "cpu", "eval_share": 0}
A3C = COMMON | {"algorithm": "a3c", "report_steps": 16}
TD3 = COMMON | {"algorithm": "td3", "env": "Pendulum-v1", "warmup_steps": 16, "replay_batch": 8, "replay_ratio": 0.25}
RUNS = {
    "a3c": A3C | {"height": 24, "width": 32, "lstm": True, "terminal_prediction": 1, "shared_statistics": False},
    "gaussian a3c": A3C | {"env": "Pendulum-v1", "optimizer": "rmsprop"},
    "ddpg": TD3 | {"algorithm": "ddpg", "noise_kind": "ornstein-uhlenbeck", "groups": 2},
    "td3": TD3 | {"parameter_noise": 0.1, "parameter_noise_target": 0.1, "layer_norm": True, "n_steps": 3},
}


def train(folder, steps, **settings):
    with mock.patch.object(Plotter, "draw"):
        return mario_ppo.train(folder, resume=True, total_steps=steps, workers=0, **settings)


def latest(folder):
    return read_checkpoint(folder / "checkpoints" / "latest.safetensors")


def assert_whole(folder):
    """Each update has one row, and the optimiser has taken at least the steps that the rows count."""
    table = rows(folder / "metrics.csv")
    assert [int(row["update"]) for row in table] == list(range(1, summary(folder)["update"] + 1))
    optimizers = latest(folder).training["learner"]["optimizer"]
    taken = sum(int(own.get("step", 10**6)) for name, own in optimizers.items() if name != "actor")
    assert taken >= sum(int(row["gradient_steps"] or 0) for row in table) > 0


@pytest.mark.parametrize("name", RUNS)
def test_it_trains_resumes_is_evaluated_and_loads(tmp_path, cli, name):
    train(tmp_path, 64, **RUNS[name])
    before = latest(tmp_path).weights["actor.weight"]
    assert train(tmp_path, 96, eval_share=1, eval_max_steps=3)["steps"] == 96
    assert_whole(tmp_path)
    assert rows(tmp_path / "eval.csv") and not np.array_equal(latest(tmp_path).weights["actor.weight"], before)
    agent = mario_ppo.load(tmp_path)
    env = agent.make_env()
    assert env.action_space.contains(agent.act(env.reset(seed=0)[0], greedy=True))
    assert f"algorithm {RUNS[name]['algorithm']}" in cli("info", tmp_path)[1]


def test_a3c_resumes_each_actor_learners_consoles(tmp_path):
    for steps in 64, 128:
        train(tmp_path, steps, **RUNS["a3c"])
    learners = latest(tmp_path).training["actor_learners"].values()
    assert [own["rollout"]["steps_taken"] for own in learners] == [32, 32]


def test_ctrl_c_in_the_middle_of_an_update_keeps_the_buffer_of_the_update_before(tmp_path, monkeypatch, caplog):
    def interrupted(buffer, *arguments, draw=ReplayBuffer.draw):
        if buffer.count > 60:
            raise Interrupted(2)
        return draw(buffer, *arguments)

    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(ReplayBuffer, "draw", interrupted)
        train(tmp_path, 1000, **TD3)
    assert steps_in_buffer_after_resuming(tmp_path, 80) == 80
    assert not caplog.text


def steps_in_buffer_after_resuming(folder, steps):
    with mock.patch.object(ReplayBuffer, "resume", autospec=True, side_effect=ReplayBuffer.resume) as resume:
        train(folder, steps)
    return resume.call_args.args[0].has_step.sum()


@pytest.mark.parametrize("name", [pytest.param("ddpg", marks=pytest.mark.slow), "td3"])
def test_a_killed_run_resumes_with_its_buffer(tmp_path, caplog, name):
    with started("train", "--run-dir", tmp_path, *flags(RUNS[name] | {"save_seconds": 0, "workers": 0})) as process:
        wait_for_updates(tmp_path, 6)
        process.kill()
    steps = latest(tmp_path).progress["steps"] + 32
    assert steps_in_buffer_after_resuming(tmp_path, steps) == steps > 100
    assert_whole(tmp_path)
    assert "replay buffer" not in caplog.text


@pytest.mark.slow
def test_a_dead_actor_learner_is_replaced_and_a_killed_a3c_run_resumes(tmp_path):
    def titled(process, title):
        return [child for child in alive(process.children()) if title in " ".join(child.cmdline())]

    def played_by_second():
        return (
            (latest(tmp_path).training.get("actor_learners") or {})
            .get("1", {})
            .get("rollout", {})
            .get("steps_taken", 0)
        )

    with started("train", "--run-dir", tmp_path, *flags(RUNS["a3c"] | {"save_seconds": 0})) as process:
        wait_for_updates(tmp_path, 2)
        before = wait_until(played_by_second)
        (victim,) = titled(process, "mario actor-learner 2")
        victim.kill()
        wait_until(lambda: [child for child in titled(process, "mario actor-learner 2") if child != victim])
        at_death = played_by_second()
        wait_until(lambda: played_by_second() > at_death + 32)
        children = process.children()
        process.kill()
        assert "actor-learner 2 failed (killed by SIGKILL" in process.communicate()[1]
    wait_until(lambda: not alive(children))
    assert at_death >= before
    steps = latest(tmp_path).progress["steps"] + 64
    assert mario_ppo.train(tmp_path, resume=True, total_steps=steps)["steps"] == steps
    assert_whole(tmp_path)


@pytest.mark.slow
def test_an_exported_deterministic_policy_acts_as_the_agent_does(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    train(tmp_path, 64, **RUNS["td3"])
    agent, seen = mario_ppo.load(tmp_path), np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    agent.export(tmp_path / "policy.onnx")
    (actions,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, {"observation": seen})
    assert np.allclose(actions, agent.act(seen), atol=1e-6)


@pytest.mark.slow
def test_a_campaign_compares_the_algorithms(tmp_path, cli):
    settings = flags({"env": "Pendulum-v1", "total_steps": 2100, "hidden": 8, "workers": 0, "eval_share": 0})
    code, table, _ = cli("campaign", "--out", tmp_path, "--sweep", "algorithm=a3c,td3", "--episodes", 2, *settings)
    assert code == 0 and "algorithm=a3c" in table and "algorithm=td3" in table
    assert len(list(tmp_path.glob("runs/*/return.pdf"))) == 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")  # on this device that does copy
@pytest.mark.parametrize("name", ["gaussian a3c", "td3"])
def test_it_keeps_to_its_device(tmp_path, monkeypatch, name):
    train(tmp_path / "cpu", 64, **RUNS[name])
    monkeypatch.setattr(device, "resolve_device", lambda _: DEVICE)
    with second_device():
        assert train(tmp_path / "there", 64, **RUNS[name])["device"] == "meta"
    expected, found = (latest(tmp_path / run).weights for run in ("cpu", "there"))
    assert all(np.allclose(found[key], array, atol=1e-4) for key, array in expected.items())
