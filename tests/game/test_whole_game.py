import itertools
from pathlib import Path

import numpy as np
import pytest

from mario_ppo.game import memory
from mario_ppo.game.actions import RIGHT, B
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.replay import Playback, Replay, play_replay, read_replay
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.game.whole_game import Attempt, Referee
from tests.parity import ONLY, replay_frames


@pytest.mark.parametrize(("lives", "outcome"), [(2, "died"), (3, "unfinished")])
def test_a_game_ends_with_its_last_life(lives, outcome):
    assert play_replay(Replay(Stage(1, 1), 1, bytes([RIGHT | B] * 280), lives=lives), "native").outcome == outcome


def test_the_axe_leads_on_to_the_next_world():
    stage, frames = replay_frames("1-4")
    playback = Playback(Replay(stage, 1, bytes(frames.tolist()) + bytes(10), lives=3), "native")
    list(playback)
    referee = Referee(playback.consoles.emulator.ram[0])
    assert (playback.result.outcome, referee.stage, referee.lives) == ("unfinished", Stage(2, 1), 3)


@pytest.mark.parametrize(("first", "ended"), [(0, "finished"), (1, "warped")])
def test_the_last_axe_finishes_the_game_only_after_every_other_stage(first, ended):
    consoles = Consoles("native", 1)
    consoles.start(0, Stage(8, 4))
    referee = Referee(consoles.emulator.ram[0])
    referee.look(0)
    referee.attempts += [Attempt(str(stage), "cleared", 0) for stage in ALL_STAGES[first:-1]]
    consoles.emulator.ram[0, memory.GAME_MODE] = memory.VICTORY_MODE
    referee.look(1)
    assert referee.ended == ended


def test_a_vine_that_leads_to_the_water_ends_an_episode_and_freezes_a_whole_game():
    destination, water, climbing_away = 0x0750, 0, 1
    consoles = Consoles("native", 2)
    for console in 0, 1:
        consoles.start(console, Stage(6, 2))
    referee = Referee(consoles.emulator.ram[1])
    referee.look(0)
    consoles.emulator.ram[:, [destination, memory.PIPE_PAGE, memory.PLAYER_STATE]] = water, 0, climbing_away
    assert consoles.advance(ONLY, np.zeros(1, np.uint8))[0][0] == Outcome.DIED
    for frame in range(1000, 17_000, 1000):
        consoles.run_frame(np.ones(1000, int), np.zeros(1000, np.uint8))
        referee.look(frame)
    assert (referee.ended, referee.attempts) == ("stuck", [])


@pytest.mark.parametrize("backend", ["native", pytest.param("nes-py", marks=pytest.mark.slow)])
def test_a_game_of_format_2_finishes_on_the_games_own_lives(backend):
    replay = read_replay(Path(__file__).parents[1] / "data" / "whole-game.json")
    assert (replay.lives, play_replay(replay, backend).outcome) == (3, "finished")


@pytest.mark.slow
def test_the_game_in_the_docs_finishes_from_power_on():
    replay = read_replay(Path(__file__).parents[2] / "docs" / "full-game.json")
    assert (replay.start, replay.lives, play_replay(replay, "native").outcome) == ("power-on", 3, "finished")


def test_touching_the_very_foot_of_the_pole_is_a_clear():
    (stage, frames), consoles = replay_frames("1-1"), Consoles("native", 1)
    consoles.start(0, stage)
    referee = Referee(ram := consoles.emulator.ram[0])
    referee.look(0)
    for buttons in frames:
        consoles.advance(ONLY, np.array([buttons], np.uint8))
        if consoles.facts(ONLY).x[0] > 3140:
            break
    near, found = consoles.emulator.save(0), set()
    for x, y in itertools.product(range(3154, 3162), range(0xA0, 0xA8)):
        consoles.restore(0, stage, near)
        ram[[memory.X_PIXEL, memory.Y_PIXEL]] = x % 256, y
        outcome = Outcome(consoles.advance(ONLY, np.array([RIGHT], np.uint8))[0][0])
        found.add((int(ram[memory.PLAYER_STATE]), outcome))
        if ram[memory.PLAYER_STATE] == memory.PAST_FLAGPOLE:
            referee.look(1)
    assert (memory.PAST_FLAGPOLE, Outcome.CLEARED) in found and referee.stages_cleared == 1
