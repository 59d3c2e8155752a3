import dataclasses
import itertools
import math
import time
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import mario_ppo
from mario_ppo.agents.model import read_model
from mario_ppo.config import Config
from mario_ppo.evaluation import evaluator, plans, scoring
from mario_ppo.evaluation.plans import Terms
from mario_ppo.evaluation.scoring import scoring_task
from mario_ppo.game.stages import Stage
from mario_ppo.game.starts import Start, Stream
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.runs.checkpoint import read_checkpoint
from mario_ppo.runs.recorder import Recorder
from mario_ppo.workers.shared import SharedWeights
from tests.episodes import ended
from tests.helpers import train_here
from tests.running import STEPS_PER_UPDATE, rows

CONFIG = Config()


def failing(monkeypatch, failures):
    """Replaces play with episodes that clear, except those numbered in `failures`."""

    def play(policy, task, mode, numbers, seed, deadline):
        outcomes = ("died" if number in failures.get(mode, ()) else "cleared" for number in numbers)
        return [ended(outcome) for outcome in outcomes]

    monkeypatch.setattr(plans, "play_episodes", play)


def evaluate(every_mode=False, confirms=True, threads=1, **values):
    policy = make_policy(CONFIG.task.spec, CONFIG.network, 0)
    plan = plans.MarioPlan(CONFIG.task, CONFIG.updated(values).evaluation, threads=threads)
    judge = evaluator._Scorer(plan, lambda: policy, 1, 0, SharedWeights(policy.weights()), False)
    return judge.evaluate(Terms(every_mode, to_beat=-math.inf if confirms else math.inf))


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_threads_play_each_episode_of_a_round_once(monkeypatch, threads):
    failing(monkeypatch, {"sampled": range(190, 200), "sticky": range(60, 100), "shuffled": [199]})
    assert evaluate(threads=threads).scores == evaluate().scores


def test_without_confirming_even_a_perfect_policy_plays_one_round_and_meets_no_marks(monkeypatch):
    failing(monkeypatch, {})
    evaluation = evaluate(confirms=False)
    assert ([score.episodes for score in evaluation.scores], evaluation.met_marks) == ([1, 8], False)


@pytest.mark.parametrize(
    ("failures", "solved", "played"),
    [
        ({"sampled": range(190, 200), "sticky": range(60, 100)}, True, [1, 200, 100, 200]),
        ({"shuffled": range(179, 200)}, False, [1, 200, 100, 200]),
        ({"sampled": range(189, 200)}, False, [1, 200]),
        ({"sticky": range(59, 100)}, False, [1, 200, 100]),
        ({"sampled": [0, 1]}, False, [1, 8]),
        ({"greedy": [0]}, False, [1]),
    ],
)
def test_solved_takes_every_mark_and_a_hopeless_policy_costs_little(monkeypatch, failures, solved, played):
    failing(monkeypatch, failures)
    evaluation = evaluate()
    assert (evaluation.met_marks, [score.episodes for score in evaluation.scores]) == (solved, played)


@pytest.mark.parametrize("every_mode", [False, True])
def test_policies_rank_by_the_first_mark_that_they_miss(monkeypatch, every_mode):
    worst_first = [
        {"greedy": [0]},
        {"sampled": range(180, 200)},
        {"sampled": range(189, 200), "sticky": range(100)},
        {"sticky": range(49, 100)},
        {"sampled": range(192, 200), "sticky": range(56, 100)},
        {"sampled": range(190, 200), "sticky": range(60, 100)},
    ]
    ranks = []
    for failures in worst_first:
        failing(monkeypatch, failures)
        ranks.append(evaluate(every_mode).rank)
    assert all(worse < better for worse, better in pairwise(ranks))


def test_the_last_evaluation_of_a_run_plays_every_mode():
    evaluation = evaluate(every_mode=True)
    assert [(score.mode, score.episodes) for score in evaluation.scores] == [
        ("greedy", 1),
        ("sampled", 8),
        ("sticky", 8),
        ("shuffled", 8),
    ]
    assert not evaluation.met_marks


def test_a_run_stops_when_solved_unless_told_not_to_or_the_marks_rise(monkeypatch, tmp_path):
    failing(monkeypatch, {"sampled": range(195, 200)})
    first = train_here(tmp_path, 50, eval_share=1)
    assert (first["ended"], first["update"], first["first_greedy_clear_seconds"] > 0) == ("solved", 2, True)
    assert train_here(tmp_path, 50, eval_share=1)["update"] == 2
    assert train_here(tmp_path, 4, eval_share=1, stop_when_solved=False)["ended"] == "out of steps"
    assert not train_here(tmp_path, 6, eval_share=1, stop_when_solved=True, sampled_mark=0.99)["solved"]


