import time
from contextlib import closing
from types import SimpleNamespace

from mario_ppo.config import Config
from mario_ppo.evaluation import evaluator
from mario_ppo.evaluation.plans import MarioPlan
from mario_ppo.learning.networks.actor_critic import make_policy


def test_the_pause_follows_an_evaluation_however_long_that_took(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(evaluator, "time", SimpleNamespace(monotonic=lambda: clock.now, process_time=time.process_time))
    config = Config().updated({"workers": 0, "eval_pause": 20})
    weights = make_policy(config.task.spec, config.network, 0).weights()
    plan = MarioPlan(config.task, config.evaluation)
    with closing(evaluator.Evaluator(plan, config.network, config.evaluation, config.run, weights)) as judge:
        assert judge.due
        judge.submit(1, weights, every_mode=False)
        clock.now = 1000.0
        assert judge.result(wait=60).version == 1
        clock.now = 1019.0
        assert not judge.due
        clock.now = 1020.0
        assert judge.due
