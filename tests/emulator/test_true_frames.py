import numpy as np
import pytest

from mario_ppo.emulator import make_emulator
from mario_ppo.errors import InputError
from mario_ppo.game import memory
from mario_ppo.game.actions import RIGHT, A, B
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.stages import Stage
from tests.parity import ONLY

JUMPING = ([RIGHT | B] * 10 + [RIGHT | B | A] * 20) * 3
WAIT = 21 * 256 * 6  # frames: whole turns of the game's timers, in which nes-py's tear moves down by 140 lines


def pictures(true_frames, waited=0, delay=0):
    start = Consoles("native", 1)
    start.start(0, Stage(1, 1))
    emulator = make_emulator("native", 1, true_frames)
    emulator.restore(0, start.emulator.save(0))
    for _ in range(waited // 256):
        emulator.ram[0, memory.CLOCK[0]] = 4
        emulator.advance(ONLY.repeat(256), np.zeros(256, np.uint8))
    seen = []
    for buttons in [0] * (2 + delay) + JUMPING:
        emulator.advance(ONLY, np.array([buttons], np.uint8))
        seen.append(emulator.colours(ONLY)[0, 32:])
    return np.array(seen[: len(JUMPING)])


def test_a_true_frame_has_no_tear_however_long_the_game_has_run():
    assert np.array_equal(pictures(True, WAIT), pictures(True))
    assert np.count_nonzero(pictures(False, WAIT) != pictures(False)) > 10_000


def test_a_button_shows_one_frame_sooner_than_with_the_timing_of_nes_py():
    assert np.array_equal(pictures(True, delay=1), pictures(False))
    assert not np.array_equal(pictures(True), pictures(False))


def test_nes_py_has_none():
    with pytest.raises(InputError, match="nes-py cannot end a frame"):
        make_emulator("nes-py", 1, true_frames=True)
