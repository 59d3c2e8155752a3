import dataclasses
import json

import gymnasium
import numpy as np
import pytest
import torch

import mario_ppo
from mario_ppo.game.actions import ACTION_SETS
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.helpers import train_here
from tests.other_games.test_other_games import MIXED, TINY


def play(agent, env, seed=0, limit=None):
    """A greedy episode's actions, its return, and whether it ended for good."""
    (observation, _), actions, total = env.reset(seed=seed), [], 0.0
    agent.reset()
    while True:
        assert observation in env.observation_space
        actions.append(agent.act(observation, greedy=True))
        observation, reward, terminated, truncated, _ = env.step(actions[-1])
        total += reward
        if terminated or truncated or len(actions) == limit:
            return actions, total, terminated


def buttons(agent, actions):
    return [ACTION_SETS[agent.settings["actions"]][action] for action in actions]


def watched(agent, path, **how):
    agent.watch(save_replay=path, **how)
    return json.loads(path.read_text())["buttons"]


def test_a_loop_plays_the_episode_that_eval_plays(cli, tmp_path):
    agent = mario_ppo.load("builtin:stages", stage="1-1")
    actions, total, terminated = play(agent, agent.make_env(stage="1-1"))
    words = "--checkpoint builtin:stages --stages 1-1 --mode greedy --json --save-replay"
    (score,) = json.loads(cli("eval", *words.split(), tmp_path / "r.json")[1])["results"]
    assert buttons(agent, actions) == json.loads((tmp_path / "r.json").read_text())["buttons"]
    assert (terminated, len(actions), total) == (True, score["mean_steps"], pytest.approx(score["mean_return"]))


@pytest.fixture(scope="module")
def recurrent(tmp_path_factory):
    """Its actions depend mostly on its memory."""
    folder = tmp_path_factory.mktemp("recurrent")
    train_here(folder, 0, lstm=True, past_actions=0, hidden=32)
    checkpoint = read_checkpoint(folder / "checkpoints" / "latest.safetensors")
    weights = {name: array * (0.02 if ".encoders." in name else 4) for name, array in checkpoint.weights.items()}
    (folder / "model").write_bytes(dataclasses.replace(checkpoint, weights=weights).to_bytes())
    return folder / "model"


def test_a_recurrent_agent_remembers_until_it_is_reset(recurrent, tmp_path):
    agent = mario_ppo.load(recurrent)
    env = agent.make_env()
    first = play(agent, env, limit=30)[0]
    assert buttons(agent, first) == watched(agent, tmp_path / "r.json", max_steps=30)
    assert play(agent, env, limit=30)[0] == first

    pair = np.stack([env.reset()[0]] * 2)
    with pytest.raises(mario_ppo.InputError, match="remembers 1 episodes, not 2"):
        agent.act(pair)
    agent.reset()
    fresh = [agent.act(pair, greedy=True)[0] for _ in range(15)]
    agent.reset([True, False])
    forgetful, mindful = np.transpose([agent.act(pair, greedy=True) for _ in range(15)]).tolist()
    assert forgetful == fresh != mindful
    with pytest.raises(mario_ppo.InputError, match="give 2 booleans"):
        agent.reset([0])


def test_sampling_follows_the_seed_and_goes_on_over_a_reset(hasty):
    agent = mario_ppo.load(hasty)
    batch = {name: np.stack([part] * 400) for name, part in agent.make_env().reset()[0].items()}

    def sampled(**how):
        agent.reset(**how)
        return agent.act(batch).tolist()

    assert sampled(seed=1) == sampled(seed=1) != sampled()
    assert np.mean(np.equal(sampled(), 1)) == pytest.approx(np.e**3 / (np.e**3 + np.e + 5), abs=0.08)


