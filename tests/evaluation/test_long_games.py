import numpy as np
import pytest

from mario_ppo.evaluation.full_game import GameBatch, GamePlan
from mario_ppo.game import memory
from tests.parity import ONLY

GOING_DOWN_A_PIPE = 3


def fall_after_a_pipe(waited):
    """The pictures of Mario dropping into a bonus room, from the frame on which a full game's agent has control."""
    batch, nothing = GameBatch(GamePlan("greedy")), np.zeros(1, np.uint8)
    consoles = batch._consoles
    for _ in range(waited):
        consoles.emulator.ram[0, memory.CLOCK[0]] = 4
        consoles.run_frame(ONLY, nothing)
    consoles.emulator.ram[0, [memory.PLAYER_STATE, memory.AREA_CHANGE_TIMER]] = GOING_DOWN_A_PIPE, 48
    seen = []
    for _ in range(20):
        consoles.advance(ONLY, nothing)
        seen.append(consoles.emulator.screen(0)[32:, :64])
    return np.array(seen)


@pytest.mark.parametrize("line", [28, 40, 150, 235, 250, 262 + 40])
def test_a_pipe_hands_back_control_at_the_same_picture_however_long_the_game_has_run(line):
    usual = fall_after_a_pipe(0)
    assert np.count_nonzero(usual[-1] != usual[-2]) > 100  # so a frame's delay would show
    assert np.count_nonzero(fall_after_a_pipe(round(line * 341 / 1.5))[-1] != usual[-1]) < 50
