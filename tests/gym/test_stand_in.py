"""`mario_ppo.gym.make` beside the real gym-super-mario-bros, frame by frame."""

import contextlib

import numpy as np
import pytest

import mario_ppo.gym
from mario_ppo.game import memory
from mario_ppo.game.actions import RIGHT, A, B
from mario_ppo.game.stages import ALL_STAGES, Stage
from tests.gym.their_game import IS_VERSION_7, their_game
from tests.parity import EXPECTED, random_frames, replay_frames

KEYS = "coins", "flag_get", "life", "score", "stage", "status", "time", "world", "x_pos", "y_pos"

pytestmark = pytest.mark.skipif(not IS_VERSION_7, reason="make follows version 7.4, and version 9 has another reward")


def compare(stage, frames, writes=None):
    """Gives our info on each frame. `writes` has an address and a value to put in both RAMs before some frames."""
    ours, infos = mario_ppo.gym.make(f"SuperMarioBros-{stage}-v0"), []
    with contextlib.closing(their_game(*stage[:2])) as theirs:
        ours.reset(), theirs.reset()
        for frame, buttons in enumerate(map(int, frames)):
            if writes and frame in writes:
                address, value = writes[frame]
                theirs.ram[address] = ours.ram[address] = value
            screen, reward, ended, _, info = ours.step(buttons)
            their_screen, their_reward, their_ending, *_, their_info = theirs.step(buttons)
            assert {key: info[key] for key in KEYS} == {key: their_info[key] for key in KEYS}, frame
            assert (reward, ended) == (their_reward, their_ending) and np.array_equal(screen, their_screen), frame
            infos.append(info)
            if ended:
                ours.reset(), theirs.reset()
    return infos


def test_a_jump_a_coin_each_power_and_a_death():
    frames = [RIGHT | B] * 60 + [RIGHT | A] * 2 + [RIGHT | B] * 70
    coin, ten_coins = memory.SHOWN_COINS[::-1]
    powers = {10: (memory.POWER, 1), 20: (memory.POWER, 2), 30: (memory.POWER, 0)}
    infos = compare(Stage(1, 1), frames, powers | {40: (coin, 3), 50: (ten_coins, 1)})
    assert {info["status"] for info in infos} == {"small", "tall", "fireball"}
    assert {info["coins"] for info in infos} == {0, 3, 13}
    assert infos[-1]["x_pos"] < infos[100]["x_pos"]  # he died, and began again


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_whole_stages(name):
    assert any(info["flag_get"] for info in compare(*replay_frames(name)))


@pytest.mark.slow
@pytest.mark.parametrize("stage", ALL_STAGES[2::10], ids=str)
def test_random_play(stage):
    assert max(info["x_pos"] for info in compare(*random_frames(stage, 600))) > 100
