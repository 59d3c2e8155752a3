from pathlib import Path

import numpy as np
import pytest

import mario_ppo
from mario_ppo.cli.full_game import policies, stored_models
from mario_ppo.emulator import make_emulator
from mario_ppo.emulator.interface import PALETTE
from mario_ppo.errors import InputError
from mario_ppo.evaluation.full_game import FullGames, GamePlan
from mario_ppo.evaluation.recording import record_episode
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.replay import play_replay, read_replay
from mario_ppo.game.stages import Stage
from tests.parity import ONLY

BUILTIN = Path("builtin:stages")


@pytest.fixture(scope="module")
def agent():
    return mario_ppo.load(BUILTIN, stage="1-1")


def pressed_by(controller, shown, frames=400):
    consoles, pressed = Consoles("native", 1), []
    consoles.start(0, Stage(1, 1))
    for _ in range(frames):
        pressed.append(controller(shown(consoles.emulator.screen(0))))
        consoles.advance(ONLY, np.array(pressed[-1:], np.uint8))
    return bytes(pressed)


@pytest.fixture(scope="module")
def in_an_episode():
    model = stored_models(BUILTIN, worlds=1)[Stage(1, 1)]
    return record_episode(model.policy, model.task("1-1", "greedy", "native"), "greedy", 0).replay.frames[:400]


def test_from_pictures_alone_it_presses_what_the_policy_presses_in_an_episode(agent, in_an_episode):
    assert len(set(in_an_episode)) > 1
    assert pressed_by(agent.controller(mode="greedy", delay=0), lambda screen: screen) == in_an_episode


def test_another_palette_and_cropped_lines_change_nothing(agent, in_an_episode):
    controller = agent.controller(255 - PALETTE, mode="greedy", delay=0)
    assert pressed_by(controller, lambda screen: 255 - screen[8:-8]) == in_an_episode


def test_with_cropped_sides_it_still_gets_past_the_first_enemies(agent):
    pressed = pressed_by(agent.controller(mode="greedy", delay=0), lambda screen: screen[8:-8, 8:-8])
    consoles = Consoles("native", 1)
    consoles.start(0, Stage(1, 1))
    assert not any(consoles.advance(ONLY, np.array([buttons], np.uint8))[0][0] for buttons in pressed)
    assert consoles.facts(ONLY).x[0] > 700


@pytest.mark.parametrize(
    ("picture", "complaint"),
    [
        (np.full((240, 256, 3), 7, np.uint8), r"\(7, 7, 7\), which is not in the palette"),
        (np.zeros((480, 512, 3), np.uint8), "cropped evenly"),
        (np.zeros((239, 256, 3), np.uint8), "cropped evenly"),
        (np.zeros((240, 256, 3)), "float64"),
        (None, "NoneType"),
    ],
)
def test_a_picture_that_does_not_fit_is_refused(agent, picture, complaint):
    with pytest.raises(InputError, match=complaint):
        agent.controller()(picture)


def test_an_emulators_palette_is_read_from_tiny_cartridges():
    cynes = pytest.importorskip("mario_ppo.emulator.cynes")
    palette = mario_ppo.read_palette(lambda image: cynes._console(image).step(10).copy())
    assert palette.shape == (64, 3) and len(np.unique(palette, axis=0)) > 50 and not np.array_equal(palette, PALETTE)
    red, green, blue = palette[[0x16, 0x1A, 0x12]].argmax(axis=1)
    assert (red, green, blue) == (0, 1, 2)


def test_a_shipped_model_plays_from_power_on_through_world_1_and_nothing_writes_to_ram(tmp_path):
    games = FullGames(GamePlan("sampled", seed=0), policies(stored_models(BUILTIN, worlds=1), "native"))
    witness = make_emulator("native", 1, true_frames=True)  # it is given the buttons, and nothing else
    for _ in games:
        witness.advance(ONLY, np.array(games._first_buttons[-1:], np.uint8))
        assert witness.ram.tobytes() == games.consoles.emulator.ram.tobytes()
    (game,) = games.results
    assert (game.ended, game.stage, game.stages_cleared) == ("no policy", "2-1", 4)
    games.replay.write(tmp_path / "game.json")
    assert read_replay(tmp_path / "game.json") == games.replay
    assert play_replay(games.replay, "native").x == games.consoles.facts(ONLY).x[0]


@pytest.mark.slow
@pytest.mark.parametrize("where", [{"emulator": "cynes"}, {"backend": "nes-py"}], ids=str)
def test_it_clears_a_stage_on_other_emulators(where):
    first = {Stage(1, 1): stored_models(BUILTIN, worlds=1)[Stage(1, 1)]}
    games = FullGames(GamePlan("sampled", **where), policies(first, "native"))
    list(games)
    assert games.results[0].stages_cleared == 1
