import json
from pathlib import Path

import numpy as np
import pytest

import mario_ppo
from mario_ppo.config.choices import choose
from tests.running import rows, run, summary

MIXED = "tests.other_games.games:Mixed-v0"
CONFIGS = Path(__file__).parents[2] / "configs"
TINY = {"height": 8, "width": 8, "encoder": "small", "consoles": 2, "rollout_steps": 8, "minibatches": 2, "epochs": 1}


def playing(*arguments, **values):
    task = choose(flags={"env": MIXED, "env_arg": arguments} | TINY | values).config().task
    env = task.make(range(1), 0, task.spec.allocate(1))
    env.load()
    return env


def test_a_dictionary_becomes_stacked_pictures_and_flat_numbers():
    env = playing(stack=3)
    env.step(np.zeros((1, 2))), env.step(np.zeros((1, 2)))
    seen = {name: array[0] for name, array in env.observations.items()}
    assert (seen["picture"].shape, seen["picture"][:, 0, 0].tolist()) == ((3, 8, 8), [0, 10, 20])
    assert (seen["more.count"].tolist(), seen["more.size"].tolist()) == (np.eye(9)[2].tolist(), [2])


@pytest.mark.parametrize(("action", "paid"), [(-1, 10), (0.5, 25), (7, 30)])
def test_a_continuous_action_is_scaled_to_its_bounds_and_clipped(action, paid):
    assert playing().step(np.array([[action, 0]])).rewards[0] == paid


@pytest.mark.parametrize("ends", [False, True])
def test_a_truncation_keeps_its_last_observation_and_an_ending_does_not(ends):
    env = playing("length=5", f"ends={ends}", frame_skip=3)
    assert not env.step(np.zeros((1, 2))).episodes
    (episode,) = env.step(np.zeros((1, 2))).episodes
    assert (episode.steps, episode.reward, env.observations["more.size"][0, 0]) == (2, 100, 0)
    assert episode.last_observation is None if ends else episode.last_observation["more.size"] == [5]


def test_a_module_is_imported_only_on_the_users_word(cli, tmp_path):
    values = TINY | {"workers": 0, "threads": 1, "lstm": True, "reward_prediction": 1}
    mario_ppo.train(tmp_path, env=MIXED, total_steps=32, **values)
    for command in (
        ("eval", "--checkpoint", tmp_path),
        ("export", "--checkpoint", tmp_path),
        ("train", "--resume", tmp_path),
    ):
        code, _, errors = cli(*command)
        assert (code, f"add --env {MIXED!r}" in errors) == (2, True)
    assert mario_ppo.train(tmp_path, resume=True, env=MIXED, total_steps=64)["update"] == 4
    output = cli("eval", "--checkpoint", tmp_path, "--env", MIXED, "--episodes", 2, "--workers", 0, "--json")[1]
    assert [(score["mode"], score["mean_steps"]) for score in json.loads(output)["results"]] == [
        ("greedy", 3),
        ("sampled", 3),
    ]
    best = max(rows(tmp_path / "eval.csv"), key=lambda row: float(row["greedy_mean_return"]))
    assert json.loads(output)["results"][0]["mean_return"] == pytest.approx(float(best["greedy_mean_return"]))


def test_env_alone_solves_cartpole(cli, tmp_path):
    done = mario_ppo.train(
        tmp_path, env="CartPole-v1", total_steps=100_000, workers=0, threads=1, eval_pause=1, eval_episodes=100
    )
    assert done["solved"]
    assert mario_ppo.load(tmp_path).score("greedy", episodes=20).mean_return >= 475
    assert cli("eval", "--checkpoint", tmp_path, "--mode", "sticky")[0] == 2


@pytest.mark.parametrize(("package", "config"), [("ale_py", "atari"), ("stable_retro", "retro")])
@pytest.mark.slow
def test_an_emulated_game_trains_and_is_scored_with_no_notices(tmp_path, package, config):
    pytest.importorskip(package)
    small = "--consoles 2 --rollout-steps 16 --total-steps 64 --hidden 16 --max-episode-steps 20 --eval-max-steps 10"
    done = run("train", "--config", CONFIGS / f"{config}.toml", "--run-dir", tmp_path, *small.split())
    assert done.returncode == 0, done.stderr
    assert all(line.startswith(("Training on", "steps ")) for line in done.stderr.splitlines()), done.stderr
    assert (summary(tmp_path)["steps"], len(rows(tmp_path / "episodes.csv"))) == (64, 2)
    assert rows(tmp_path / "eval.csv")[-1]["greedy_episodes"] == "8"
