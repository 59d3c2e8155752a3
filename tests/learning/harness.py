import torch

from mario_ppo.base.interrupts import Interrupts
from mario_ppo.explore.curriculum import Curriculum, CurriculumState
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.learning.algorithm import Schedule
from mario_ppo.learning.assembly import make_ppo
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.learning.settings import NetworkSettings, PPOSettings
from mario_ppo.learning.team import ALONE
from mario_ppo.rollout.collector import Collector
from mario_ppo.training import Callback, Runner
from mario_ppo.workers.pool import Pool


class Learner(Callback):
    """The real runner on a task, in this process."""

    def __init__(self, task, network=None, consoles=16, steps=20, seed=0, device="cpu", terms=(), **settings):
        self.policy = make_policy(task.spec, NetworkSettings(**{"hidden": 32} | (network or {})), seed).to(device)
        self.ppo = make_ppo(self.policy, PPOSettings(**{"minibatches": 4} | settings), consoles, seed)
        self.collector = Collector(Pool(task, consoles, seed, workers=0), self.ppo.actor(), steps, seed)
        self.collector.start()
        schedule = Schedule(self.ppo.settings, terms)
        curriculum = Curriculum(None, GuideSettings(), seed, CurriculumState(), print)
        self.runner = Runner(
            self.collector, self.ppo, schedule, curriculum, [self], ALONE, Interrupts(), consoles * steps
        )

    def on_update(self, metrics):
        self.metrics = metrics

    def collect(self):
        return self.collector.collect().experience

    def train(self, updates):
        """Gives the last update's cells of metrics.csv."""
        for _ in range(updates):
            self.runner.update()
        return self.metrics.cells()


def moved(rollout, device):
    tensors = {name: value.to(device) for name, value in vars(rollout).items() if isinstance(value, torch.Tensor)}
    return type(rollout)(observations={n: t.to(device) for n, t in rollout.observations.items()}, **tensors)
