import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from mario_ppo.game.actions import ACTION_SETS
from mario_ppo.game.replay import read_replay
from tests.parity import REPLAYS

ID = "mario_ppo.gym:MarioPPO-v0"
CALM = {"idle_frames": 0, "sticky": 0, "actions": "complex"}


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


def test_the_vector_env_is_gymnasiums_own_vector_of_single_ones():
    options = {"num_envs": 3, "stall_steps": 4, **CALM}
    ours, theirs = (
        gymnasium.make_vec(ID, vectorization_mode=mode, **options) for mode in ("vector_entry_point", "sync")
    )
    assert np.array_equal(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    truncations = 0
    for actions in np.random.default_rng(0).choice([0, 0, 6, 3], size=(40, 3)):
        mine, expected = ours.step(actions), theirs.step(actions)
        assert all(np.array_equal(a, b) for a, b in zip(mine[:4], expected[:4], strict=True))
        assert np.array_equal(mine[4]["x"], expected[4]["x"])
        truncations += mine[3].sum()
    assert truncations > 3
