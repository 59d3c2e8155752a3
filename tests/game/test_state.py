"""A field that is added to `State` needs no other edit. Here one counts an episode's steps in the air."""

import pickle

import numpy as np
import pytest

from mario_ppo.config import Config
from mario_ppo.explore.lessons import GuidedTask, GuideOrders
from mario_ppo.explore.reward import RouteReward
from mario_ppo.game.memory import Facts
from mario_ppo.game.replay import read_replay
from mario_ppo.game.stages import Stage
from mario_ppo.game.state import State, column
from tests.parity import REPLAYS

COUNT = 6


@pytest.fixture
def started(monkeypatch):
    real_pay = RouteReward.pay

    def counting(reward, state, consoles, facts, outcomes):
        if len(consoles) == len(state.steps) or (state.route_step >= 0).all():  # not in its calls to itself
            state.air_steps[consoles] += ~Facts(facts.watched[-1]).on_ground
        return real_pay(reward, state, consoles, facts, outcomes)

    def start(states=None):
        task = GuidedTask(Config().updated({"stages": "1-4"}).task)
        env = task.make(range(COUNT), 0, task.spec.allocate(COUNT))
        env.direct(GuideOrders(routes={Stage(1, 4): read_replay(REPLAYS / "1-4.json").frames}))
        env.load(states)
        return env

    monkeypatch.setattr(State, "air_steps", column(), raising=False)
    monkeypatch.setattr(RouteReward, "pay", counting)
    return start


def test_a_new_field_is_right_after_a_retry_a_new_episode_a_copy_and_a_resume(started):
    env, chance, went_back = started(), np.random.default_rng(0), 0
    for _ in range(300):
        before = env.state.air_steps.copy()
        for episode in env.step(chance.choice([1, 2], COUNT)).episodes:
            went_back += 0 < env.state.air_steps[episode.slot] < before[episode.slot]
            assert env.state.steps[episode.slot] or not env.state.air_steps[episode.slot]
    assert went_back > 3 and env.state.air_steps.any()

    resumed, copied = started(env.states()), started()  # the first plays each episode again, and so counts afresh
    for console in range(COUNT):
        copied.restore(console, pickle.loads(pickle.dumps(env.save(console))))
    assert resumed.state.air_steps.tolist() == copied.state.air_steps.tolist() == env.state.air_steps.tolist()
