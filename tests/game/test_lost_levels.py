import json
import zlib

import gymnasium
import numpy as np
import pytest

from mario_ppo.errors import InputError
from mario_ppo.explore.search import find_route
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.replay import play_replay, read_replay
from mario_ppo.game.settings import GameSettings
from mario_ppo.game.stages import Stage, parse_stages
from mario_ppo.game.starts import Opening
from tests.gym.their_game import their_game
from tests.parity import compare, random_frames

ROM = "lost-levels"
STAGES = parse_stages("all", ROM)


def test_its_sixteen_stages_start_as_themselves_and_unlike_the_first_games():
    consoles, pictures = Consoles("native", 1), set()
    for stage in STAGES:
        for rom in ROM, "smb":
            consoles.enter(0, stage._replace(rom=rom), Opening(idle_frames=5))
            pictures.add(zlib.crc32(consoles.emulator.screen(0).tobytes()))
            assert consoles.emulator.ram[0, [0x075F, 0x075C]].tolist() == [stage.world - 1, stage.number - 1]
    assert len(pictures) == 32


@pytest.mark.parametrize("stage", [Stage(1, 2, ROM), pytest.param(Stage(2, 2, ROM), marks=pytest.mark.slow)], ids=str)
def test_a_stage_starts_as_in_gym_super_mario_bros(stage):
    theirs, ours = their_game(*stage[:2], lost_levels=True), Consoles("native", 1)
    theirs.reset()
    ours.start(0, stage)
    assert np.array_equal(ours.emulator.ram[0], theirs.ram)
    theirs.close()


def test_backends_agree_on_every_frame():
    assert compare(*random_frames(Stage(3, 2, ROM), 120)) == 120


@pytest.mark.slow
def test_the_search_gets_over_a_gap_that_needs_hidden_blocks():
    route = find_route(Stage(2, 2, ROM), GameSettings(rom=ROM), 0, 400_000).route
    assert play_replay(route, "native").outcome == "cleared"


def test_a_route_is_stored_with_its_rom_and_clears_only_that_game(tmp_path):
    route = find_route(Stage(1, 4, ROM), GameSettings(rom=ROM), 0, 100_000).route
    route.write(path := tmp_path / "route.json")
    assert read_replay(path) == route
    assert play_replay(route, "native").outcome == "cleared"
    fields = json.loads(path.read_text())
    assert (fields.pop("rom"), fields["format"]) == (ROM, 2)
    path.write_text(json.dumps(fields))
    assert play_replay(read_replay(path), "native").outcome != "cleared"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"stage": "5-1"}, "5-1 of lost-levels cannot be loaded"),
        ({"rom": "smb3"}, "rom cannot be 'smb3'"),
        ({"rom": ["smb"]}, "rom cannot be"),
        ({"lives": 3}, "a whole game of lost-levels"),
        ({"format": 1}, "format 1 has no rom"),
    ],
)
def test_a_replay_that_cannot_be_played_is_refused(tmp_path, fields, cause):
    good = {"format": 2, "stage": "1-1", "frame_skip": 4, "rom": ROM, "buttons": [0]}
    (tmp_path / "bad.json").write_text(json.dumps(good | fields))
    with pytest.raises(InputError, match=cause):
        read_replay(tmp_path / "bad.json")


def test_the_gymnasium_environment_plays_it_and_refuses_its_later_worlds():
    both = [gymnasium.make("mario_ppo.gym:MarioPPO-v0", rom=rom) for rom in ("smb", ROM)]
    assert not np.array_equal(*(env.reset(seed=0)[0] for env in both))
    with pytest.raises(InputError, match="8-4 of lost-levels cannot be loaded"):
        both[1].reset(options={"stages": "1-1,8-4"})
    with pytest.raises(InputError, match="5-1 of lost-levels cannot be loaded"):
        gymnasium.make("mario_ppo.gym:MarioPPO-v0", rom=ROM, world=5)
