"""The environment in other people's libraries, and the examples on its page."""

import copy
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import FrameStackObservation, GrayscaleObservation, ResizeObservation

import mario_ppo.gym
from mario_ppo.emulator.legacy import import_nes_py

ID = "mario_ppo.gym:MarioPPO-v0"
PAGE = (Path(__file__).parents[2] / "docs" / "gymnasium.md").read_text(encoding="utf-8")


def example(words):
    """Runs the page's example that has these words, and gives its variables."""
    (code,) = (code for code in re.findall(r"```python\n(.*?)```", PAGE, re.S) if words in code)
    exec(code, names := {})
    return names


@pytest.mark.parametrize("settings", [{}, {"preset": "classic"}, {"observation": "screen"}], ids=str)
def test_both_checkers_pass(settings, recwarn):
    import_nes_py()  # silently, before Stable-Baselines3 sets off gym's notice
    checker = pytest.importorskip("stable_baselines3.common.env_checker")
    recwarn.clear()
    check_env(gymnasium.make(ID, render_mode="rgb_array", **settings).unwrapped)
    checker.check_env(gymnasium.make(ID, **settings))
    assert [str(warning.message) for warning in recwarn] == []


def test_stable_baselines3s_usual_wrappers():
    pytest.importorskip("stable_baselines3")
    from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv, WarpFrame
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize, VecTransposeImage

    settings = {"observation": "screen", "frame_skip": 1, "stall_steps": 12}
    envs = make_vec_env(ID, 2, 0, env_kwargs=settings, wrapper_class=lambda env: WarpFrame(MaxAndSkipEnv(env)))
    envs = VecNormalize(VecTransposeImage(VecFrameStack(envs, 4)), norm_obs=False)
    assert envs.reset().shape == (2, 4, 84, 84)
    *_, ended, infos = [envs.step(np.array([0, 0])) for _ in range(3)][-1]
    assert ended.all() and infos[0]["TimeLimit.truncated"] and infos[0]["episode"]["l"] == 12


def test_the_vector_environment_under_stable_baselines3():
    pytest.importorskip("stable_baselines3")
    from mario_ppo.gym.sb3 import make_vec_env

    def play(seed):
        envs.seed(seed)
        envs.reset()
        return [envs.step(np.array([0, 1])) for _ in range(50)]

    envs = make_vec_env(2, stall_steps=5, render_mode="rgb_array")
    steps = play(seed=1)
    observations, _, ended, (stalled, _) = steps[4]
    assert ended.tolist() == [True, False] and stalled["TimeLimit.truncated"] and stalled["episode"]["l"] == 5
    assert stalled["terminal_observation"].shape == observations[0].shape
    died = next(infos[1] for _, _, ended, infos in steps if ended[1])
    assert (died["TimeLimit.truncated"], died["is_success"], died["x"] > 250) == (False, False, True)
    assert np.array_equal(play(seed=1)[-1][0], steps[-1][0]) and envs.render().shape[2] == 3


def test_gymnasiums_vector_wrappers():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(ID, num_envs=2, stall_steps=3))
    envs = gymnasium.wrappers.vector.DictInfoToList(envs)
    envs.reset(seed=0)
    infos = [envs.step([0, 0]) for _ in range(3)][-1][4]
    assert [(info["episode"]["l"], info["status"]) for info in infos] == [(3, "small")] * 2


def test_the_tutorials_lines_run_with_our_import():
    names = example("JoypadSpace")
    assert names["gym_super_mario_bros"] is mario_ppo.gym
    assert (names["screen"].shape, names["env"].action_space.n, names["info"]["x_pos"]) == ((240, 256, 3), 2, 40)


def test_the_recipe_under_stable_baselines3s_dummy_vec_env():
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    envs = vec_env.DummyVecEnv([lambda: example("JoypadSpace")["env"]] * 2)
    envs.seed(1)
    assert envs.reset().shape == (2, 240, 256, 3)
    infos = [envs.step(np.array([0, 1])) for _ in range(20)][-1][3]
    assert infos[0]["x_pos"] > 40 and infos[0]["y_pos"] < infos[1]["y_pos"]
    assert envs.get_images()[0].shape == (240, 256, 3)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped", "ignore:.*the `seed` function")
def test_the_recipe_under_gymnasiums_wrappers_and_checker():
    env = example("JoypadSpace")["env"]
    check_env(env)
    env = FrameStackObservation(ResizeObservation(GrayscaleObservation(env), (84, 84)), 4)
    assert env.reset(seed=1)[0].shape == copy.deepcopy(env).step(1)[0].shape == (4, 84, 84)


def test_the_example_without_wrappers():
    assert example('preset="classic"')["observation"].shape == (4, 84, 84)


def test_the_planning_example_gets_past_the_first_enemy():
    assert example("set_state")["info"]["x_pos"] > 400
