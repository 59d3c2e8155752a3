"""Each death is a real one: Mario is set down in a stage, and stands there until the game kills him."""

import numpy as np
import pytest

from mario_ppo.game import memory
from mario_ppo.game.causes import cause_of, share_reached
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.lengths import lengths_of
from mario_ppo.game.stages import parse_stage
from mario_ppo.viewing.panorama import _Tour

ONLY = np.array([0])


def set_down(stage, x, height):
    """Consoles in which Mario is at this x, with his feet this many blocks above the usual ground."""
    tour = _Tour(parse_stage(stage), "auto")
    while tour.left < x - 112:
        tour._scroll_to(x - 112, stops_at_lock=False)
    tour._ram[[memory.X_PAGE, memory.X_PIXEL]] = divmod(x, 256)
    tour._ram[[memory.Y_PAGE, memory.Y_PIXEL, memory.X_SPEED, memory.FREEZE_TIMER]] = 1, 176 - 16 * height, 0, 0
    return tour._consoles


def cause(consoles, frames=1500):
    for _ in range(frames):
        if outcome := consoles.advance(ONLY, np.zeros(1, np.uint8))[0][0]:
            return cause_of(consoles.emulator.ram[0], Outcome(outcome), stalled=False)
    return None


@pytest.mark.parametrize(
    ("expected", "place"),
    {
        "pit": ("1-1", 1110, 0),
        "goomba": ("1-1", 300, 0),
        "koopa": ("3-2", 200, 0),
        "buzzy-beetle": ("8-1", 240, 0),
        "paratroopa": ("3-1", 340, 0),
        "hammer": ("3-1", 1780, 0),
        "hammer-bro": ("3-1", 1800, 0),
        "blooper": ("2-2", 330, 4),
        "cheep-cheep": ("2-3", 300, 3),
        "bullet-bill": ("7-1", 330, 0),
        "spiny": ("4-1", 500, 0),
        "piranha-plant": ("4-1", 344, 3),
        "podoboo": ("2-4", 246, 4),
        "firebar": ("1-4", 800, 4),
        "bowser-flame": ("1-4", 2100, 3),
        "bowser": ("1-4", 2130, 3),
    }.items(),
)
def test_a_death_has_its_cause(expected, place):
    assert cause(set_down(*place)) == expected


def test_the_clock_is_a_cause_though_a_firebar_is_near():
    consoles = set_down("1-4", 1180, 1)
    consoles.emulator.ram[0, list(memory.CLOCK)] = 0, 0, 2
    assert cause(consoles) == "time"


def test_only_a_stall_and_a_warp_are_causes_without_a_death():
    ram = set_down("1-1", 40, 0).emulator.ram[0]
    endings = (Outcome.UNFINISHED, True), (Outcome.UNFINISHED, False), (Outcome.LEFT_STAGE, 0), (Outcome.CLEARED, 1)
    assert [cause_of(ram, *each) for each in endings] == ["stall", None, "warp", None]


@pytest.mark.parametrize(("name", "goal"), [("1-1", 3168), ("1-2", 2656), ("2-2", 3024), ("8-4", 4816)])
def test_a_level_is_as_long_as_the_way_to_its_flag_pipe_or_axe(name, goal):
    stage, area = parse_stage(name), int(set_down(name, 40, 0).facts(ONLY).area[0])
    assert lengths_of(stage.image, area).to_goal == goal
    shares = [share_reached(stage.image, area, x, Outcome.DIED) for x in (goal // 2, goal + 50)]
    assert (*shares, share_reached(stage.image, area, 0, Outcome.CLEARED)) == (0.5, 0.99, 1)
