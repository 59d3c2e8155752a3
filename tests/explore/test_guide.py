import dataclasses
import functools
import json
import statistics
from pathlib import Path

import numpy as np
import pytest

from mario_ppo.config import Config
from mario_ppo.explore.curriculum import Curriculum, CurriculumState
from mario_ppo.explore.lessons import GuidedStart, GuidedTask, GuideOrders, Lesson
from mario_ppo.explore.losses import guide_terms
from mario_ppo.explore.route import walk
from mario_ppo.explore.search import find_route
from mario_ppo.game.actions import ACTION_SETS
from mario_ppo.game.memory import COINS
from mario_ppo.game.replay import play_replay, read_replay
from mario_ppo.game.settings import GameSettings
from mario_ppo.game.stages import Stage, parse_stage
from mario_ppo.rollout.records import RolloutState
from mario_ppo.trainer.state import TrainingState
from tests.episodes import ended
from tests.helpers import train_here
from tests.running import STEPS_PER_UPDATE, outcome, rows

STEADY = {
    "idle_frames": 0,
    "sticky": 0,
    "varied_starts": 0,
    "progress_reward": 0.01,
    "paid_speed": 0,
    "death_penalty": 1,
}


@functools.cache
def route(stage):
    if stage == "8-4":  # whose search is too long for a test
        return read_replay(Path(__file__).parents[1] / "data" / "route-8-4.json")
    return find_route(parse_stage(stage), GameSettings(), 0, 10**6).route


def guided(stage, lessons, **values):
    task = GuidedTask(Config().updated({"stages": stage} | values).task)
    env = task.make(range(len(lessons)), 0, task.spec.allocate(len(lessons)))
    env.direct(GuideOrders(routes={parse_stage(stage): route(stage).frames}))
    env.load([GuidedStart(0, parse_stage(stage), 0, lesson=lesson) for lesson in lessons])
    return env


def actions_of(stage):
    return [ACTION_SETS["full"].index(buttons) for buttons in route(stage).buttons]


def test_search_writes_a_route_that_clears_on_nes_py_and_depends_only_on_the_seed(cli, tmp_path):
    assert cli("search", "--world", 1, "--stage", 4, "--out", tmp_path / "route.json")[0] == 0
    assert read_replay(tmp_path / "route.json") == route("1-4")
    assert play_replay(route("1-4"), "nes-py").outcome == "cleared"


def test_a_search_that_runs_out_says_so(cli, tmp_path):
    code, _, errors = cli("search", "--search-steps", 10, "--out", tmp_path / "route.json")
    assert (code, "raise --search-steps" in errors, list(tmp_path.iterdir())) == (1, True, [])


@pytest.mark.parametrize("first", [0, 77])
def test_following_a_maze_route_from_any_step_shows_what_the_trail_saw_and_pays_its_length(first):
    env, trail = guided("4-4", [Lesson(first)], **STEADY), walk(Config().task, Stage(4, 4), route("4-4").frames)
    shown = trail.observations
    for step, action in list(enumerate(actions_of("4-4")))[first:]:
        assert all(np.array_equal(seen[0], shown[name][step]) for name, seen in env.observations.items())
        result = env.step(np.array([action]))
        assert result.rewards[0] >= 0
    (episode,) = result.episodes
    assert (str(episode.outcome), episode.start) == ("cleared", "route" if first else "stage")
    assert episode.reward - 3 >= 0.01 * (episode.x - trail.facts.x[first] - 20)


def test_a_mazes_wrong_path_pays_less_than_its_length_and_the_set_back_ends_the_episode_like_a_death():
    """The right path runs along the top, and Mario is dropped to the bottom."""
    trail = walk(Config().task, Stage(4, 4), route("4-4").frames)
    first = int(np.flatnonzero(trail.facts.x > 400)[0])
    env, paid = guided("4-4", [Lesson(first)], stall_steps=400, **STEADY), []
    ram, xs, episodes = env.consoles.emulator.ram[0], [0], []
    while not episodes:
        ram[0x079F], ram[0x00CE], ram[0x00B5] = 20, min(ram[0x00CE], 176) if len(xs) > 1 else 176, 1  # a star, no pits
        result = env.step(np.array([2 if len(xs) % 10 < 7 else 1]))
        episodes = result.episodes
        paid.append(result.rewards[0])
        xs.append(episodes[0].x if episodes else int(env.consoles.facts(np.array([0])).x[0]))
    assert xs[-1] < xs[-2] - 500
    assert (paid[-1], episodes[0].last_observation) == (-1, None)
    assert sum(paid[:-1]) < 0.01 * (max(xs) - xs[1]) / 2


