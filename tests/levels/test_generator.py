import collections
import hashlib
from typing import get_args

import pytest

from mario_ppo.explore.search import find_route
from mario_ppo.game.settings import GameSettings
from mario_ppo.levels.encoding import encode
from mario_ppo.levels.generator import NUMBERS, VERSION, generate
from mario_ppo.levels.level import Ending, Entrance, Kind, Palette, Scenery
from mario_ppo.levels.parts import PARTS
from tests.levels.playing import stage_of

# Never change a checksum. Other levels need another version.
CHECKSUMS = {1: "94c347868b50dbbd"}


@pytest.fixture(scope="module")
def levels():
    return [generate(number) for number in (*range(1000), NUMBERS[-1])]


def test_the_levels_of_a_version_never_change(levels):
    played = repr([tuple(encode(level)) for level in levels])
    assert hashlib.sha256(played.encode()).hexdigest()[:16] == CHECKSUMS[VERSION]


def test_the_levels_have_all_that_the_engine_has(levels):
    counts = collections.Counter(name for level in levels for name in {thing.name for thing in level.things})
    assert [name for name in PARTS if counts[name] < 10] == ["scenery"]  # which stays as it begins
    for field, kind in {
        "kind": Kind,
        "entrance": Entrance,
        "palette": Palette,
        "scenery": Scenery,
        "ending": Ending,
    }.items():
        assert {getattr(level, field) for level in levels} == set(get_args(kind))
    assert {level.world for level in levels} == set(range(1, 9))


def test_harder_levels_are_longer_and_have_more_enemies(levels):
    def measure(chosen):
        columns = sum(level.goal for level in chosen)
        return columns / len(chosen), sum(PARTS[t.name].enemy_slots for level in chosen for t in level.things) / columns

    easy_length, easy_crowding = measure([level for level in levels if level.difficulty < 0.2])
    hard_length, hard_crowding = measure([level for level in levels if level.difficulty > 0.8])
    assert hard_length > 1.2 * easy_length
    assert hard_crowding > 1.5 * easy_crowding


@pytest.mark.parametrize("rom", ["smb", "lost-levels"])
@pytest.mark.parametrize("number", [7, *(pytest.param(number, marks=pytest.mark.slow) for number in range(8, 18))])
def test_search_finds_a_route(number, rom):
    assert find_route(stage_of(generate(number), rom), GameSettings(rom=rom), 0, 200_000).route
