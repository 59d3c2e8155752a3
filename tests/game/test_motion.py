import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.emulator.pictures import moved
from mario_ppo.game import memory
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.game.starts import Entrance, HeadStarts, Opening

RUN, JUMP = np.array([1]), np.array([2])
WHOLE_SCREEN = {"view": "plain", "height": 192, "width": 256}
SCENERY = np.random.default_rng(0).integers(1, 200, (48, 300), np.uint8)


def playing(stage="1-1", backend="native", arrival="small", **seen):
    observation = ObservationSettings(**{"colour": "motion", "view": "wide-lens", "stack": 1} | seen)
    task = MarioTask(GameSettings(stages=stage, idle_frames=0, sticky=0), observation, RewardSettings(), backend)
    task = dataclasses.replace(task, starts=HeadStarts((Opening(Entrance(arrival=arrival), buttons=bytes(8)),)))
    env = task.make(range(1), 0, task.spec.allocate(1))
    env.load()
    return env


@given(scroll=st.integers(1, 15), tear=st.integers(0, 48), slip=st.sampled_from([-1, 0, 1]), x=st.integers(0, 230))
def test_a_thing_shows_and_scenery_does_not_however_the_screen_scrolls_and_tears(scroll, tear, slip, x):
    now = np.vstack([SCENERY[:tear, scroll : scroll + 256], SCENERY[tear:, scroll + slip : scroll + slip + 256]])
    now[20:28, x : x + 8] = 255
    assert np.array_equal(moved(SCENERY[:, :256], now) == 255, now == 255)


def test_running_past_a_brick_wall_only_mario_moves():
    env = playing("8-3", **WHOLE_SCREEN)
    assert not env.observations["frames"][0, 1].any()
    for _ in range(15):
        env.step(RUN)
    scenery, motion = env.observations["frames"][0]
    assert env.consoles.facts(np.array([0])).x[0] > 130  # so the screen scrolls
    assert np.count_nonzero(scenery) > 5000
    assert np.count_nonzero(motion) > 100
    assert (np.ptp(np.argwhere(motion), axis=0) < [18, 26]).all()


def test_a_goomba_moves_and_glittering_blocks_do_not():
    env, lit = playing(**WHOLE_SCREEN), 0
    for action in [1] * 18 + [0] * 12:
        env.step(np.array([action]))
        lit |= env.observations["frames"][0, 1]
    assert env.observations["frames"][0, 0, 112:128, 150:].max() > 50  # the blocks
    assert (lit[:150].any(), lit[160:176, 170:].any()) == (False, True)


@pytest.mark.parametrize(("arrival", "blinks"), [("small", True), ("big", False), ("fire", False)])
@pytest.mark.parametrize("frames_before", [0, 1])
@pytest.mark.parametrize("view", ["wide-lens", "sharp-lens"])
def test_a_lens_stays_on_a_fiery_or_blinking_mario(view, arrival, blinks, frames_before):
    env, injury_timer = playing(arrival=arrival, view=view), 0x079E
    env.consoles.emulator.ram[0, injury_timer] = 8 * blinks
    env.consoles.emulator.ram[0, memory.FRAME_COUNTER] += frames_before
    for action in [RUN] * 6 + [JUMP] * 3:
        env.step(action)
    assert env.observations["frames"][0, 1, 19:26, 22:29].mean() > 25  # it is 0 if he is lost


@pytest.mark.parametrize("view", ["wide-lens", "plain", "retina-mario"])
def test_both_backends_see_the_same_motion(view):
    both = [playing("2-2" if view == "plain" else "8-3", backend, view=view) for backend in ("native", "nes-py")]
    for action in np.random.default_rng(0).choice([1, 1, 1, 2], (45 if view == "wide-lens" else 12, 1)):
        for env in both:
            env.step(action)
        assert np.array_equal(*(env.observations["frames"] for env in both))
    assert both[0].observations["frames"][0, 1].any()
