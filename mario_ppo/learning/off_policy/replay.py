"""Between the replay buffer, which is in the machine's memory, and the learner's device."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from mario_ppo.base.batch import Array
from mario_ppo.learning.algorithm import Transitions
from mario_ppo.learning.networks.distributions import normal_noise
from mario_ppo.learning.networks.policy import Observations
from mario_ppo.learning.off_policy.buffer import ReplayBuffer
from mario_ppo.learning.settings import OffPolicySettings

_DRAWN_AT_ONCE = 64  # minibatches. One at a time, drawing them would take a tenth of an update


class Minibatch(NamedTuple):
    observations: Observations
    later_observations: Observations
    actions: Tensor
    rewards: Tensor
    """The discounted sum over n steps, or fewer if the episode or the stored steps end sooner."""

    discounts: Tensor
    """The weight of the later observation's value. It is 0 after a true ending, but not after a time limit."""

    noise: Tensor
    """Standard normal, in the shape of the actions."""


@dataclass
class Replay:
    buffer: ReplayBuffer
    settings: OffPolicySettings
    gamma: float
    device: torch.device
    steps: int = 0
    """How many were ever added."""

    def add(self, played: Transitions) -> None:
        observations = {name: tensor.cpu().numpy() for name, tensor in played.observations.items()}
        actions, rewards, ended = (tensor.cpu().numpy() for tensor in (played.actions, played.rewards, played.ended))
        self.buffer.add(observations, actions, rewards, ended, played.truncations)
        self.steps += rewards.size

    def minibatches(self, count: int, *stream: int | str) -> Iterator[Minibatch]:
        buffer, size = self.buffer, self.settings.replay_batch
        for first in range(0, count, _DRAWN_AT_ONCE):
            places = buffer.draw(min(count - first, _DRAWN_AT_ONCE) * size, *stream, first)
            rewards, later, discounts = buffer.returns(places, self.settings.n_steps, self.gamma)
            columns = [self._on_device(array) for array in (buffer.actions[places], rewards, discounts)]
            columns.append(normal_noise(columns[0].shape, self.device, *stream, first, "noise"))
            parts = (column.split_with_sizes([size] * (len(places) // size)) for column in columns)
            # Observations are fetched for one minibatch at a time, since pictures are large.
            for now, then, *rest in zip(places.reshape(-1, size), later.reshape(-1, size), *parts, strict=True):
                yield Minibatch(self._observations(now), self._observations(then), *rest)

    def _observations(self, places: Array) -> Observations:
        return {name: self._on_device(array[places]) for name, array in self.buffer.observations.items()}

    def _on_device(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)
