"""The actor and the critic."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mario_ppo.batch import Arrays, Spec
from mario_ppo.learning.distributions import Categorical, Distribution, Gaussian
from mario_ppo.learning.encoders import RELU_GAIN, initialised, make_encoder
from mario_ppo.learning.normalizers import RunningMoments
from mario_ppo.learning.precision import in_bfloat16
from mario_ppo.learning.recurrence import Recurrence
from mario_ppo.learning.settings import NetworkSettings
from mario_ppo.team import Team

Observations = dict[str, Tensor]

_VECTOR_GAIN = 4.0  # or a few numbers would be drowned by the many features of a picture
_PIXEL_DEVIATION = 64.0  # encoders expect numbers of the size of bytes


class Output(NamedTuple):
    distribution: Distribution
    values: Tensor
    features: Tensor
    memory: Tensor | None
    """A recurrent policy's state after these steps."""


class Trunk(nn.Module):
    """Images go through the encoder. Anything else joins their features afterwards."""

    def __init__(self, spec: Spec, settings: NetworkSettings) -> None:
        super().__init__()
        shapes, hidden = {name: shape for name, (shape, _) in spec.observations.items()}, settings.hidden
        self.image_names = [name for name, shape in shapes.items() if len(shape) == 3]
        self.vector_names = [name for name in shapes if name not in self.image_names]
        self.encoders = nn.ModuleList(make_encoder(settings.encoder, shapes[name], hidden) for name in self.image_names)
        inputs = len(self.encoders) * hidden + sum(math.prod(shapes[name]) for name in self.vector_names)
        layers: list[nn.Module] = []
        if not self.image_names:
            layers = [nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, hidden), nn.Tanh()]
        elif len(shapes) > 1:
            layers = [nn.Linear(inputs, hidden), nn.ReLU()]
        self.join = initialised(nn.Sequential(*layers))
        self.core = Recurrence(hidden) if settings.lstm else None

    def forward(
        self, observations: Observations, memory: Tensor | None, ended: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        parts = [encoder(observations[name]) for name, encoder in zip(self.image_names, self.encoders, strict=True)]
        gain = _VECTOR_GAIN if parts else 1.0
        parts += [gain * observations[name].flatten(1).float() for name in self.vector_names]
        features = self.join(torch.cat(parts, dim=1))
        return self.core.forward(features, memory, ended) if self.core and memory is not None else (features, None)


class Policy(nn.Module):
    def __init__(self, spec: Spec, settings: NetworkSettings) -> None:
        super().__init__()
        self.spec, self.settings, hidden = spec, settings, settings.hidden
        self.trunk = Trunk(spec, settings)
        # A small gain starts the actor near uniform. The classic recipe has one gain throughout.
        actor_gain, critic_gain = (RELU_GAIN, RELU_GAIN) if settings.encoder == "classic" else (0.01, 1.0)
        self.actor = initialised(nn.Linear(hidden, spec.actions), actor_gain)
        self.critic = initialised(nn.Linear(hidden, 1), critic_gain)
        self.critic_trunk = Trunk(spec, settings) if settings.separate_critic else None
        self.log_deviations = nn.Parameter(torch.zeros(spec.actions)) if spec.continuous else None

        shapes = [shape for shape, _ in spec.observations.values()] if settings.normalize_observations else []
        self.normalizers = nn.ModuleList(map(RunningMoments, shapes))
        self.heads = nn.ModuleDict()
        if settings.reward_prediction:
            self.heads["reward"] = nn.Sequential(nn.Linear(hidden + spec.actions, 64), nn.ReLU(), nn.Linear(64, 1))
        if settings.terminal_prediction:
            self.heads["terminal"] = nn.Linear(hidden, 1)

    def forward(self, observations: Observations, memory: Tensor | None = None, ended: Tensor | None = None) -> Output:
        """A recurrent policy needs its `memory`, which is wiped after each step that `ended` an episode."""
        assert (memory is not None) == self.settings.lstm
        observations = observations | self._normalized(observations)
        features, after = self.trunk(observations, None if memory is None else memory[:, 0], ended)
        critic_features, critic_after = features, None
        if self.critic_trunk:
            critic_features, critic_after = self.critic_trunk(
                observations, None if memory is None else memory[:, 1], ended
            )
        if memory is not None:
            memory = torch.stack([each for each in (after, critic_after) if each is not None], dim=1)

        with in_bfloat16(features.device, enabled=False):  # rounded logits would look like a changed policy
            outputs, values = self.actor(features.float()), self.critic(critic_features.float())[:, 0]
        distribution = Categorical(outputs) if self.log_deviations is None else Gaussian(outputs, self.log_deviations)
        return Output(distribution, values, features.float(), memory)

    def blank_memory(self, count: int) -> Tensor | None:
        """Sequences x trunks x the LSTM's output and cell; None without an LSTM."""
        shape = count, 1 + self.settings.separate_critic, 2 * self.settings.hidden
        return torch.zeros(shape, device=self.device) if self.settings.lstm else None

    def update_normalizers(self, observations: Observations, team: Team) -> None:
        for name, normalizer in zip(self.spec.observations, self.normalizers, strict=False):
            assert isinstance(normalizer, RunningMoments)
            normalizer.update(observations[name], team)

    @property
    def device(self) -> torch.device:
        return next(self.actor.parameters()).device

    def weights(self) -> Arrays:
        return as_arrays(self.state_dict())

    def load_weights(self, weights: Arrays) -> None:
        self.load_state_dict(as_tensors(weights))

    def _normalized(self, observations: Observations) -> Observations:
        return {
            name: normalizer(observations[name]) * (_PIXEL_DEVIATION if name in self.trunk.image_names else 1)
            for name, normalizer in zip(self.spec.observations, self.normalizers, strict=False)
        }


def as_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: tensor.to("cpu", copy=True).contiguous().numpy() for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def make_policy(spec: Spec, settings: NetworkSettings, seed: int) -> Policy:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return Policy(spec, settings)
