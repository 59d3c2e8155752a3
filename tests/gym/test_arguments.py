import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import FrameStackObservation, GrayscaleObservation, ResizeObservation

import mario_ppo.gym
from mario_ppo import InputError

ID = "mario_ppo.gym:MarioPPO-v0"
CALM = {"idle_frames": 0, "sticky": 0}
RUN = 1


def stage_of(info):
    return f"{info['world']}-{info['stage']}"


def test_a_list_of_stages_and_numpys_numbers_are_taken():
    env = gymnasium.make(ID, stages=["1-4", "2-4"])
    assert {stage_of(env.reset(seed=seed)[1]) for seed in range(12)} == {"1-4", "2-4"}
    assert stage_of(gymnasium.make(ID, world=np.int64(2), sticky=np.float32(0.5)).reset()[1]) == "2-1"


def test_a_reset_may_name_the_stages_of_that_episode():
    env = gymnasium.make(ID, stages="all")
    usual = stage_of(env.reset(seed=0)[1])
    assert stage_of(env.reset(seed=0, options={"stages": ["4-2"]})[1]) == "4-2" != usual
    assert stage_of(env.reset(seed=0)[1]) == usual
    with pytest.raises(InputError, match="no option 'stage': did you mean stages"):
        env.reset(options={"stage": ["4-2"]})
    with pytest.raises(InputError, match="no stage '9-1'"):
        env.reset(options={"stages": ["9-1"]})


def test_a_reset_mask_leaves_the_other_environments_playing():
    envs, only_first = gymnasium.make_vec(ID, num_envs=2, **CALM), {"reset_mask": np.array([True, False])}
    with pytest.raises(InputError, match=r"call reset\(\) first"):
        envs.reset(options=only_first)
    envs.reset(seed=0)
    for _ in range(15):
        before = envs.step([RUN, RUN])[0]
    assert np.array_equal(envs.reset(options=only_first)[0][1], before[1])
    assert envs.step([RUN, RUN])[4]["x"].tolist() == [40, 189]
    with pytest.raises(InputError, match="array of 2 booleans"):
        envs.reset(options={"reset_mask": np.array([0, 1])})


def test_the_step_limit_may_be_above_that_of_training():
    env = gymnasium.make(ID, max_episode_steps=4000, stall_steps=0, frame_skip=1)
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(4000)] == [(False, False)] * 3999 + [(False, True)]
    envs = gymnasium.make_vec(ID, max_episode_steps=3)
    envs.reset(seed=0)
    assert [envs.step([0])[3][0] for _ in range(3)] == [False, False, True]


def test_info_at_the_start():
    info = gymnasium.make(ID, **CALM).reset(seed=0)[1]
    where = {"world": 1, "stage": 1, "x": 40, "x_pos": 40, "y_pos": 79, "cleared": False, "flag_get": False}
    assert info == where | {"time": 400, "score": 0, "coins": 0, "status": "small", "life": 2}
    assert {type(value) for value in info.values()} == {int, bool, str}


def test_the_screen_under_gymnasiums_wrappers():
    env = gymnasium.make(ID, observation="screen", render_mode="rgb_array")
    screen = env.reset(seed=0)[0]
    assert screen.shape == (240, 256, 3) and np.array_equal(screen, env.render())
    env = FrameStackObservation(ResizeObservation(GrayscaleObservation(env), (84, 84)), 4)
    assert env.reset(seed=0)[0].shape == env.step(RUN)[0].shape == (4, 84, 84)


def test_actions_may_be_lists_of_buttons():
    own, named = gymnasium.make(ID, actions=[["NOOP"], ["right", "A", "B"]]), gymnasium.make(ID, actions="full")
    own.reset(seed=0), named.reset(seed=0)
    assert own.action_space.n == 2
    assert [own.step(1)[4] for _ in range(9)] == [named.step(2)[4] for _ in range(9)]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"observation": "ram"}, "give 'stack' or 'screen'"),
        ({"observation": "screen", "height": 84}, "height has no effect"),
        ({"actions": [["jump"]]}, "give a list of buttons from right"),
        ({"actions": []}, "1 to 256 actions"),
        ({"stages": []}, "stages cannot be"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        gymnasium.make(ID, **settings)


def test_the_stand_in_takes_only_the_ids_that_it_can_play():
    assert stage_of(mario_ppo.gym.make("SuperMarioBrosRandomStages-v0", stages=["3-2"]).reset()[1]) == "3-2"
    with pytest.raises(InputError, match="give a stage from SuperMarioBros-1-1-v0"):
        mario_ppo.gym.make("SuperMarioBros-1-1-v3")
