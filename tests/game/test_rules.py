import numpy as np
import pytest

from mario_ppo.game import memory
from mario_ppo.game.actions import DOWN, RIGHT, A, B
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.game.starts import Opening
from tests.parity import ONLY, replay_frames

ENEMY_TYPES, STAR_FLAG, CLIMBING = 0x16, 0x31, 3
WARP_ZONE = 0x06D6


def started(stage):
    consoles = Consoles("native", 1)
    consoles.start(0, stage)
    return consoles


def press(consoles, buttons):
    return Outcome(consoles.advance(ONLY, np.array([buttons], np.uint8))[0][0])


@pytest.mark.parametrize("stage", ALL_STAGES, ids=str)
def test_every_stage_starts_and_survives_the_longest_idle_start(stage):
    consoles, idled = started(stage), Consoles("native", 1)
    assert {press(consoles, 0) for _ in range(60)} == {Outcome.UNFINISHED}
    idled.enter(0, stage, Opening(idle_frames=60))
    assert idled.emulator.save(0) == consoles.emulator.save(0)
    facts = consoles.facts(ONLY)
    assert (facts[memory.WORLD][0] + 1, facts[memory.STAGE][0] + 1) == stage[:2]
    assert 290 < facts.clock[0] <= 400


def test_running_into_the_first_goomba_is_a_death():
    consoles = started(Stage(1, 1))
    assert next(filter(None, (press(consoles, RIGHT | B) for _ in range(300)))) == Outcome.DIED


def test_climbing_beside_the_castles_flag_is_no_clear():
    """This is what gym-super-mario-bros takes for the flag, and a vine can produce it."""
    consoles = started(Stage(1, 1))
    consoles.emulator.ram[0, [ENEMY_TYPES, memory.FLOAT_STATE]] = STAR_FLAG, CLIMBING
    assert not consoles.facts(ONLY).cleared[0]


def test_a_warp_pipe_leaves_the_stage_and_is_no_clear():
    """The replay goes down 1-1's pipe, which the game treats as a warp pipe while this byte is set."""
    stage, frames = replay_frames("1-1")
    consoles = started(stage)
    for buttons in frames:
        consoles.emulator.ram[0, WARP_ZONE] = 4 if buttons == DOWN else 0
        if outcome := press(consoles, buttons):
            break
    assert outcome == Outcome.LEFT_STAGE
    assert consoles.facts(ONLY)[memory.WORLD][0] != 0


def test_jumping_goes_up_the_screen():
    consoles = started(Stage(1, 1))
    ground = consoles.facts(ONLY).y[0]
    for _ in range(10):
        press(consoles, A)
    assert consoles.facts(ONLY).y[0] < ground


def test_a_cutscene_that_never_ends_is_lost_and_leaves_the_other_consoles_playing():
    """With these bytes Mario waits to enter on a vine that never grows."""
    player_state, entrance, forced_buttons = memory.PLAYER_STATE, 0x0752, 0x0758
    consoles = Consoles("native", 2)
    for console in 0, 1:
        consoles.start(console, Stage(6, 2))
    consoles.emulator.ram[1, [player_state, entrance, forced_buttons]] = 7, 2, 8
    outcomes, _ = consoles.advance(np.arange(2), np.zeros(2, np.uint8))
    assert outcomes.tolist() == [Outcome.UNFINISHED, Outcome.DIED]