@pytest.mark.parametrize(("mode", "idle", "sticky"), [("greedy", 0, 0), ("sampled", 30, 0), ("sticky", 30, 0.25)])
def test_the_modes_do_not_depend_on_how_the_policy_was_trained(mode, idle, sticky):
    game = scoring_task(Config().updated({"idle_frames": 5, "sticky": 0.9}).task, Stage(2, 3), mode).game
    assert (game.idle_frames, game.sticky, game.stall_steps, game.world, game.stage) == (idle, sticky, 0, 2, 3)


def test_an_assisted_policy_stops_at_the_marks_but_is_not_solved(monkeypatch, hasty, tmp_path):
    failing(monkeypatch, {})
    result = train_here(tmp_path, 50, eval_share=1, assist=str(hasty), assist_until_x=60)
    assert (result["ended"], result["solved"]) == ("met the marks with help", False)


def test_several_stages_are_solved_only_when_each_is(monkeypatch):
    def play(policy, task, mode, numbers, seed, deadline):
        failed = (task.game.stage, mode) == (2, "sticky")
        return [ended("died" if failed else "cleared") for _ in numbers]

    monkeypatch.setattr(plans, "play_episodes", play)
    plan = plans.MarioPlan(CONFIG.updated({"stages": "1-1,1-2,1-3,1-4"}).task, CONFIG.evaluation)
    evaluation = plan.evaluate(None, 0, Terms())
    assert not evaluation.met_marks
    assert [(s.stage, s.clear_rate) for s in evaluation.stage_scores if s.mode == "sticky"] == [
        ("1-1", 1),
        ("1-2", 0),
        ("1-3", 1),
        ("1-4", 1),
    ]


def test_a_shuffled_mark_must_be_met_too_and_ranks_those_that_reach_it(monkeypatch):
    results = []
    for failures in {"sticky": range(59, 100)}, {"shuffled": range(179, 200)}, {"shuffled": range(180, 200)}:
        failing(monkeypatch, failures)
        results.append(evaluate(shuffled_mark=0.9))
    assert [(each.met_marks, each.scores[-1].mode) for each in results] == [
        (False, "sticky"),
        (False, "shuffled"),
        (True, "shuffled"),
    ]
    assert results[0].rank < results[1].rank < results[2].rank


def test_after_the_marks_rise_best_is_a_policy_that_meets_the_new_ones(monkeypatch, tmp_path):
    failing(monkeypatch, {"sampled": range(195, 200)})
    train_here(tmp_path, 50, eval_share=1, shuffled_mark=0)
    failing(monkeypatch, {"sticky": range(90, 100)})  # a lower sticky rate, which alone would rank lower
    assert train_here(tmp_path, 50, eval_share=1, shuffled_mark=0.9)["ended"] == "solved"
    assert read_checkpoint(tmp_path / "checkpoints/best.safetensors").about["score"]["shuffled_clear_rate"] == 1
    assert [row["shuffled_episodes"] for row in rows(tmp_path / "eval.csv")][:2] == ["", "200"]


def test_best_and_latest_are_scored_at_one_temperature_which_changes_no_weight(monkeypatch, tmp_path):
    temperatures = set()

    def play(policy, task, mode, numbers, seed, deadline):
        temperatures.add(policy.temperature)
        return [ended("cleared") for _ in numbers]

    monkeypatch.setattr(plans, "play_episodes", play)
    plain, sharp = (train_here(tmp_path / str(n), 50, eval_share=1, eval_sharpness=n) for n in (1, 4))
    assert (plain["weights_sha256"], temperatures) == (sharp["weights_sha256"], {1, 0.25})
    plain, sharp = (read_checkpoint(tmp_path / name / "checkpoints/best.safetensors").weights for name in "14")
    np.testing.assert_equal(plain, sharp)
    for name in "best", "latest":
        assert read_model(tmp_path / "4" / "checkpoints" / f"{name}.safetensors").policy.temperature == 0.25


