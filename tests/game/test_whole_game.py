from pathlib import Path

import numpy as np
import pytest

from mario_ppo.game import memory
from mario_ppo.game.actions import RIGHT, B
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.replay import Replay, play_replay, read_replay
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.game.whole_game import Attempt, WholeGame
from tests.parity import ONLY, replay_frames


@pytest.mark.parametrize(("lives", "outcome"), [(2, "died"), (3, "unfinished")])
def test_a_game_ends_with_its_last_life(lives, outcome):
    assert play_replay(Replay(Stage(1, 1), 1, bytes([RIGHT | B] * 280), lives=lives), "native").outcome == outcome


def test_the_axe_leads_on_to_the_next_world():
    (stage, frames), consoles = replay_frames("1-4"), Consoles("native", 1)
    consoles.start(0, stage)
    game = WholeGame(consoles, 0, 3)
    outcomes = (consoles.advance(ONLY, np.array([buttons], np.uint8))[0][0] for buttons in frames)
    list(game.go_on_after(Outcome(next(filter(None, outcomes)))))
    assert (game.stage, game.ended, game.lives, game.stages_cleared) == (Stage(2, 1), None, 3, 1)


@pytest.mark.parametrize(("first", "ended"), [(0, "finished"), (1, "warped")])
def test_the_last_axe_finishes_the_game_only_after_every_other_stage(first, ended):
    consoles = Consoles("native", 1)
    consoles.start(0, Stage(8, 4))
    game = WholeGame(consoles, 0, 3)
    game.attempts += [Attempt(str(stage), "cleared", 0) for stage in ALL_STAGES[first:-1]]
    list(game.go_on_after(Outcome.CLEARED))
    assert game.ended == ended


def test_a_vine_that_leads_to_the_water_costs_one_life():
    destination, water, climbing_away = 0x0750, 0, 1
    consoles = Consoles("native", 1)
    consoles.start(0, Stage(6, 2))
    game = WholeGame(consoles, 0, 3)
    consoles.emulator.ram[0, [destination, memory.PIPE_PAGE, memory.PLAYER_STATE]] = water, 0, climbing_away
    list(game.go_on_after(Outcome(consoles.advance(ONLY, np.zeros(1, np.uint8))[0][0])))
    assert (game.attempts[0].outcome, game.ended, game.lives, consoles.facts(ONLY).x[0]) == ("died", None, 2, 40)
    assert not consoles.facts(ONLY).equals(memory.AREA_TYPE, memory.WATER)[0]


@pytest.mark.parametrize("backend", ["native", pytest.param("nes-py", marks=pytest.mark.slow)])
def test_the_stored_game_finishes_on_the_games_own_lives(backend):
    replay = read_replay(Path(__file__).parents[2] / "docs" / "full-game.json")
    assert (replay.lives, play_replay(replay, backend).outcome) == (3, "finished")
