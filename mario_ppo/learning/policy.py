"""The actor and the critic."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mario_ppo.batch import Arrays, Spec
from mario_ppo.learning.distributions import Categorical
from mario_ppo.learning.encoders import RELU_GAIN, initialised, make_encoder
from mario_ppo.learning.settings import NetworkSettings

Observations = dict[str, Tensor]

_VECTOR_GAIN = 4.0  # or a few numbers would be drowned by the many features of a picture


class Output(NamedTuple):
    distribution: Categorical
    values: Tensor


class Trunk(nn.Module):
    """Images go through the encoder. Anything else joins their features afterwards."""

    def __init__(self, spec: Spec, settings: NetworkSettings) -> None:
        super().__init__()
        shapes = {name: shape for name, (shape, _) in spec.observations.items()}
        self.image_names = [name for name, shape in shapes.items() if len(shape) == 3]
        self.vector_names = [name for name in shapes if name not in self.image_names]
        self.encoders = nn.ModuleList(
            make_encoder(settings.encoder, shapes[name], settings.hidden) for name in self.image_names
        )
        self.width = len(self.encoders) * settings.hidden
        self.join: nn.Module = nn.Identity()
        if self.vector_names:
            inputs = self.width + sum(math.prod(shapes[name]) for name in self.vector_names)
            self.join = initialised(nn.Sequential(nn.Linear(inputs, settings.hidden), nn.ReLU()))
            self.width = settings.hidden

    def forward(self, observations: Observations) -> Tensor:
        parts = [encoder(observations[name]) for name, encoder in zip(self.image_names, self.encoders, strict=True)]
        parts += [_VECTOR_GAIN * observations[name].flatten(1).float() for name in self.vector_names]
        features: Tensor = self.join(torch.cat(parts, dim=1))
        return features


class Policy(nn.Module):
    def __init__(self, spec: Spec, settings: NetworkSettings) -> None:
        super().__init__()
        self.trunk = Trunk(spec, settings)
        # A small gain starts the actor near uniform. The classic recipe has one gain throughout.
        actor_gain, critic_gain = (RELU_GAIN, RELU_GAIN) if settings.encoder == "classic" else (0.01, 1.0)
        self.actor = initialised(nn.Linear(self.trunk.width, spec.actions), actor_gain)
        self.critic = initialised(nn.Linear(self.trunk.width, 1), critic_gain)

    def forward(self, observations: Observations) -> Output:
        features = self.trunk(observations)
        return Output(Categorical(self.actor(features).float()), self.critic(features).float()[:, 0])

    def weights(self) -> Arrays:
        return {name: tensor.to("cpu", copy=True).contiguous().numpy() for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: Arrays) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def make_policy(spec: Spec, settings: NetworkSettings, seed: int) -> Policy:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Policy(spec, settings)
