import functools

import numpy as np
import pytest

from mario_ppo.game.consoles import Consoles
from mario_ppo.game.observations import SHADES, Camera
from mario_ppo.game.replay import play_replay, read_replay
from mario_ppo.game.settings import ObservationSettings
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.game.starts import Opening
from tests.parity import EXPECTED, ONLY, REPLAYS, compare, random_frames, replay_frames


@pytest.mark.parametrize(
    ("name", "backend"),
    [(name, "native") for name in EXPECTED]
    + [pytest.param(name, "nes-py", marks=[] if name == "1-4" else pytest.mark.slow) for name in EXPECTED],
)
def test_replays_end_as_they_do_on_gym_super_mario_bros(name, backend):
    assert vars(play_replay(read_replay(REPLAYS / f"{name}.json"), backend)) == EXPECTED[name]


def test_backends_agree_on_every_frame_of_a_replay_with_pipes():
    assert compare(*replay_frames("1-1")) == 804


@pytest.mark.parametrize(
    "stage", [pytest.param(s, marks=pytest.mark.slow if s.number % 2 else []) for s in ALL_STAGES[::5]], ids=str
)
def test_backends_agree_on_every_frame_of_random_play(stage):
    assert compare(*random_frames(stage, 250)) == 250


@functools.cache
def at_the_start():
    both = Consoles("native", 1), Consoles("nes-py", 1)
    for consoles in both:
        consoles.enter(0, Stage(1, 1), Opening(idle_frames=3))
    return both


def test_backends_shade_and_shrink_alike():
    both = at_the_start()
    for channel in (channel for channels in SHADES.values() for channel in channels):
        for top, bottom, cell in (0, 240, 1), (7, 100, 2), (32, 224, 4), (1, 240, 8), (0, 240, 16):
            native, reference = (c.emulator.shaded(ONLY, bytes(channel.tolist()), top, bottom, cell) for c in both)
            assert native.shape == (1, (bottom - top) // cell, 256 // cell)
            assert np.array_equal(native, reference)


@pytest.mark.parametrize("view", ["lens", "retina", "retina-mario"])
@pytest.mark.parametrize(("top", "bottom"), [(0, 0), (32, 16), (50, 112)], ids=["whole", "usual", "without Mario"])
def test_backends_sample_alike(view, top, bottom):
    settings = ObservationSettings(view=view, colour="rgb", height=17, width=30, crop_top=top, crop_bottom=bottom)
    native, reference = (Camera(consoles.emulator, settings).look(ONLY) for consoles in at_the_start())
    assert native.std() > 10
    assert np.array_equal(native, reference)
