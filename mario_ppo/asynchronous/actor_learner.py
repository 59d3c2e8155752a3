"""One actor-learner: it plays its own consoles with its own copy of the network, and updates the shared model."""

import time
from dataclasses import dataclass

import torch
from torch import Tensor

from mario_ppo.base import randomness
from mario_ppo.base.batch import Episode, Task
from mario_ppo.base.heartbeat import heartbeat
from mario_ppo.config import Config
from mario_ppo.learning.algorithm import Plan
from mario_ppo.learning.assembly import make_a3c
from mario_ppo.learning.device import set_up_torch
from mario_ppo.learning.networks.actor_critic import ActorCritic, make_policy
from mario_ppo.learning.networks.policy import as_arrays, as_tensors
from mario_ppo.learning.optimizing.shared_model import SharedModel
from mario_ppo.learning.state import LearnerState
from mario_ppo.rollout.collector import Collected, Collector, State
from mario_ppo.rollout.records import RolloutMetrics
from mario_ppo.workers.pool import Pool
from mario_ppo.workers.shared import SharedWeights


@dataclass(frozen=True)
class Report:
    collected: Collected[dict[str, float]]
    """Its experience is used up already, so the update's numbers stand in its place."""

    learner: LearnerState
    rollout: State


class ActorLearner:
    def __init__(
        self, config: Config, task: Task, shared: SharedModel, first: SharedWeights, number: int, device: torch.device
    ) -> None:
        """The `first` weights give any parts of the network that are frozen, and so are not in the shared model."""
        set_up_torch(int(config.run.threads))
        consoles, seed = config.rollout.consoles, randomness.key(config.run.seed, "actor-learner", number)
        policy = make_policy(task.spec, config.network, seed)
        assert isinstance(policy, ActorCritic)
        policy.load_weights(first.read()[1])
        self._a3c = make_a3c(policy.to(device), shared, number, config.ppo, consoles)
        self._pool = Pool(task, consoles, seed, workers=0)
        self._collector = Collector(self._pool, self._a3c.actor(), config.rollout.rollout_steps, seed)

    def start(self, learner: LearnerState | None, rollout: State | None) -> None:
        """Start afresh, or from a report."""
        if learner:
            self._a3c.targets.load_state_dict(as_tensors(learner.targets))
        self._collector.start(rollout)

    def learn(self, rollouts: int, orders: object, plan: Plan) -> Report:
        losses: list[dict[str, Tensor]] = []
        played: list[RolloutMetrics] = []
        episodes: list[Episode] = []
        started = time.perf_counter()
        for _ in range(rollouts):
            collected = self._collector.collect(orders)
            losses.append(self._a3c.update(collected.experience, plan))
            played.append(collected.metrics)
            episodes += collected.episodes
            heartbeat()

        means = {name: float(torch.stack([each[name] for each in losses]).mean()) for name in losses[0]}
        rollout = RolloutMetrics.in_turn(played)
        collecting = rollout.emulation_seconds + rollout.inference_seconds
        means |= {"waiting_seconds": collecting, "update_seconds": time.perf_counter() - started - collecting}
        learner = LearnerState(targets=as_arrays(self._a3c.targets.state_dict()))
        return Report(Collected(means, episodes, rollout), learner, self._collector.state())

    def close(self) -> None:
        self._pool.close()