def test_each_stage_counts_equally_though_the_first_falls_short_at_once(monkeypatch):
    def play(policy, task, mode, numbers, seed, deadline):
        return [ended("died" if (task.game.stage, mode, n % 2) == (3, "sampled", 1) else "cleared") for n in numbers]

    monkeypatch.setattr(plans, "play_episodes", play)
    evaluation = plans.MarioPlan(CONFIG.updated({"stages": "7-3,7-4"}).task, CONFIG.evaluation).evaluate(
        None, 0, Terms()
    )
    assert evaluation.description == "greedy clears 2 of 2 stages, sampled 75%"


def test_at_its_deadline_an_evaluation_goes_by_its_whole_rounds_and_meets_no_mark(monkeypatch):
    model, looks = read_model(Path(__file__).parents[2] / "models" / "1-1.safetensors"), itertools.count()
    monkeypatch.setattr(scoring, "time", SimpleNamespace(time=lambda: next(looks)))  # a second for each step
    plan = plans.MarioPlan(model.config.task, model.config.evaluation)
    evaluation = plan.evaluate(model.policy, 0, Terms(True, deadline=800))
    assert ([score.episodes for score in evaluation.scores], evaluation.met_marks, next(looks)) == ([1, 8], False, 802)
    assert plan.evaluate(model.policy, 0, Terms(True, deadline=810)) is None


def test_no_evaluation_may_go_on_for_more_than_three_seconds_past_the_budget(monkeypatch, tmp_path):
    allowed = []
    monkeypatch.setattr(Recorder, "seconds", 998.0)
    monkeypatch.setattr(
        evaluator.Evaluator, "submit", lambda *arguments: allowed.append(arguments[-1].deadline - time.time())
    )
    train_here(tmp_path, 2, eval_share=1, max_seconds=1000)
    assert allowed == pytest.approx([2, 5], abs=0.5)


def test_an_episode_that_we_cut_short_never_counts_towards_solved(tmp_path):
    values = {"consoles": 4, "rollout_steps": 32, "total_steps": 256, "workers": 0, "eval_share": 1, "threads": 1}
    result = mario_ppo.train(tmp_path, env="MountainCar-v0", eval_max_steps=100, **values)
    assert float(rows(tmp_path / "eval.csv")[0]["greedy_mean_return"]) == -100  # its target is -110
    assert (result["solved"], result["ended"]) == (False, "out of steps")


@pytest.mark.parametrize(("goal", "figure", "better"), [("speed", "frames", -1), ("score", "score", 1)])
def test_a_goal_keeps_the_best_confirmed_policy_and_stops_once_none_is_better(
    monkeypatch, tmp_path, goal, figure, better
):
    gains, confirmed = iter([0, 50, 90, 20, 20, 20, 20, 20]), []

    def play(policy, task, mode, numbers, seed, deadline):
        if mode == "greedy" and numbers:
            confirmed.append([next(gains), False])
        confirmed[-1][1] |= mode == "sticky"
        outcome = "died" if (mode, confirmed[-1][0]) == ("shuffled", 90) else "cleared"
        return [dataclasses.replace(ended(outcome), **{figure: 1000 + better * confirmed[-1][0]}) for _ in numbers]

    monkeypatch.setattr(plans, "play_episodes", play)
    summary = train_here(tmp_path, 50, eval_share=1, eval_pause=0, goal=goal, goal_patience=4 * STEPS_PER_UPDATE)
    assert confirmed[:4] == [[0, True], [50, True], [90, True], [20, False]]
    assert (summary["ended"], summary["best_update"], summary["evaluated_update"]) == ("solved", 2, 6)


def test_an_unaided_mark_is_played_last_and_only_if_it_is_set(monkeypatch):
    failing(monkeypatch, {"unaided": range(190, 200)})
    unmarked, missed, met = (evaluate(shuffled_mark=0, unaided_mark=mark) for mark in (0, 0.96, 0.95))
    assert [each.met_marks for each in (unmarked, missed, met)] == [True, False, True]
    assert [score.mode for score in met.scores] == ["greedy", "sampled", "sticky", "unaided"]
    assert (unmarked.scores[-1].mode, missed.figures()["unaided_clear_rate"]) == ("sticky", 0.95)


@pytest.mark.parametrize("mode", ["greedy", "sampled", "sticky", "shuffled", "unaided"])
def test_only_the_unaided_mark_has_unaided_starts(mode):
    task = scoring_task(Config().updated({"unaided_starts": 0.5}).task, Stage(1, 2), mode)
    openings = [task.starts.opening(Start(0, Stage(1, 2), 0), Stream(0, slot)) for slot in range(20)]
    assert {opening.entrance.unaided for opening in openings} == {mode == "unaided"}
