import json

import numpy as np
import pytest

from mario_ppo.base.batch import NOT_FORCED
from mario_ppo.config import Config
from mario_ppo.explore.lessons import GuidedTask, GuideOrders
from mario_ppo.game.stages import Stage
from mario_ppo.rollout.records import RolloutState
from mario_ppo.trainer.state import TrainingState
from tests.explore.test_guide import route
from tests.helpers import train_here
from tests.running import rows

ORDERS = GuideOrders(routes={Stage(1, 4): route("1-4").frames})
RUN_RIGHT = 1


def started(count, chance, states=None):
    task = GuidedTask(Config().updated({"stages": "1-4"}).task, trial_chance=chance)
    env = task.make(range(count), 0, task.spec.allocate(count))
    env.direct(ORDERS)
    env.load(states)
    return env


def run_right(env):
    return env.step(np.full(len(env.state.steps), RUN_RIGHT))


def test_about_half_of_the_retries_hold_one_action_for_up_to_eight_steps_shortly_before_the_failure():
    env, retries = started(24, 0.5), {}
    for _ in range(250):
        before, played = env.states(), run_right(env)
        for console, (state, forced) in enumerate(zip(before, played.forced_actions, strict=True)):
            if not (lesson := getattr(state, "lesson", None)):  # the first episodes began before the route was known
                assert forced == NOT_FORCED
                continue
            is_due = lesson.trial.first_step <= len(state.actions) < lesson.trial.end_step
            assert forced == (lesson.trial.action if is_due else NOT_FORCED)
            assert lesson.retries or not is_due
            if console not in [episode.slot for episode in played.episodes]:
                assert env.state.actions[console][-1] == (forced if is_due else RUN_RIGHT)
            if lesson.retries:
                retries[console, state.number, lesson.retries] = lesson
    tried = [lesson for lesson in retries.values() if lesson.trial.end_step]
    assert 0.35 < len(tried) / len(retries) < 0.65
    assert {lesson.trial.action for lesson in tried} == set(range(7))
    assert {lesson.trial.end_step - lesson.trial.first_step for lesson in tried} == set(range(1, 9))
    assert all(0 <= lesson.failed_step - lesson.trial.first_step < 20 for lesson in tried)


def test_a_console_that_is_stored_during_a_trial_goes_on_with_it():
    env = started(8, 1)
    while (run_right(env).forced_actions == NOT_FORCED).all():
        pass
    stored = json.dumps(TrainingState(rollout=RolloutState(0, ORDERS, env.states())).to_json())
    twin = started(8, 1, TrainingState.from_json(json.loads(stored)).rollout.consoles)
    for _ in range(60):
        assert all(np.array_equal(seen, twin.observations[name]) for name, seen in env.observations.items())
        assert np.array_equal(run_right(env).forced_actions, run_right(twin).forced_actions)


@pytest.mark.slow
def test_a_guided_run_learns_from_trials_unless_they_are_turned_off(tmp_path):
    route("1-4").write(tmp_path / "route.json")
    for chance in 0, 1:
        train_here(tmp_path / str(chance), 20, stage=4, guide_from=tmp_path / "route.json", trial_chance=chance)
    assert "escape_loss" not in rows(tmp_path / "0" / "metrics.csv")[-1]
    assert any(float(row["escape_loss"]) > 0 for row in rows(tmp_path / "1" / "metrics.csv"))
