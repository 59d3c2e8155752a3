import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.emulator import _core
from mario_ppo.emulator.interface import RAM_SIZE
from mario_ppo.game.actions import RIGHT
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.stages import Stage

CONSOLES = Consoles("native", 2)
CONSOLES.start(0, Stage(1, 1))
EMULATOR, START = CONSOLES.emulator, CONSOLES.emulator.save(0)


def play(console, frames):
    for buttons in frames:
        EMULATOR.advance(np.array([console]), np.array([buttons], np.uint8))


@given(st.binary(max_size=30), st.binary(max_size=30))
def test_a_snapshot_goes_on_the_same_in_another_console(before, after):
    EMULATOR.restore(0, START)
    play(0, before)
    EMULATOR.restore(1, EMULATOR.save(0))
    assert np.array_equal(EMULATOR.screen(0), EMULATOR.screen(1))
    play(0, after)
    play(1, after)
    assert EMULATOR.save(0) == EMULATOR.save(1)


def test_only_the_chosen_consoles_advance():
    EMULATOR.restore(0, START)
    EMULATOR.restore(1, START)
    play(1, [RIGHT] * 10)
    assert EMULATOR.save(0) == START != EMULATOR.save(1)


@pytest.mark.parametrize("snapshot", [b"", START[:-1], START + b"\0", b"\xff" * len(START)], ids=len)
def test_a_bad_snapshot_is_refused_and_changes_nothing(snapshot):
    EMULATOR.restore(0, START)
    with pytest.raises(ValueError, match="not a snapshot"):
        EMULATOR.restore(0, snapshot)
    assert EMULATOR.save(0) == START


@given(st.dictionaries(st.integers(RAM_SIZE, RAM_SIZE + 60), st.integers(0, 255), min_size=1, max_size=3))
def test_damaged_registers_are_refused_or_run_safely(damage):
    snapshot = bytes(damage.get(offset, byte) for offset, byte in enumerate(START))
    try:
        EMULATOR.restore(0, snapshot)
    except ValueError:
        return
    play(0, [RIGHT] * 3)
    assert EMULATOR.screen(0).shape == (240, 256, 3)


@pytest.mark.parametrize("console", [-1, 2])
def test_a_console_that_does_not_exist_is_refused(console):
    with pytest.raises(ValueError, match="no such console"):
        play(console, [0])


def test_another_kind_of_cartridge_is_refused():
    with pytest.raises(ValueError, match="NROM"):
        _core.load(b"NES\x1a" + bytes(50_000))
