import numpy as np
import pytest

from mario_ppo.game import memory
from mario_ppo.game.actions import ACTION_SETS, RIGHT, A, B
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.observations import Camera
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.game.stages import Stage
from mario_ppo.game.starts import Entrance, Opening
from tests.parity import ONLY

RUN = ACTION_SETS["full"].index(RIGHT | B)
GOING_DOWN_A_PIPE, STAR_TIMER = 3, 0x079F


def unaided(count, **game):
    settings = GameSettings(varied_starts=1, unaided_starts=1, sticky=0, **game)
    task = MarioTask(settings, ObservationSettings(), RewardSettings())
    env = task.make(range(count), 0, task.spec.allocate(count))
    env.load()
    return env


@pytest.mark.parametrize("place", [{"world": 1, "stage": 2}, {"levels": "generated"}], ids=str)
def test_an_episode_begins_before_the_life_does_and_control_comes_in_any_phase_of_a_step(place):
    env, everyone, frames_waited = unaided(24, **place), np.arange(24), np.zeros(24, int)
    env.consoles.listeners.append(lambda *_: np.add.at(frames_waited, env.consoles.facts(everyone).in_cutscene, 1))
    rewards = np.array([env.step(np.full(24, RUN)).rewards for _ in range(24)])
    assert frames_waited.min() > 20 and set(frames_waited % 4) == {0, 1, 2, 3}
    assert not rewards[:5].any() and (rewards.sum(axis=0) > 0).mean() > 0.8


def test_a_pipe_is_played_in_full_and_is_neither_a_stall_nor_a_death():
    env = unaided(1, stall_steps=15)
    while env.consoles.facts(ONLY).in_cutscene[0]:
        env.step(np.array([RUN]))
    env.consoles.emulator.ram[0, [memory.PLAYER_STATE, memory.AREA_CHANGE_TIMER]] = GOING_DOWN_A_PIPE, 48
    first_area, steps = env.state.first_area[0], 0
    while memory.Facts(env.state.facts).area[0] == first_area:
        step, steps = env.step(np.array([0])), steps + 1
        assert not step.episodes and not step.rewards[0]
    assert steps > 15


@pytest.mark.parametrize("arrival", ["small", "big"])
@pytest.mark.parametrize("stage", [Stage(1, 1), Stage(1, 2)], ids=str)
def test_the_lens_stays_on_mario_under_a_star(stage, arrival):
    def sky_lines(star):
        """The lens shows nothing below the screen, so its blank rows tell how far down it is centred."""
        consoles, seen = Consoles("native", 1), []
        consoles.enter(0, stage, Opening(Entrance(arrival=arrival), idle_frames=40))
        camera = Camera(consoles.emulator, ObservationSettings(colour="gray", height=120))
        for frame in range(48):
            consoles.emulator.ram[0, STAR_TIMER] = star
            consoles.advance(ONLY, np.array([A * (frame > 20)], np.uint8))
            seen.append(camera.look(ONLY)[0, 0].any(axis=1).nonzero()[0].max())
        return np.array(seen)

    usual = sky_lines(0)
    assert np.ptp(usual) > 10 and np.abs(sky_lines(30) - usual).max() <= 3


def test_both_backends_find_his_face_alike():
    def seen(backend):
        consoles = Consoles(backend, 1)
        consoles.start(0, Stage(1, 1))
        camera = Camera(consoles.emulator, ObservationSettings())
        for _ in range(8):
            consoles.emulator.ram[0, STAR_TIMER] = 30
            camera.remember(ONLY)
            consoles.advance(ONLY, np.array([RIGHT], np.uint8))
            yield camera.look(ONLY)

    assert np.array_equal(list(seen("native")), list(seen("nes-py")))
