import contextlib
import json
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, Tuple

import mario_ppo
from mario_ppo.config.choices import choose
from tests.other_games.games import Showing
from tests.running import rows, run, summary

GAMES = "tests.other_games.games:"
MIXED = f"{GAMES}Mixed-v0"
ALONE = {"workers": 0, "threads": 1, "eval_share": 0}
RETRO = {"env": "retro/Airstriker-Genesis-v0", "env_buttons": ["B"]}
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


@pytest.mark.parametrize(("limit", "ends", "cut_short"), [(2, False, True), (3, False, False), (3, True, False)])
def test_only_our_own_limit_cuts_an_episode_short(limit, ends, cut_short):
    env = playing("length=3", f"ends={ends}", max_episode_steps=limit)
    (episode,) = [env.step(np.zeros((1, 2))) for _ in range(limit)][-1].episodes
    assert episode.cut_short is cut_short


def planes(*shades, side=10):
    return np.uint8(shades)[:, None, None] * np.ones((side, side), np.uint8)


@pytest.mark.parametrize(
    ("high", "value", "expected"),
    [
        (1, planes(0, 1, 0).T, planes(0, 1, 0).T.ravel()),  # codes
        (12, planes(7)[0], planes(7).ravel()),
        (1, np.full((10, 20), 0.125, np.float32), np.full(200, 0.125)),  # a table
        (255, planes(255, 0, 0).T, planes(76, side=8)),  # red
        (255, planes(1, 2, 3), planes(1, 2, 3, side=8)),  # three moments
        (255, planes(*range(6)), planes(*range(6), side=8)),
        (255, planes(*range(20), side=24), planes(*range(20), side=8)),
        (255, planes(1, 2, 3, 4)[..., None], planes(1, 2, 3, 4, side=8)),  # stacked, with a channel each
        (255, np.stack([planes(255, 0, 0).T, planes(9, 9, 9).T]), planes(76, 9, side=8)),
        (1, np.full((32, 32), 0.2, np.float32), planes(51, side=8)),
        (255, np.full((32, 32, 3), 51.0), planes(51, side=8)),
    ],
)
def test_bounds_and_shape_tell_a_picture_from_numbers(monkeypatch, high, value, expected):
    space, name = Box(0, high, value.shape, value.dtype), f"Showing{id(value)}-v0"
    spec = gymnasium.envs.registration.EnvSpec(name, lambda: Showing(Tuple([space, Discrete(1)]), (value, 0)))
    monkeypatch.setitem(gymnasium.registry, name, spec)
    seen = playing(env=name, stack=1).observations
    assert np.array_equal(seen["0"][0] if expected.ndim == 3 else seen["observation"][0, :-1], expected)


def test_a_grid_of_codes_is_learned(tmp_path):
    doors = f"{GAMES}Doors-v0"
    mario_ppo.train(tmp_path, env=doors, consoles=4, rollout_steps=64, epochs=2, total_steps=768, **ALONE)
    assert mario_ppo.load(tmp_path, env=doors).score("greedy", episodes=12).mean_return == 1


@pytest.mark.parametrize("argument", ["dtype=float16", "dtype=float32", "dtype=float64", "limit=1e18"])
def test_huge_bounds_count_as_none(argument):
    assert playing(argument, env=f"{GAMES}Dial-v0").step(np.float32([[2.5]])).rewards[0] == 2.5


def test_with_huge_bounds_ppo_trains_and_td3_names_them(tmp_path):
    dial = f"{GAMES}Dial-v0"
    mario_ppo.train(tmp_path / "ppo", env=dial, total_steps=64, **TINY | ALONE)
    assert 0 < mario_ppo.load(tmp_path / "ppo", env=dial).score("greedy", episodes=1).mean_return < 10
    with pytest.raises(mario_ppo.InputError, match="needs continuous actions with bounds"):
        mario_ppo.train(tmp_path / "td3", env=dial, algorithm="td3")


def test_a_checkpoint_of_release_1_reads_its_spaces_as_it_did():
    agent = mario_ppo.load(Path(__file__).with_name("jumble.safetensors"), env=f"{GAMES}Jumble-v0")
    assert agent.score("greedy", episodes=1).mean_return == pytest.approx(-3_603_517_952, rel=1e-4)


