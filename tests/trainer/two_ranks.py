"""What each rank runs for test_distributed.py."""

import numpy as np
import torch

from mario_ppo.config import Config
from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.assembly import make_ppo
from mario_ppo.learning.experience import Rollout
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.rollout.collector import Collector
from mario_ppo.runs.checkpoint import sha256
from mario_ppo.trainer.ranks import Ranks
from mario_ppo.workers.pool import Pool

NORMALISED = {"normalize_advantages": True, "normalize_rewards": True, "normalize_observations": True}
CONFIG = Config().updated(NORMALISED | {"terminal_prediction": 1, "stall_steps": 5, "max_grad_norm": 1e6, "hidden": 16})
CONSOLES = 4


def joined(rollouts):
    observations = {name: torch.cat([r.observations[name] for r in rollouts], 1) for name in rollouts[0].observations}
    names = [name for name, part in vars(rollouts[0]).items() if isinstance(part, torch.Tensor)]
    return Rollout(observations, **{name: torch.cat([getattr(r, name) for r in rollouts], 1) for name in names})


def learner(team, **values):
    config = CONFIG.updated(values)
    policy = make_policy(config.task.spec, config.network, 0)
    ppo = make_ppo(policy, config.ppo, CONSOLES, team.rank, team)
    collector = Collector(Pool(config.task, CONSOLES, team.rank, 0), ppo.actor(), 16, team.rank)
    collector.start()
    return ppo, collector


def gradient(ppo):
    return torch.cat([parameter.grad.flatten() for parameter in ppo.policy.parameters()])


def the_gradient_is_that_of_the_joined_batch(team):
    ppo, collector = learner(team, minibatches=1, native_bfloat16=False)  # its rounding would hide a fault
    alone = make_ppo(make_policy(CONFIG.task.spec, CONFIG.network, 0), ppo.settings, team.size * CONSOLES, 0)
    for update in range(3):
        alone.policy.load_state_dict(ppo.policy.state_dict())
        rollouts = team.gather(collector.collect().experience)
        assert not torch.equal(rollouts[0].actions, rollouts[1].actions)
        ppo.update(rollouts[team.rank], Plan(update))
        alone.update(joined(rollouts), Plan(update))
        assert (gradient(ppo) - gradient(alone)).norm() < 1e-4 * gradient(alone).norm()
        variances = (each.policy.weights()["normalizers.0.variance"] for each in (ppo, alone))
        assert np.allclose(*variances, rtol=1e-4, atol=1e-3)


def the_ranks_keep_identical_weights_and_stop_early_together(team):
    ppo, collector = learner(team, epochs=4, stop_kl=0.004, objective="kl-penalty", lr=0.005)
    steps = set()
    for update in range(8):
        steps.add(ppo.update(collector.collect().experience, Plan(update))["gradient_steps"].item())
        assert len(set(team.gather(sha256(ppo.policy.weights())))) == 1
    assert min(steps) < 16


if __name__ == "__main__":
    ranks = Ranks()
    the_gradient_is_that_of_the_joined_batch(ranks)
    the_ranks_keep_identical_weights_and_stop_early_together(ranks)
    print(f"rank {ranks.rank} of {ranks.size} agrees")
    ranks.close()
