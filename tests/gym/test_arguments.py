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
        ({"observation": "sound"}, "give 'stack', 'screen', 'ram' or 'tiles'"),
        ({"observation": "screen", "height": 84}, "height has no effect"),
        ({"actions": [["jump"]]}, "give a list of buttons from right"),
        ({"actions": []}, "1 to 256 actions"),
        ({"stages": []}, "stages cannot be"),
        ({"stages": "1-2", "world": 3}, "world and stage have no effect"),
        ({"lr": 0.1}, "no setting 'lr': give only game, observation and reward settings"),
        ({"seed": 1}, "no setting 'seed'"),
        ({"env": "CartPole-v1"}, "no setting 'env'"),
        ({"stiky": 0}, "did you mean sticky"),
        ({"autoreset_mode": "SameStep"}, "give it to gymnasium.make_vec"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        gymnasium.make(ID, **settings)


@pytest.mark.parametrize("settings", [{"num_envs": 0}, {"autoreset_mode": "Never"}, {"render_mode": "human"}], ids=str)
def test_bad_settings_of_a_vector_environment_are_refused(settings):
    with pytest.raises(InputError, match=f"{min(settings)} cannot be"):
        gymnasium.make_vec(ID, **settings)


def test_an_action_is_an_integer_in_the_space():
    joypad = mario_ppo.gym.JoypadSpace(mario_ppo.gym.make("SuperMarioBros-1-1-v0"), mario_ppo.gym.actions.RIGHT_ONLY)
    for env in gymnasium.make(ID, actions="right", **CALM), joypad:
        env.reset()
        for action in True, np.True_, 1.0, "1", None, -1, 5, 2**70, [1], [1, [2]], np.zeros((9, 9), int):
            with pytest.raises(InputError, match=r"^.* give each environment an integer from 0 to 4$"):
                env.step(action)
        assert not any(env.step(action)[2] for action in (4, np.uint64(4), np.array(4)))


def test_each_console_may_have_a_seed_of_its_own():
    envs = gymnasium.make_vec(ID, num_envs=2, stages="1-1,1-2,1-3,1-4", max_episode_steps=1)

    def stages(seed):
        envs.reset(seed=seed)
        return np.array([envs.step([0, 0])[4]["stage"] for _ in range(12)]).T.tolist()

    first, second = stages([1, 2]), stages([3, 2])
    assert first == stages(np.array([1, 2])) and first[0] != second[0] and first[1] == second[1]
    assert stages([None, 2])[1] == first[1]
    with pytest.raises(InputError, match="3 seeds do not fit 2 environments"):
        envs.reset(seed=[1, 2, 3])


def test_the_stand_in_takes_only_the_ids_that_it_can_play():
    assert stage_of(mario_ppo.gym.make("SuperMarioBrosRandomStages-v0", stages=["3-2"]).reset()[1]) == "3-2"
    with pytest.raises(InputError, match="give a stage from SuperMarioBros-1-1-v0"):
        mario_ppo.gym.make("SuperMarioBros-1-1-v3")
