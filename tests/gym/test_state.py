import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from mario_ppo import InputError

ID = "mario_ppo.gym:MarioPPO-v0"
RUN = 1


def pickled(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.mark.parametrize("copier", [copy.deepcopy, pickled])
def test_a_copy_plays_on_and_the_original_has_not_moved(copier):
    env = copier(gymnasium.make(ID, idle_frames=0, sticky=0))  # also before the first reset
    env.reset(seed=0)
    env.step(RUN)
    twin = copier(env)
    played = [twin.step(RUN) for _ in range(9)]
    assert played[-1][4]["x"] == 117
    assert data_equivalence([env.step(RUN) for _ in range(9)], played, exact=True)


def test_a_state_gives_the_same_future_each_time_and_in_any_environment():
    """With sticky frames, past actions, several stages, and episodes that end and start again."""
    settings = {"num_envs": 2, "stages": "1-1,1-2", "past_actions": 3, "stall_steps": 8, "render_mode": "rgb_array"}
    envs, other = gymnasium.make_vec(ID, **settings), gymnasium.make_vec(ID, **settings)
    actions = np.random.default_rng(0).choice([RUN, RUN, 2, 4], size=(100, 2))
    envs.reset(seed=0)
    observation, *_, info = [envs.step(each) for each in actions[:20]][-1]
    state, screens = envs.get_state(), envs.render()
    future = [envs.step(each) for each in actions[20:]]
    assert any(step[2].any() or step[3].any() for step in future)
    for target, given in (envs, state), (envs, state), (other, pickled(state)):
        assert data_equivalence(target.set_state(given), (observation, info), exact=True)
        assert np.array_equal(target.render(), screens)
        assert data_equivalence([target.step(each) for each in actions[20:]], future, exact=True)


def test_a_state_takes_back_a_death():
    env = gymnasium.make(ID, idle_frames=0, sticky=0)
    env.reset(seed=0)
    state, first = env.unwrapped.get_state(), env.step(RUN)
    while not env.step(RUN)[2]:
        pass
    env.unwrapped.set_state(state)
    assert data_equivalence(env.step(RUN), first, exact=True)


def test_states_that_cannot_work_are_refused():
    env, other = gymnasium.make(ID).unwrapped, gymnasium.make(ID, stack=3).unwrapped
    with pytest.raises(InputError, match=r"call reset\(\) first"):
        env.get_state()
    env.reset()
    for state in env.get_state(), b"bytes":
        with pytest.raises(InputError, match="taken with the same settings"):
            other.set_state(state)


def test_nes_py_refuses_to_be_copied():
    env = gymnasium.make(ID, backend="nes-py", idle_frames=0)
    env.reset(seed=0)
    with pytest.raises(InputError, match="needs the native backend"):
        copy.deepcopy(env)
