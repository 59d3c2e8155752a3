import numpy as np
import pytest

from mario_ppo.config import Config, as_meant
from mario_ppo.explore.lessons import GuidedStart, GuidedTask, GuideOrders, Lesson
from mario_ppo.game import memory, starts
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.replay import read_replay
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.game.stages import Stage
from mario_ppo.game.starts import USUAL, Entrance, Opening
from tests.parity import ONLY, REPLAYS

HARDER_ENEMIES = 0x06CC


def entered(stage, entrance, backend="native"):
    consoles = Consoles(backend, 1)
    consoles.enter(0, stage, Opening(entrance))
    return consoles


def make(slots, kind=lambda task: task, **game):
    task = kind(MarioTask(GameSettings(**game), ObservationSettings(), RewardSettings()))
    return task.make(slots, 0, task.spec.allocate(len(slots)))


def test_shuffling_changes_the_random_state_and_nothing_else():
    usual = entered(Stage(2, 4), USUAL).emulator.ram[0]
    rams = np.array([entered(Stage(2, 4), starts.shuffled(18, seed)).emulator.ram[0] for seed in range(3)])
    assert set(np.nonzero(rams != usual)[1].tolist()) == {0x0009, 0x077F, *range(0x07A7, 0x07AE)}


@pytest.mark.parametrize(("rom", "frames"), [("smb", 18), ("lost-levels", 21)])
def test_a_start_draws_just_the_values_that_the_games_interval_timer_has(rom, frames):
    consoles, real = entered(Stage(1, 1, rom), USUAL), set()
    for _ in range(50):
        consoles.advance(ONLY, np.zeros(1, np.uint8))
        real.add(int(consoles.emulator.ram[0, memory.INTERVAL_TIMER]))
    assert timer_values(GameSettings(rom=rom, varied_starts=1)) == real == set(range(frames))


def test_a_stored_run_goes_on_drawing_as_it_did_and_is_scored_with_the_games_own_values():
    stored = Config().updated(as_meant({"varied_starts": 1}))
    assert timer_values(stored.game) == set(range(21))
    scoring = pytest.importorskip("mario_ppo.evaluation.scoring", reason="it needs torch")
    scored = scoring.scoring_task(stored.mario, Stage(1, 1), "shuffled")
    assert timer_values(scored.game, scored.starts) == set(range(18))


def timer_values(game, chooser=None):
    chooser, stage = chooser or starts.StageStarts(game), game.played_stages[0]
    openings = (chooser.opening(starts.Start(number, stage, 0), starts.Stream(0, 0)) for number in range(300))
    return {opening.entrance.random_state[-1] for opening in openings}


def test_half_of_the_varied_starts_lack_the_hidden_extra_life():
    assert np.mean([starts.varied(18, seed).hidden_life for seed in range(400)]) == pytest.approx(0.5, abs=0.1)
    rams = [entered(Stage(5, 1), Entrance(hidden_life=there)).emulator.ram[0].copy() for there in (True, False)]
    assert np.flatnonzero(rams[0] != rams[1]).tolist() == [0x075D]


@pytest.mark.parametrize(
    ("stage", "arrival", "x", "power", "harder"),
    [
        (Stage(1, 1), "midway", 1320, 0, 0),
        (Stage(1, 2), "fire", 40, 2, 0),
        (Stage(5, 2), "big", 40, 1, 0),
        (Stage(5, 3), "small", 40, 0, 1),
        (Stage(7, 2), "midway", 1320, 0, 1),
        (Stage(8, 4), "midway", 40, 0, 1),
    ],
    ids=str,
)
def test_mario_arrives_as_asked_among_the_enemies_of_a_real_game(stage, arrival, x, power, harder):
    consoles = entered(stage, Entrance(arrival=arrival))
    assert not any(consoles.advance(ONLY, np.zeros(1, np.uint8))[0][0] for _ in range(30))
    addresses = [memory.POWER, memory.IS_SMALL, HARDER_ENEMIES, memory.LIVES]
    assert consoles.emulator.ram[0, addresses].tolist() == [power, power == 0, harder, 2]
    assert consoles.facts(ONLY).x[0] == x


def test_both_backends_enter_alike():
    entrance = Entrance(starts.shuffled(18, 0).random_state, "fire")
    native, reference = (entered(Stage(1, 1), entrance, backend).emulator for backend in ("native", "nes-py"))
    assert np.array_equal(native.ram, reference.ram)
    assert np.array_equal(native.screen(0), reference.screen(0))


def test_the_setting_is_the_share_of_varied_starts():
    env = make(range(200), varied_starts=0.5, idle_frames=0)
    env.load()
    varied = [entrance for console in range(200) if (entrance := env.state.opening[console].entrance) != USUAL]
    assert 80 < len({entrance.random_state for entrance in varied}) < 120
    assert set(env.consoles.emulator.ram[:, memory.POWER].tolist()) == {0, 1, 2}
    assert set(memory.Facts(env.state.facts).x.tolist()) == {40, 1320}


def guided(slots, states):
    env = make(slots, GuidedTask, world=2, stage=2, varied_starts=1, stall_steps=4)
    env.direct(GuideOrders(routes={Stage(2, 2): read_replay(REPLAYS / "2-2.json").frames}))
    env.load(states)
    return env


def test_varied_starts_are_paid_along_a_route_and_resume_exactly():
    env = guided(range(12), [GuidedStart(0, Stage(2, 2), 0, lesson=Lesson(50 * (slot > 8))) for slot in range(12)])
    midway = env.consoles.facts(np.arange(12)).x == 1320
    assert midway.any()
    assert (sum(env.step(np.ones(12, int)).rewards for _ in range(12))[midway] > 0).all()
    origins = {episode.start for _ in range(30) for episode in env.step(np.zeros(12, int)).episodes}
    assert origins == {"stage", "midway", "route", "retry"}

    resumed = guided(range(12), env.states())
    for actions in np.random.default_rng(0).integers(7, size=(10, 12)):
        assert np.array_equal(env.step(actions).rewards, resumed.step(actions).rewards)
        assert np.array_equal(env.consoles.emulator.ram, resumed.consoles.emulator.ram)