def test_a_wrong_observation_is_refused_with_what_is_wanted(hasty):
    agent = mario_ppo.load(hasty)
    good, info = agent.make_env().reset()
    frames = good["frames"]
    for bad in frames, (good, info), None, *(good | {"frames": f} for f in (frames / 255, frames.T, frames[None])):
        with pytest.raises(mario_ppo.InputError, match=r"reads frames as uint8 \(4, 24, 32\).*make_env"):
            agent.act(bad)


def test_the_originals_checkpoint_plays_in_a_loop_whatever_its_name(tmp_path):
    torch.manual_seed(0)
    layers = {f"conv{n}": torch.nn.Conv2d(4 if n == 1 else 32, 32, 3) for n in (1, 2, 3, 4)}
    sizes = {"linear": (1152, 512), "actor_linear": (512, 7), "critic_linear": (512, 1)}
    layers |= {name: torch.nn.Linear(*size) for name, size in sizes.items()}
    torch.save(torch.nn.ModuleDict(layers).state_dict(), tmp_path / "renamed")
    agent = mario_ppo.load(tmp_path / "renamed", stage="2-1")
    actions = play(agent, agent.make_env(), limit=10)[0]
    assert (agent.stages, buttons(agent, actions)) == (["2-1"], watched(agent, tmp_path / "r.json", max_steps=10))


@pytest.mark.parametrize(("game", "ends"), [("CartPole-v1", True), ("Pendulum-v1", False), (MIXED, False)])
def test_a_loop_plays_another_games_scored_episode(tmp_path, game, ends):
    mario_ppo.train(tmp_path, env=game, total_steps=16, workers=0, threads=1, eval_share=0, **TINY)
    agent = mario_ppo.load(tmp_path, env=game)
    env, score = agent.make_env(), agent.score("greedy", episodes=1, seed=5)
    actions, total, terminated = play(agent, env, seed=5)
    assert (len(actions), total, terminated) == (score.mean_steps, pytest.approx(score.mean_return), ends)
    assert actions[0] in env.action_space
    assert isinstance(env, gymnasium.Env)


def test_a_run_starts_from_the_built_in_model_of_its_stage(tmp_path):
    small = {"consoles": 4, "workers": 0, "threads": 1, "eval_share": 0, "total_steps": 0}
    mario_ppo.train(tmp_path / "run", init_from="builtin:stages", world=2, stage=3, **small)
    started, built_in = mario_ppo.load(tmp_path / "run"), mario_ppo.load("builtin:stages", stage="2-3")
    assert started.stages == ["2-3"]
    assert play(started, started.make_env(), limit=40) == play(built_in, built_in.make_env(), limit=40)
    with pytest.raises(mario_ppo.InputError, match="a model for each of 32 stages"):
        mario_ppo.train(tmp_path / "two", init_from="builtin:stages", stages="1-1,1-2", **small)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        *(("score", {"episodes": value}) for value in (1.5, 0, True, "3", None)),
        *(("score", {name: 0.5}) for name in ("seed", "workers")),
        ("score", {"assist_until_x": 1.5, "assist": "a"}),
        ("watch", {"max_steps": -1, "save_replay": "a.json"}),
        ("watch", {"video": True}),
        ("reset", {"seed": -1}),
        ("export", {"path": None}),
    ],
)
def test_a_bad_argument_is_named(hasty, method, arguments):
    with pytest.raises(mario_ppo.InputError, match=f"^{next(iter(arguments))} cannot be .*: give a"):
        getattr(mario_ppo.load(hasty), method)(**arguments)


@pytest.mark.parametrize(
    ("value", "cause"), [(True, "frames as bool"), (256, "outside 0 to 255"), (-1, "outside 0 to 255")]
)
def test_frames_that_are_no_bytes_are_refused(hasty, value, cause):
    agent = mario_ppo.load(hasty)
    observation, _ = agent.make_env().reset(seed=0)
    with pytest.raises(mario_ppo.InputError, match=cause):
        agent.act(observation | {"frames": np.full(observation["frames"].shape, value)})