def test_a_game_that_cannot_start_is_one_line_before_training(cli, tmp_path):
    code, _, errors = cli("train", "--env", f"{GAMES}Unstartable-v0", "--run-dir", tmp_path / "run")
    assert (code, errors.count("\n"), "no level file" in errors, (tmp_path / "run").exists()) == (2, 1, True, False)


@pytest.mark.parametrize(
    ("package", "values", "rate"),
    [
        ("gymnasium", {"env": "Pendulum-v1"}, 30),
        ("gymnasium", {"env": "CartPole-v1", "frame_skip": 2}, 25),
        ("ale_py", {"env": "ALE/Pong-v5"}, 15),
        ("ale_py", {"env": "Pong-v4"}, 20),  # which skips 2 to 4 frames
        ("ale_py", {"env": "PongNoFrameskip-v4", "frame_skip": 5}, 12),
        ("stable_retro", RETRO | {"frame_skip": 4}, 15),
    ],
)
def test_steps_follow_the_games_own_time(package, values, rate):
    pytest.importorskip(package)
    with contextlib.closing(playing(**values)) as env:
        assert env.steps_per_second == rate


def test_atari_loads_its_rom_once_and_its_episodes_follow_from_the_seed(monkeypatch):
    ale = pytest.importorskip("ale_py")
    env, loads, load_game = (
        playing(env="ALE/Pong-v5", max_episode_steps=25, stack=1, height=84),
        [],
        ale.AtariEnv.load_game,
    )
    monkeypatch.setattr(ale.AtariEnv, "load_game", lambda game: loads.append(load_game(game)))

    def play():
        return [
            (env.step(np.array([2 + step % 2])), env.observations["observation"].tobytes())[1] for step in range(75)
        ]

    first, states = play(), env.states()
    assert not loads and first[25:50] != first[50:]
    env.load(states)
    resumed = play()
    env.load()
    assert play() == first != resumed
    env.load(states)
    assert play() == resumed


def test_retro_shows_its_ram_and_refuses_what_it_cannot_do():
    pytest.importorskip("stable_retro")
    with contextlib.closing(playing("obs_type=RAM", **RETRO)) as env:
        env.step(np.array([0]))
        assert env.observations["observation"].shape == (1, 65536) and env.observations["observation"].any()
    for argument, words in ("players=2", "only the first player's pad"), ("obs_type=sound", "give IMAGE or RAM"):
        with pytest.raises(mario_ppo.InputError, match=words):
            playing(argument, **RETRO)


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


@pytest.mark.parametrize(
    ("package", "config", "more"),
    [
        ("ale_py", "atari", ""),
        ("ale_py", "atari", "--env PongNoFrameskip-v4"),
        ("stable_retro", "retro", ""),
        ("stable_retro", "retro", "--env-arg obs_type=RAM"),
    ],
)
@pytest.mark.slow
def test_an_emulated_game_trains_and_is_scored_with_no_notices(tmp_path, package, config, more):
    pytest.importorskip(package)
    small = "--consoles 2 --rollout-steps 16 --total-steps 64 --hidden 16 --max-episode-steps 20 --eval-max-steps 10"
    done = run("train", "--config", CONFIGS / f"{config}.toml", "--run-dir", tmp_path, *small.split(), *more.split())
    assert done.returncode == 0, done.stderr
    assert all(line.startswith(("Training on", "steps ")) for line in done.stderr.splitlines()), done.stderr
    assert (summary(tmp_path)["steps"], len(rows(tmp_path / "episodes.csv"))) == (64, 2)
    assert rows(tmp_path / "eval.csv")[-1]["greedy_episodes"] == "8"


def test_the_random_player_scores_as_chance_does(tmp_path, capsys):
    (config := tmp_path / "cart.toml").write_text('env = "CartPole-v1"')
    runpy.run_path(CONFIGS.parent / "benchmarks" / "random_player.py")["main"](config, "100")
    assert 18 < float(capsys.readouterr().out.split()[0]) < 27  # the pole falls after about 22 steps
