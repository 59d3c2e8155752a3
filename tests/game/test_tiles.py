import gymnasium
import numpy as np
import pytest

from mario_ppo.game import memory
from mario_ppo.game.tiles import CELL, MARIOS_COLUMN, PLANES, tiles
from tests.game.test_causes import ONLY, cause, set_down

ID = "mario_ppo.gym:MarioPPO-v0"


def cells(consoles, plane):
    return {tuple(cell) for cell in np.argwhere(tiles(consoles.emulator.ram)[0, PLANES.index(plane)]).tolist()}


def test_the_grid_shows_the_ground_mario_and_the_goomba_coming_closer():
    cause(consoles := set_down("1-1", 300, 0), frames=10)
    assert cells(consoles, "mario") == {(row, column) for row in (24, 25) for column in (10, 11)}
    assert {row for row, column in cells(consoles, "solid") if column == MARIOS_COLUMN} == {26, 27, 28, 29}
    assert {row for row, _ in cells(consoles, "danger")} == {24, 25}
    far = min(column for _, column in cells(consoles, "danger"))
    assert cause(consoles) == "goomba"
    assert cells(consoles, "danger") & cells(consoles, "mario") and far > 13


def test_the_flagpole_is_a_prize_and_what_is_off_the_screen_is_blank():
    cause(consoles := set_down("1-1", 3100, 0), frames=5)
    assert {column for _, column in cells(consoles, "prize")} == {18, 19}
    cause(consoles := set_down("1-1", 40, 0), frames=5)
    assert min(column for _, column in cells(consoles, "solid")) == MARIOS_COLUMN - 40 // CELL


@pytest.mark.parametrize("frames", [10, 40, 70])
def test_a_firebar_is_where_the_game_draws_it(frames):
    cause(consoles := set_down("1-4", 1180, 1), frames)
    ram, flames = consoles.emulator.ram[0], (consoles.emulator.screen(0) == (248, 56, 0)).all(axis=2)
    left = int(consoles.facts(ONLY).x[0]) - int(ram[memory.SCREEN_PAGE]) * 256 - int(ram[memory.SCREEN_PIXEL])
    places = [(row * CELL, left + (column - MARIOS_COLUMN) * CELL) for row, column in cells(consoles, "danger")]
    assert len(places) >= 4
    assert all(flames[y - 4 : y + 12, x - 4 : x + 12].any() for y, x in places)


def test_the_environment_gives_ram_by_address_and_one_grid():
    env = gymnasium.make(ID, observation="ram")
    env.reset(seed=0)
    ram, *_, info = [env.step(1) for _ in range(10)][-1]
    assert ram.shape == (2048,) and int(ram[memory.X_PIXEL]) == info["x"] > 40
    assert gymnasium.make(ID, observation="tiles").reset()[0].shape == (4, 32, 32)
