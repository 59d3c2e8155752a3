import dataclasses

import cv2
import numpy as np
import pytest

from mario_ppo.config import Config
from mario_ppo.emulator.interface import COLOUR_NUMBERS
from mario_ppo.game.observations import SHADES
from mario_ppo.game.retina import MARIO_COLOUR, retina
from mario_ppo.game.stages import ALL_STAGES
from mario_ppo.game.starts import Start


def playing(**values):
    task = Config().updated({"idle_frames": 0, "sticky": 0, "varied_starts": 0} | values).task
    env = task.make(range(1), 0, task.spec.allocate(1))
    env.load()
    return env


def test_size_crop_colour_and_stack_give_the_screen_as_opencv_would():
    env = playing(view="plain", height=20, width=30, crop_top=50, crop_bottom=10, colour="rgb", stack=3)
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


@pytest.mark.parametrize(("across", "down", "ring", "spoke"), [(8, 0, 3.3, 16), (0, 64, 14.5, 24), (0, -32, 10.8, 8)])
def test_the_retina_puts_distance_on_a_log_scale_down_and_direction_across(across, down, ring, spoke):
    offsets = retina(Config().updated({"view": "retina", "height": 20, "width": 32}).observation).offsets
    near = (np.hypot(*np.moveaxis(offsets - [across, down], -1, 0)) <= 1 + abs(across + down) // 8).sum(-1)
    assert [np.average(axis, weights=near) for axis in np.indices(near.shape)] == pytest.approx(
        [ring, spoke - 0.5], abs=0.8
    )


@pytest.mark.parametrize("view", ["lens", "sharp-lens"])
def test_the_lens_is_upright_and_finest_at_mario_and_sees_further_ahead_than_behind(view):
    across, down = np.moveaxis(retina(Config().updated({"view": view}).observation).offsets.mean(2), -1, 0)
    assert (across == across[0]).all() and (down[:, 0] == down.T).all()
    assert across[0, -1] > -1.5 * across[0, 0] > 100
    for places in across[0], down[:, 0]:
        gaps = np.diff(places)
        assert 0 < 2 * gaps[np.abs(places).argmin()] < gaps[-1] < 16  # so that no enemy falls between two pixels


def test_ink_sets_black_and_every_other_colour_off_from_the_sky():
    (ink,), sky, black = SHADES["ink"], 0x22, 0x0F
    others = np.setdiff1d(ink, ink[[sky, black]])
    assert (ink[sky], ink[black], others.min() > 50, others.max() < 205) == (0, 255, True, True)


def test_marios_colour_is_his_alone_in_every_stage():
    task = Config().updated({"stages": "all", "varied_starts": 0}).task
    env, everyone = task.make(range(32), 0, task.spec.allocate(32)), np.arange(32)
    env.load([Start(0, stage, 0) for stage in ALL_STAGES])
    extents = []
    for actions in np.random.default_rng(0).integers(1, 3, (40, 32)):
        for _ in range(4):
            env.step(actions)
        pictures = env.consoles.emulator.shaded(everyone, COLOUR_NUMBERS, 32, 224, 1)
        extents += [np.ptp(found, axis=0) for each in pictures if len(found := np.argwhere(each == MARIO_COLOUR))]
    assert len(extents) > 0.9 * 40 * 32
    assert (np.max(extents, axis=0) < [32, 20]).all()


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
    env.load()
    first = env.observations["frames"].copy()
    assert sum(env.step(np.array([1])).rewards[0] for _ in range(20)) > 1
    assert np.array_equal(env.observations["frames"], first)