def test_a_castles_pipes_and_hidden_block_pay_in_full_however_low_the_paid_speed():
    trail = walk(Config().task, Stage(8, 4), route("8-4").frames)
    env = guided("8-4", [Lesson()], **STEADY | {"paid_speed": 1e-3, "clear_reward": 0})
    paid = np.array([env.step(np.array([action])).rewards[0] for action in actions_of("8-4")])[:-1]
    coins, leaps = np.diff(trail.facts[COINS]) > 0, np.abs(np.diff(trail.facts.x)) > 20
    assert (coins.sum(), leaps.sum() >= 4) == (1, True)
    assert paid[paid > 1e-3] == pytest.approx([0.64] * (coins | leaps).sum(), abs=1e-3)
    assert (paid[coins] > 0.6, paid.min()) == (True, 0)


def test_after_a_stall_many_episodes_start_from_the_route_near_it():
    env = guided("1-4", [Lesson(100)] * 100, stall_steps=15, **STEADY)
    playing = np.ones(100, bool)
    while playing.any():
        playing[[episode.slot for episode in env.step(np.zeros(100, int), playing).episodes]] = False
    starts = [state.lesson.route_step for state in env.states() if not state.lesson.retries]
    assert 45 < sum(70 <= start < 150 for start in starts) < 75


@pytest.mark.parametrize("polishing", [False, True])
def test_failures_are_tried_again_and_every_kind_of_episode_is_stored_exactly(polishing):
    orders = GuideOrders(polishing=polishing)
    lessons = [Lesson(), Lesson(stickiness=0)] * 4
    env, chance, starts = guided("1-4", lessons), np.random.default_rng(0), set()
    env.direct(orders)
    for _ in range(400):
        starts |= {episode.start for episode in env.step(chance.choice([1, 1, 2, 0], 8)).episodes}
    assert starts == {"stage", "route", "retry"}
    assert any(state.lesson.retries for state in env.states())

    twin = guided("1-4", [Lesson()] * 8)
    stored = json.dumps(TrainingState(rollout=RolloutState(0, orders, env.states())).to_json())
    read = TrainingState.from_json(json.loads(stored)).rollout
    twin.direct(read.orders)
    twin.load(read.consoles)
    for actions in chance.choice([1, 1, 2, 0], (200, 8)):
        assert np.array_equal(env.step(actions).rewards, twin.step(actions).rewards)
        assert np.array_equal(env.observations["frames"], twin.observations["frames"])
    assert env.states() == twin.states()


def test_polishing_retries_more_and_plays_most_episodes_without_sticky_buttons():
    def after_a_death(orders):
        env, playing = guided("1-4", [Lesson()] * 200), np.ones(200, bool)
        env.direct(orders)
        while playing.any():
            playing[[episode.slot for episode in env.step(np.ones(200, int), playing).episodes]] = False
        return [state.lesson for state in env.states()]

    before, after = after_a_death(GuideOrders()), after_a_death(GuideOrders(polishing=True))
    assert 100 < sum(lesson.retries for lesson in before) < 140 < sum(lesson.retries for lesson in after)
    assert {lesson.stickiness for lesson in before} == {1}
    assert statistics.mode(lesson.stickiness for lesson in after if not lesson.retries) == 0


def test_a_lesson_without_sticky_buttons_plays_its_actions_exactly():
    env = guided("1-4", [Lesson(stickiness=0), Lesson()], **STEADY | {"sticky": 1})
    played = [episode for action in actions_of("1-4") for episode in env.step(np.full(2, action)).episodes]
    assert [episode.slot for episode in played if str(episode.outcome) == "cleared"] == [0]


def test_polishing_begins_at_its_step_and_only_with_a_route():
    def is_polishing(step, begins, **values):
        return coached([], polish_after=begins, **values).orders(step).polishing

    assert (is_polishing(499, 500, guide="on"), is_polishing(500, 500, guide="on")) == (False, True)
    assert not is_polishing(10**9, 0, guide="on")
    assert not is_polishing(500, 500)


def coached(rewards, **values):
    config = Config().updated({"stage": 4, "guide_patience": 100} | values)
    coach = Curriculum(config.task, config.guidance, 0, CurriculumState(), print)
    for reward in rewards:
        coach.observe([ended("died", "1-4", 100, reward)])
    while coach.prepare():
        pass
    return coach


def test_auto_steps_in_only_when_progress_stalls_and_imitation_fades_out():
    assert coached([1, 2, 3]).orders(0) == GuideOrders()
    assert coached([1, 1], guide="off").orders(0) == GuideOrders()
    fading = {"imitation_weight": 0.4, "imitation_steps": 1000}
    coach = coached([1, 2, 2.1], **fading)
    assert coach.orders(5000) == GuideOrders(routes={Stage(1, 4): route("1-4").frames})
    assert coach.orders(9000).routes and guide_terms(coach, 0, 9000)[0].weight == 0.4
    coach.observe([ended("cleared", "1-4")])
    coach.orders(9750)
    shown = coach.demonstration(9750)
    assert (shown.actions.tolist(), guide_terms(coach, 0, 9750)[0].weight) == (actions_of("1-4"), pytest.approx(0.1))
    assert coach.demonstration(10_000) is None


