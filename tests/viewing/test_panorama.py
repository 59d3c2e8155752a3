import numpy as np
import pytest

from mario_ppo.game import memory
from mario_ppo.game.actions import RIGHT
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.stages import parse_stage
from mario_ppo.viewing.panorama import panorama

ONLY = np.array([0])


@pytest.mark.parametrize("name", ["1-1", "2-2", "8-3"])
def test_it_shows_what_a_player_sees_at_that_place(name):
    consoles, first = Consoles("auto", 1), panorama(parse_stage(name))[0]
    consoles.start(0, parse_stage(name))
    for buttons in [RIGHT] * 75 + [0] * 25:
        consoles.advance(ONLY, np.array([buttons], np.uint8))
    left, seen = int(consoles.emulator.ram[0, memory.SCREEN_PIXEL]), consoles.emulator.screen(0)[32:]
    same = [(first.picture[32:, x : x + 256] == seen).all(axis=2).mean() for x in (left, left + 1)]
    assert left > 0
    assert same[0] > max(same[1], 0.97)  # all but Mario, the enemies and the coins' glitter


@pytest.mark.parametrize(
    ("name", "screens"),
    [("1-3", [10]), ("1-2", [13, 1, 2]), ("2-1", [13, 5, 1]), ("4-4", [12]), ("8-4", [20, 5])],
    ids=["no pipes", "a room and a way out", "clouds", "a maze", "pipes that lead back"],
)
def test_each_area_is_drawn_once_and_to_its_end(name, screens):
    assert [round(area.picture.shape[1] / 256) for area in panorama(parse_stage(name))] == screens


@pytest.mark.slow
def test_both_emulators_draw_the_same():
    for ours, theirs in zip(*(panorama(parse_stage("1-1"), each) for each in ("native", "nes-py")), strict=True):
        assert np.array_equal(ours.picture, theirs.picture)
