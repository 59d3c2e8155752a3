import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import mario_ppo.gym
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


def same(ours, theirs):
    return data_equivalence(ours, theirs, exact=True)


def test_workers_change_nothing_and_share_their_states():
    def play(envs):
        return [envs.step(actions) for actions in np.random.default_rng(0).integers(7, size=(40, 5))]

    one, two = (
        gymnasium.make_vec(ID, num_envs=5, workers=count, stall_steps=6, stages="1-1,2-2", render_mode="rgb_array")
        for count in (0, 2)
    )
    assert same(one.reset(seed=1), two.reset(seed=1)) and same(played := play(one), play(two))
    assert any(truncated.any() for *_, truncated, _ in played)
    two.reset(seed=2)
    two.set_state(one.get_state())
    assert same(play(one), play(two)) and same(one.render(), two.render())

    first, second = (worker.process for worker in two.batches._workers.values())
    first.kill()
    with pytest.raises(mario_ppo.RunError, match="killed by SIGKILL"):
        two.step([0] * 5)
    assert not second.is_alive()


@pytest.mark.parametrize("stage", ["1-1", "1-3"])
def test_the_stand_ins_quick_step_is_the_usual_one(stage):
    quick, usual = (mario_ppo.gym.make(f"SuperMarioBros-{stage}-v0", **own) for own in ({}, {"frame_skip": 1}))
    assert same(quick.reset(), usual.reset()) and quick.unwrapped._is_stock > usual.unwrapped._is_stock
    for frame in range(400):
        if frame == 50:
            quick = copy.deepcopy(quick)
        step = quick.step(0x82)
        assert same(step, usual.step(0x82))
        if step[2]:
            break
    assert step[1] == -15 and quick.done
    with pytest.raises(ValueError, match="call reset"):
        quick.step(0)
