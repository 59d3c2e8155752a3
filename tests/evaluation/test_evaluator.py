import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from mario_ppo.config import Config
from mario_ppo.evaluation import evaluator
from mario_ppo.evaluation.plans import MarioPlan, Terms
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.runs.checkpoint import Checkpoint
from mario_ppo.trainer import callbacks
from tests.helpers import train_here
from tests.running import rows


def seconds_until_due(monkeypatch, cpu_seconds, **values):
    """After a first evaluation that kept one core busy for `cpu_seconds`, on a machine with two."""
    clock, used = SimpleNamespace(now=0.0), iter([0.0, cpu_seconds])
    monkeypatch.setattr(
        evaluator, "time", SimpleNamespace(monotonic=lambda: clock.now, process_time=used.__next__, time=time.time)
    )
    monkeypatch.setattr(evaluator, "usable_cores", lambda _: 2)
    config = Config().updated({"workers": 0} | values)
    policy = make_policy(config.task.spec, config.network, 0)
    weights = policy.weights()
    plan = MarioPlan(config.task, config.evaluation)
    with closing(
        evaluator.Evaluator(plan, policy, config.evaluation, config.run, Checkpoint({}, weights, {}))
    ) as judge:
        assert judge.due
        judge.submit(1, weights, Terms())
        clock.now = cpu_seconds
        assert judge.result(wait=60).version == 1
        while not judge.due:
            clock.now += 1
    return clock.now - cpu_seconds


def test_the_pause_follows_an_evaluation_however_long_that_took(monkeypatch):
    assert seconds_until_due(monkeypatch, 1000, eval_share=1, eval_pause=20) == 20


@pytest.mark.parametrize(("cpu_seconds", "rest"), [(50, 4), (100, 120), (200, 420)])
def test_the_evaluator_keeps_to_its_share_once_it_has_spent_its_advance(monkeypatch, cpu_seconds, rest):
    assert seconds_until_due(monkeypatch, cpu_seconds, eval_share=0.125) == rest


@pytest.mark.parametrize(
    ("cores", "values", "longest"),
    [(2, {}, 0), (1, {}, 10), (1, {"rank_seconds": 8}, 2), (1, {"max_seconds": 1000}, 3)],
)
def test_training_waits_only_if_no_core_is_free_and_within_its_limits(monkeypatch, tmp_path, cores, values, longest):
    """The evaluator here never answers."""
    waits = []
    monkeypatch.setattr(evaluator, "usable_cores", lambda _: cores)
    monkeypatch.setattr(evaluator.Evaluator, "result", lambda _, wait: waits.append(wait))
    monkeypatch.setattr(callbacks.Evaluating, "score_last_weights", lambda _: None)
    monkeypatch.setattr(callbacks.Recorder, "seconds", 997.0)
    assert train_here(tmp_path, 3, eval_share=1, eval_max_steps=3, **values)["update"] == 3
    assert max(waits) == longest


def test_on_one_core_the_learner_and_the_evaluators_process_take_turns(monkeypatch, tmp_path):
    monkeypatch.setattr(callbacks, "_LONGEST_TURN_SECONDS", 120)  # the process may be slow to start
    train_here(tmp_path, 5, workers=1, max_cores=1, eval_share=1, eval_pause=0, eval_max_steps=50, rank_seconds=1000)
    assert [row["update"] for row in rows(tmp_path / "eval.csv")] == ["1", "2", "3", "4", "5"]