@pytest.mark.parametrize(("clears", "limit", "is_imitated"), [(3, 0.1, True), (10, 0.1, False), (10, 1, True)])
def test_a_policy_that_clears_above_the_limit_gets_the_route_but_does_not_imitate_it(clears, limit, is_imitated):
    coach = coached([], imitation_limit=limit)
    coach.observe([ended("cleared", "1-4")] * clears + [ended("died", "1-4", 100)] * 3)
    while coach.prepare():
        pass
    assert coach.orders(0).routes and bool(coach.demonstration(0)) == is_imitated
    stored = TrainingState.from_json(TrainingState(coach=coach.state()).to_json()).coach
    resumed = Curriculum(Config().updated({"stage": 4}).task, coach.settings, 0, stored, print)
    assert bool(resumed.demonstration(0)) == is_imitated


def test_imitation_dwells_on_where_episodes_fail():
    coach = coached([], stage=1, stages="1-1,1-4", guide="on")
    coach.orders(0)
    coach.observe([ended("died", "1-4", route_step=step) for step in [10] * 50 + [100] * 50])
    counts = np.bincount(coach.demonstration(0).rows)
    assert (len(counts), counts.min()) == (len(actions_of("1-1") + actions_of("1-4")), 1)
    assert (np.flatnonzero(counts > 1) - len(actions_of("1-1"))).tolist() == list(range(76, 148))


def test_without_the_native_backend_auto_goes_on_plain_and_says_so_once(caplog):
    coach = coached([1, 1], backend="nes-py")
    assert (coach.prepare(), coach.orders(0)) == (False, GuideOrders())
    assert caplog.text.count("needs the native backend") == 1


def test_a_guided_run_counts_its_search_and_resumes_exactly_across_the_switch(cli, tmp_path):
    values = {"stage": 4, "guide_patience": 60, "polish_after": 22 * STEPS_PER_UPDATE}
    search_steps = find_route(Stage(1, 4), GameSettings(), 0, 10**6).steps
    budget = search_steps + 30 * STEPS_PER_UPDATE
    whole = train_here(tmp_path / "whole", 0, total_steps=budget, **values)
    assert (whole["guide_used"], whole["search_steps"], whole["steps"], whole["update"]) == (
        True,
        search_steps,
        budget,
        30,
    )
    logged = rows(tmp_path / "whole" / "metrics.csv")
    switch = [row["guided_stages"] for row in logged].index("1")
    assert 1 < switch < 20
    assert [bool(row["imitation_loss"]) for row in logged] == [False] * switch + [True] * (30 - switch)

    for update, workers in (switch, 0), (switch + 1, 0), (25, 0), (30, 2):
        train_here(tmp_path / "broken", 0, total_steps=logged[update - 1]["steps"], workers=workers, **values)
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")
    assert "guide needs the native" in cli("train", "--resume", tmp_path / "broken", "--backend", "nes-py")[2]


def test_a_given_route_is_used_and_kept_and_a_wrong_one_is_refused(cli, tmp_path):
    path = tmp_path / "route.json"
    dataclasses.replace(route("1-4"), buttons=route("1-4").buttons[:50]).write(path)
    assert "is of 1-4, not 1-1" in cli("train", "--guide-from", path)[2]
    assert "does not clear 1-4" in cli("train", "--guide-from", path, "--stage", 4)[2]
    dataclasses.replace(route("1-4"), frame_skip=1, buttons=route("1-4").frames + bytes(99)).write(path)
    train_here(tmp_path / "run", 1, stage=4, guide_from=path)
    path.unlink()
    result = train_here(tmp_path / "run", 12)
    assert (result["guide_used"], result["search_steps"]) == (True, 0)
    assert "retry" in {row["start"] for row in rows(tmp_path / "run" / "episodes.csv")}


def test_several_stages_are_played_by_their_weights_and_the_unsolved_weigh_most():
    config = Config().updated({"stages": "1-1,1-4", "max_episode_steps": 1})
    coach = Curriculum(config.task, dataclasses.replace(config.guidance, guide="off"), 0, CurriculumState(), print)
    coach.observe([ended("cleared")] * 500)
    env = config.task.make(range(50), 0, config.task.spec.allocate(50))
    env.direct(coach.orders(0))
    env.load()
    played = [str(episode.stage) for _ in range(12) for episode in env.step(np.zeros(50, int)).episodes]
    assert played.count("1-1") / len(played) == pytest.approx(0.1 / 1.2, abs=0.03)


def test_a_run_on_several_stages_resumes_exactly_and_scores_each(tmp_path):
    values = {"stages": "1-1,2-2", "eval_max_steps": 5}
    train_here(tmp_path / "whole", 8, **values)
    for updates in 4, 8:
        train_here(tmp_path / "broken", updates, eval_share=1, **values)
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")
    last = [
        (row["world"], row["mode"]) for row in rows(tmp_path / "broken" / "eval_stages.csv") if row["update"] == "8"
    ]
    assert last == [(world, mode) for mode in ("greedy", "sampled", "sticky", "shuffled") for world in "12"]
