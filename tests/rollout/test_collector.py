import pytest
import torch

from mario_ppo.config import Config
from mario_ppo.learning.experience import OnPolicyActor
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.rollout.collector import Collector, WorkersCollector, self_playing
from mario_ppo.workers.pool import Pool
from tests.toys import Toy


def collected(task, groups, workers=0):
    policy = make_policy(task.spec, Config().updated({"lstm": True, "hidden": 8}).network, 0)
    with Pool(task, 5, 0, workers) as pool:
        collector = Collector(pool, OnPolicyActor(policy), 7, 0, groups)
        collector.start()
        return [collector.collect() for _ in range(2)][-1]


def test_workers_that_play_by_themselves_collect_what_the_learner_would_however_many_they_are():
    config = Config().updated({"max_episode_steps": 4, "height": 16, "width": 16, "hidden": 8})
    policy = make_policy(config.task.spec, config.network, 0)

    def second_rollout(kind, workers):
        task = config.task if kind is Collector else self_playing(config.task, policy, policy.blueprint(), 5, 7)
        with Pool(task, 5, 0, workers) as pool:
            collector = kind(pool, OnPolicyActor(policy), 7, 0)
            collector.start()
            return vars([collector.collect() for _ in range(2)][-1].experience)

    alone = second_rollout(WorkersCollector, 0)
    torch.testing.assert_close(second_rollout(WorkersCollector, 3), alone, rtol=0, atol=0)
    torch.testing.assert_close(second_rollout(Collector, 0), alone)


def test_groups_change_only_when_the_consoles_are_stepped():
    task = Config().updated({"max_episode_steps": 4, "height": 16, "width": 16}).task
    whole, split = collected(task, 1), collected(task, 3, workers=2)
    assert [(e.slot, e.reward) for e in whole.episodes] == [(e.slot, e.reward) for e in split.episodes] != []
    torch.testing.assert_close(vars(split.experience), vars(whole.experience))


@pytest.mark.parametrize("fault", ["exit", "raise"])
def test_a_worker_that_fails_with_two_steps_under_way_is_replaced_with_nothing_lost(tmp_path, caplog, fault):
    def rewards(toy, workers):
        with Pool(toy, 4, 0, workers) as pool:
            pool.load()
            actions, paid = torch.zeros(4).numpy(), []
            pool.begin_step(actions)
            for _ in range(8):
                pool.begin_step(actions)
                paid.append(pool.end_step().rewards.tolist())
        return paid

    assert rewards(Toy(fault=fault, fault_marker=tmp_path / "once"), 1) == rewards(Toy(), 0)
    assert "replacing it" in caplog.text
