import contextlib
import importlib
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import mario_ppo.gym
from mario_ppo import InputError
from mario_ppo.emulator.legacy import import_nes_py
from mario_ppo.game.actions import ACTION_SETS
from mario_ppo.game.replay import read_replay
from mario_ppo.gym import JoypadSpace
from tests.gym.their_game import IS_VERSION_7, their_game
from tests.parity import REPLAYS

ID = "mario_ppo.gym:MarioPPO-v0"
CALM = {"idle_frames": 0, "sticky": 0, "actions": "complex"}
STOCK_ID = "SuperMarioBros-1-1-v0"
PAGE = (Path(__file__).parents[2] / "docs" / "gymnasium.md").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", [{}, {"preset": "classic"}, {"past_actions": 2, "world": 2, "stage": 2}], ids=str)
def test_gymnasiums_checker_passes(settings):
    env = gymnasium.make(ID, render_mode="rgb_array", **settings).unwrapped
    check_env(env)
    assert env.render().shape == (240, 256, 3)


def test_a_clear_terminates_and_shows_the_last_picture():
    env = gymnasium.make(ID, world=1, stage=4, **CALM)
    first, _ = env.reset(seed=0)
    steps = [env.step(ACTION_SETS["complex"].index(byte)) for byte in read_replay(REPLAYS / "1-4.json").buttons]
    observation, _, terminated, truncated, info = steps[-1]
    assert (terminated, truncated, info["x"], info["cleared"], info["flag_get"]) == (True, False, 2260, True, True)
    assert not any(step[2] for step in steps[:-1])
    assert not np.array_equal(observation, first)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_the_vector_env_is_gymnasiums_own_vector_of_single_ones(mode):
    options = {"num_envs": 3, "stall_steps": 4, "past_actions": 1, **CALM}
    ours = gymnasium.make_vec(ID, autoreset_mode=mode, **options)
    theirs = gymnasium.make_vec(ID, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert data_equivalence(ours.reset(seed=[1, 2, 3])[0], theirs.reset(seed=[1, 2, 3])[0], exact=True)
    truncations = 0
    for actions in np.random.default_rng(0).choice([0, 0, 6, 3], size=(40, 3)):
        (*mine, info), (*expected, their_info) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal(mine, expected)
        np.testing.assert_equal(by_environment(info), by_environment(their_info))
        truncations += mine[3].sum()
        if mode == "Disabled" and mine[3].any():
            ours.reset(options={"reset_mask": mine[3]}), theirs.reset(options={"reset_mask": mine[3]})
    assert truncations > 3


def by_environment(info):
    """Without the values that its masks leave out."""
    return {
        key: by_environment(info[key])
        if key == "final_info"
        else {i: info[key][i] for i in info[f"_{key}"].nonzero()[0]}
        for key in public(info)
    }


def public(names):
    return {name for name in names if not name.startswith("_")}


@pytest.mark.parametrize("make", [lambda: mario_ppo.gym.make(STOCK_ID), lambda: gymnasium.make(ID, stall_steps=2)])
def test_a_step_after_the_end_asks_for_a_reset(make):
    env = make()
    env.reset(seed=0)
    while not any(env.step(130 if env.action_space.n == 256 else 0)[2:4]):  # into the first enemy, or standing still
        pass
    for kind in ValueError, InputError:
        with pytest.raises(kind, match=r"call reset\(\)"):
            env.step(0)
    env.reset()
    assert not any(env.step(0)[2:4])


def test_every_public_name_of_gym_super_mario_bros_is_there_or_is_refused_and_on_the_page():
    import_nes_py()
    stock, env = importlib.import_module("gym_super_mario_bros"), mario_ppo.gym.make(STOCK_ID)
    actions, wrappers = (
        importlib.import_module("gym_super_mario_bros.actions"),
        importlib.import_module("nes_py.wrappers"),
    )
    with contextlib.closing(their_game(1, 1)) as game:
        joypad = wrappers.JoypadSpace(game, actions.RIGHT_ONLY)
        pairs = [(stock, mario_ppo.gym), (game, env), (game, env.unwrapped), (joypad, JoypadSpace(env, [["A"]]))]
        if IS_VERSION_7:
            pairs.append((stock.SuperMarioBrosRandomStagesEnv, mario_ppo.gym.SuperMarioBrosRandomStagesEnv()))
        for theirs, ours in pairs:
            for name in public(dir(theirs)):
                try:
                    getattr(ours, name)
                except AttributeError as error:
                    assert f"{name} is not offered" in str(error)
                    assert f"`{name}`" in PAGE.partition("are not offered")[0].rpartition("\n- ")[2] or not IS_VERSION_7
    assert all(getattr(mario_ppo.gym.actions, name) == getattr(actions, name) for name in public(dir(actions)))


def test_the_stand_ins_names_have_the_stock_values():
    import_nes_py()
    their_joypad, moves = importlib.import_module("nes_py.wrappers").JoypadSpace, mario_ppo.gym.actions.COMPLEX_MOVEMENT
    env = mario_ppo.gym.make(STOCK_ID)
    with contextlib.closing(their_game(1, 1)) as game:
        assert env.unwrapped.ram[0x86] == 40 and np.array_equal(env.screen, game.screen)
        assert (env.seed(3), env.seed(), env.done, env.spec.id) == ([3], [], game.done, STOCK_ID)
        assert (env.reward_range, env.is_single_stage_env) == (game.reward_range, game.is_single_stage_env)
        assert game.metadata.keys() <= env.metadata.keys() and JoypadSpace.buttons() == their_joypad.buttons()
        for ours, theirs in (env, game), (JoypadSpace(env, moves), their_joypad(game, moves)):
            assert ours.get_action_meanings() == theirs.get_action_meanings()
            assert ours.get_keys_to_action() == theirs.get_keys_to_action()
    under_theirs = their_joypad(env, moves)
    under_theirs.reset()
    assert [under_theirs.step(3) for _ in range(20)][-1][4]["x_pos"] == env.ram[0x86] > 40


def test_the_stand_in_renders_in_each_mode():
    env = JoypadSpace(mario_ppo.gym.make(STOCK_ID, render_mode="rgb_array_list"), [["right"]])
    screens = [env.reset(seed=1)[0], env.step(0)[0]]
    assert np.array_equal(env.render(mode="rgb_array"), screens[1]) and screens[1].shape == (240, 256, 3)
    frames = env.render()
    assert isinstance(frames, list) and np.array_equal(frames, screens)
    with pytest.raises(InputError, match="give render_mode='human' to make"):
        env.render(mode="human")
    with pytest.warns(UserWarning), pytest.raises(InputError, match="render_mode cannot be 'ansi'"):
        mario_ppo.gym.make(STOCK_ID, render_mode="ansi")


def test_the_stand_ins_classes_take_the_stock_arguments():
    assert mario_ppo.gym.SuperMarioBrosEnv("vanilla", True, (2, 3)).step(0)[4]["stage"] == 3
    env = mario_ppo.gym.SuperMarioBrosRandomStagesEnv(stages=["3-2"])
    assert env.reset()[1]["world"] == 3
    env.stages = ["4-1"]
    assert (env.reset()[1]["world"], env.reset(options={"stages": ["5-1"]})[1]["world"]) == (4, 5)
    for arguments in {"target": None}, {"rom_mode": "pixel"}:
        with pytest.raises(InputError, match=f"{min(arguments)}=.* is not offered"):
            mario_ppo.gym.SuperMarioBrosEnv(**arguments)
