import torch

from mario_ppo.explore.settings import GuideSettings
from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.assembly import make_ppo
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.learning.settings import NetworkSettings, PPOSettings
from mario_ppo.rollout.collector import Collector
from mario_ppo.schedule import Schedule
from mario_ppo.workers.pool import Pool


class Learner:
    """The real policy, collector and update on a task, in this process."""

    def __init__(self, task, network=None, consoles=16, steps=20, seed=0, device="cpu", **settings):
        self.policy = make_policy(task.spec, NetworkSettings(**{"hidden": 32} | (network or {})), seed).to(device)
        self.ppo = make_ppo(self.policy, PPOSettings(**{"minibatches": 4} | settings), consoles, seed)
        self.collector = Collector(Pool(task, consoles, seed, workers=0), self.ppo.actor(), steps, seed)
        self.collector.start()
        self.steps = 0

    def collect(self):
        return self.collector.collect().experience

    def plan(self):
        schedule = Schedule(self.ppo.settings, GuideSettings())
        return Plan(self.steps, schedule.lr_share(self.steps), schedule.entropy_share(self.steps))

    def train(self, updates):
        """Gives the last rollout and the last measures."""
        for _ in range(updates):
            rollout = self.collect()
            measures = self.ppo.update(rollout, self.plan())
            self.steps += rollout.rewards.numel()
        return rollout, {name: float(value) for name, value in measures.items()}


def moved(rollout, device):
    tensors = {name: value.to(device) for name, value in vars(rollout).items() if isinstance(value, torch.Tensor)}
    return type(rollout)(observations={n: t.to(device) for n, t in rollout.observations.items()}, **tensors)
