import dataclasses

import cv2
import numpy as np
import pytest

from mario_ppo.config import Config
from mario_ppo.game.retina import Retina


def playing(**values):
    task = Config().updated({"idle_frames": 0, "sticky": 0} | values).task
    env = task.make(range(1), 0, task.spec.allocate(1))
    env.load(None, lambda: None)
    return env


def test_size_crop_colour_and_stack_give_the_screen_as_opencv_would():
    env = playing(height=20, width=30, crop_top=50, crop_bottom=10, colour="rgb", stack=3)
    screens = []
    for _ in range(3):
        for _ in range(10):
            env.step(np.array([1]))
        screens.append(env.screen(0))
    expected = cv2.resize(screens[-1][50:-10], (30, 20), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    frames = env.observations["frames"][0]
    assert frames.shape == (9, 20, 30)
    assert np.abs(frames[-3:].astype(int) - expected).max() <= 1
    assert not np.array_equal(frames[:3], frames[-3:])


@pytest.mark.parametrize(("across", "down", "ring", "spoke"), [(8, 0, 4, 16), (0, 64, 15, 24), (0, -32, 11, 8)])
def test_the_retina_puts_distance_on_a_log_scale_down_and_direction_across(across, down, ring, spoke):
    picture = cv2.circle(
        np.zeros((200, 256), np.uint8), (100 + across, 90 + down), 1 + abs(across + down) // 8, 255, -1
    )
    seen = Retina(rings=20, spokes=32, outer_radius=128).look(picture, 100, 90)
    assert [np.average(axis, weights=seen) for axis in np.indices(seen.shape)] == pytest.approx(
        [ring, spoke - 0.5], abs=0.8
    )


@pytest.mark.parametrize(("view", "sees_mario"), [("retina", False), ("retina-mario", True)])
def test_a_retina_around_mario_keeps_him_in_its_middle(view, sees_mario):
    env = playing(view=view, colour="rgb", stack=1, height=30, width=20)
    seen = []
    for action in [1] * 10 + [2] * 5:
        env.step(np.array([action]))
        red, _, blue = env.observations["frames"][0, :, :2].mean((1, 2))
        seen.append(red > blue)
    assert all(seen) if sees_mario else sum(seen) < 3  # he may pass through the centre


def test_a_frozen_picture_never_changes_while_the_game_goes_on():
    task = dataclasses.replace(Config().task, frozen_picture=True)
    env = task.make(range(1), 0, task.spec.allocate(1))
    env.load(None, lambda: None)
    first = env.observations["frames"].copy()
    assert sum(env.step(np.array([1])).rewards[0] for _ in range(20)) > 1
    assert np.array_equal(env.observations["frames"], first)
