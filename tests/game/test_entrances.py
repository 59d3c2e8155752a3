import numpy as np
import pytest

from mario_ppo.explore.environment import GuidedTask
from mario_ppo.explore.records import GuidedState, GuideOrders, Lesson
from mario_ppo.game import entrances, memory
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.entrances import USUAL, Entrance
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.replay import read_replay
from mario_ppo.game.settings import GameSettings, ObservationSettings, RewardSettings
from mario_ppo.game.stages import Stage
from tests.parity import ONLY, REPLAYS

HARDER_ENEMIES = 0x06CC


def entered(stage, entrance, backend="native"):
    consoles = Consoles(backend, 1)
    consoles.start(0, stage, entrance=entrance)
    return consoles


def make(slots, kind=MarioTask, **game):
    task = kind(GameSettings(**game), ObservationSettings(), RewardSettings())
    return task.make(slots, 0, task.spec.allocate(len(slots)))


def test_shuffling_changes_the_random_state_and_nothing_else():
    usual = entered(Stage(2, 4), USUAL).emulator.ram[0]
    rams = np.array([entered(Stage(2, 4), entrances.shuffled(seed)).emulator.ram[0] for seed in range(3)])
    assert set(np.nonzero(rams != usual)[1].tolist()) == {0x0009, 0x077F, *range(0x07A7, 0x07AE)}
    assert {entrances.shuffled(seed).random_state[-1] for seed in range(300)} == set(range(21))


def test_half_of_the_varied_starts_lack_the_hidden_extra_life():
    assert np.mean([entrances.varied(seed).hidden_life for seed in range(400)]) == pytest.approx(0.5, abs=0.1)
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
    entrance = Entrance(entrances.shuffled(0).random_state, "fire")
    native, reference = (entered(Stage(1, 1), entrance, backend).emulator for backend in ("native", "nes-py"))
    assert np.array_equal(native.ram, reference.ram)
    assert np.array_equal(native.screen(0), reference.screen(0))


def test_the_setting_is_the_share_of_varied_starts():
    env = make(range(200), varied_starts=0.5, idle_frames=0)
    env.load()
    varied = [entrance for console in range(200) if (entrance := env.entrance(console)) != USUAL]
    assert 80 < len({entrance.random_state for entrance in varied}) < 120
    assert set(env.consoles.emulator.ram[:, memory.POWER].tolist()) == {0, 1, 2}
    assert set(env.consoles.facts(np.arange(200)).x.tolist()) == {40, 1320}


def guided(slots, states):
    env = make(slots, GuidedTask, world=2, stage=2, varied_starts=1, stall_steps=4)
    env.direct(GuideOrders(routes={Stage(2, 2): read_replay(REPLAYS / "2-2.json").frames}))
    env.load(states)
    return env


def test_varied_starts_are_paid_along_a_route_and_resume_exactly():
    env = guided(range(12), [GuidedState(0, Stage(2, 2), 0, lesson=Lesson(50 * (slot > 8))) for slot in range(12)])
    midway = env.consoles.facts(np.arange(12)).x == 1320
    assert midway.any()
    assert (sum(env.step(np.ones(12, int)).rewards for _ in range(12))[midway] > 0).all()
    starts = {episode.start for _ in range(30) for episode in env.step(np.zeros(12, int)).episodes}
    assert starts == {"stage", "midway", "route", "retry"}

    resumed = guided(range(12), env.states())
    for actions in np.random.default_rng(0).integers(7, size=(10, 12)):
        assert np.array_equal(env.step(actions).rewards, resumed.step(actions).rewards)
        assert np.array_equal(env.consoles.emulator.ram, resumed.consoles.emulator.ram)
