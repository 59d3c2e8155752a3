import functools

import numpy as np
import pytest
import torch

from mario_ppo import asynchronous
from mario_ppo.asynchronous import ActorLearner, spread_over_gpus
from mario_ppo.config.choices import choose
from mario_ppo.learning.algorithm import Plan, Schedule
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.learning.optimizing.shared_model import LocalCopy, SharedModel
from mario_ppo.workers.child import Child
from mario_ppo.workers.shared import SharedWeights
from tests.toys import Toy

CPU = torch.device("cpu")


class Model:
    """A shared model, with a view of it in this process."""

    def __init__(self, task, optimizers=1, **settings):
        small = {"algorithm": "a3c", "hidden": 16, "consoles": 8, "rollout_steps": 5}
        self.config, self.task = choose(flags=small | settings).config(), task
        self.policy = make_policy(task.spec, self.config.network, 0)
        self.shared = SharedModel(self.policy, self.config.ppo, optimizers)
        self.local = LocalCopy(self.policy, self.shared)

    def builder(self, number):
        first = SharedWeights(self.policy.weights())
        return functools.partial(ActorLearner, self.config, self.task, self.shared, first, number, CPU)

    def learner(self, number):
        learner = self.builder(number)()
        learner.start(None, None)
        return learner


def test_one_process_sees_anothers_update():
    model = Model(Toy("constant"), lr=0.01, optimizer="adam", value_weight=1)
    here, build = model.learner(0), model.builder(1)
    there = Child("actor-learner", build)
    try:
        for call in ("start", None, None), ("learn", 1, None, Plan()):
            there.send(*call)
            there.receive()
    finally:
        there.close()
    assert here._a3c.policy.critic.bias.item() == 0  # its own copy
    here.learn(1, None, Plan(lr_share=0))
    # Every return was above its value, and Adam's first step has the size of the learning rate.
    assert here._a3c.policy.critic.bias.item() == pytest.approx(0.01, rel=1e-3)
    assert model.shared.statistics()["0"]["step"] == 2


@pytest.mark.parametrize("optimizer", ["rmsprop", "adam", "amsgrad"])
@pytest.mark.parametrize("optimizers", [1, 2])
def test_statistics_are_shared_or_kept_by_each_actor_learner(optimizer, optimizers):
    model = Model(Toy(), optimizers, optimizer=optimizer)
    model.learner(1).learn(1, None, Plan())
    used = [all(array.any() for array in own.values()) for own in model.shared.statistics().values()]
    assert used == ([True] if optimizers == 1 else [False, True])
    assert ("max_exp_avg_sq" in model.shared.statistics()["0"]) == (optimizer == "amsgrad")


def test_the_loss_is_the_policy_gradient_on_n_step_returns():
    learner = Model(Toy("constant", length=3), gamma=0.5, gae_lambda=1, entropy_weight=0.1, value_weight=2).learner(0)
    with torch.no_grad():
        learner._a3c.local.weights.vector.zero_()  # both actions are equally likely
        learner._a3c.policy.critic.bias.fill_(4)
    batch = learner._a3c.batch(learner._collector.collect().experience)
    returns = np.array([1.75, 1.5, 1, 1.5 + 4 / 4, 1 + 4 / 2])
    assert batch.returns[::8].tolist() == pytest.approx(returns)
    expected = np.log(2) * (returns - 4).mean() + 2 * ((returns - 4) ** 2).mean() - 0.1 * np.log(2)
    assert learner._a3c.loss(batch, Plan())[0].item() == pytest.approx(expected)


def test_two_actor_learners_teach_one_lstm_to_remember():
    heads = {"reward_prediction": 0.1, "terminal_prediction": 0.1, "normalize_observations": True}
    model = Model(Toy("recall", length=2), lstm=True, lr=0.02, consoles=32, rollout_steps=2, **heads)
    learners = model.learner(0), model.learner(1)
    reports = [learners[turn % 2].learn(2, None, Plan()).collected for turn in range(40)]
    assert reports[0].metrics.reward_mean < 0.35 and reports[-1].metrics.reward_mean > 0.45  # of 0.5
    for name in "reward_prediction_loss", "terminal_prediction_loss":
        assert reports[-1].experience[name] < reports[0].experience[name]
    model.local.synchronize()
    assert model.policy.normalizers[0].count == 40 * 2 * 64


def test_actor_learners_take_the_gpus_in_turn_unless_one_is_named():
    assert [each.index for each in spread_over_gpus(torch.device("cuda:0"), "auto", 5, gpus=2)] == [0, 1, 0, 1, 0]
    assert [each.index for each in spread_over_gpus(torch.device("cuda:1"), "cuda:1", 2, gpus=2)] == [1, 1]
    assert spread_over_gpus(CPU, "auto", 2, gpus=2) == [CPU, CPU]


def test_the_crew_spreads_although_a_tensor_on_a_gpu_always_has_its_number(monkeypatch):
    config, given = choose(flags={"algorithm": "a3c", "actor_learners": 3, "hidden": 8}).config(), []
    policy = make_policy(config.task.spec, config.network, 0)
    monkeypatch.setattr(type(policy), "device", torch.device("cuda:0"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(asynchronous, "start_helper", lambda _, build, *rest: given.append(build.args[-1]))
    asynchronous.Crew(config, config.task, policy, Schedule(config.ppo))
    assert list(map(str, given)) == ["cuda:0", "cuda:1", "cuda:0"]
