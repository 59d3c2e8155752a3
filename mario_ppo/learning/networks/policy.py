"""The policy: the network that chooses actions."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mario_ppo.base.batch import Array, Arrays, Spec
from mario_ppo.base.user_code import names_module
from mario_ppo.kernels.network import Blueprint, Choice, Chooser, Network
from mario_ppo.learning.networks.distributions import Categorical, Distribution, Gaussian
from mario_ppo.learning.networks.encoders import RELU_GAIN, initialised, make_encoder
from mario_ppo.learning.networks.normalizers import RunningMoments
from mario_ppo.learning.precision import in_bfloat16
from mario_ppo.learning.settings import NetworkSettings
from mario_ppo.learning.team import Team


class Recurrence(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(width, width)
        for weights in self.cell.weight_ih, self.cell.weight_hh:
            nn.init.orthogonal_(weights)
        for biases in self.cell.bias_ih, self.cell.bias_hh:
            nn.init.zeros_(biases)
        nn.init.ones_(self.cell.bias_hh[width : 2 * width])  # the forget gate, so that it starts out remembering

    def forward(self, features: Tensor, memory: Tensor, ended: Tensor | None) -> tuple[Tensor, Tensor]:
        """`features` and `ended` hold each sequence's first step, then each one's second, and so on."""
        steps = torch.unflatten(features, 0, (-1, memory.shape[0]))
        outputs = []
        for step, inputs in enumerate(steps.unbind()):
            hidden, cell = self.cell(inputs, memory.chunk(2, dim=1))
            outputs.append(hidden)
            memory = torch.cat([hidden, cell], dim=1)
            if ended is not None:
                memory = memory * ~ended.view(len(steps), -1, 1)[step]
        # The features also pass by, so that reacting to the picture need not wait for the LSTM to learn.
        return features + torch.cat(outputs), memory


Observations = dict[str, Tensor]
Join = Callable[[int, NetworkSettings], nn.Sequential]
"""Makes the layers that take this many encoded numbers to `hidden` features."""

VECTOR_GAIN = 4.0  # keeps a few numbers from being drowned by the many features of a picture
_PIXEL_DEVIATION = 64.0  # encoders expect numbers of the size of bytes


@dataclass(frozen=True)
class Output:
    distribution: Distribution
    features: Tensor
    memory: Tensor | None
    """A recurrent policy's state after these steps."""


class Trunk(nn.Module):
    """Images go through the encoder. Anything else joins their features afterwards."""

    def __init__(self, spec: Spec, settings: NetworkSettings, join: Join | None = None) -> None:
        super().__init__()
        shapes, hidden = {name: shape for name, (shape, _) in spec.observations.items()}, settings.hidden
        self.image_names = [name for name, shape in shapes.items() if len(shape) == 3]
        self.vector_names = [name for name in shapes if name not in self.image_names]
        self.encoders = nn.ModuleList(make_encoder(settings.encoder, shapes[name], hidden) for name in self.image_names)
        self.width = len(self.encoders) * hidden + sum(math.prod(shapes[name]) for name in self.vector_names)
        layers: list[nn.Module] = []
        if not self.image_names:
            layers = [nn.Linear(self.width, hidden), nn.Tanh(), nn.Linear(hidden, hidden), nn.Tanh()]
        elif len(shapes) > 1:
            layers = [nn.Linear(self.width, hidden), nn.ReLU()]
        self.join = join(self.width, settings) if join else nn.Sequential(*map(initialised, layers))
        self.core = Recurrence(hidden) if settings.lstm else None

    def forward(
        self, observations: Observations, memory: Tensor | None, ended: Tensor | None
    ) -> tuple[Tensor, Tensor | None]:
        features = self.join(self.encode(observations))
        return self.core.forward(features, memory, ended) if self.core and memory is not None else (features, None)

    def encode(self, observations: Observations) -> Tensor:
        """The images' features and all other numbers, side by side: `width` for each observation."""
        parts = [encoder(observations[name]) for name, encoder in zip(self.image_names, self.encoders, strict=True)]
        vectors = [observations[name].flatten(1).float() for name in self.vector_names]
        parts += [VECTOR_GAIN * vector for vector in vectors] if parts else vectors
        return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]


class Policy(nn.Module):
    """From observations to a distribution over actions. An algorithm adds its critics in a subclass."""

    def __init__(self, spec: Spec, settings: NetworkSettings, join: Join | None = None) -> None:
        super().__init__()
        self.spec, self.settings = spec, settings
        self.temperature = 1.0
        """The logits are divided by this. Training needs 1, and a policy explores less the lower it is."""

        self.trunk = Trunk(spec, settings, join)
        self.actor = self._head(spec.actions, gain=0.01)  # a small gain starts all actions about equally likely
        self.log_deviations = nn.Parameter(torch.zeros(spec.actions)) if spec.continuous else None
        shapes = [shape for shape, _ in spec.observations.values()] if settings.normalize_observations else []
        self.normalizers = nn.ModuleList(map(RunningMoments, shapes))

    def forward(self, observations: Observations, memory: Tensor | None = None, ended: Tensor | None = None) -> Output:
        """A recurrent policy needs its `memory`, which is wiped after each step that `ended` an episode."""
        assert (memory is not None) == self.settings.lstm
        features, after = self.trunk(self._normalized(observations), None if memory is None else memory[:, 0], ended)
        with in_bfloat16(features.device, enabled=False):  # rounded logits would look like a changed policy
            outputs = self.actor(features.float())
        deviations = self.log_deviations
        distribution = Categorical(outputs / self.temperature) if deviations is None else Gaussian(outputs, deviations)
        return Output(distribution, features.float(), None if after is None else after[:, None])

    @torch.no_grad()
    def choose(self, observations: Arrays, noise: Array | None, memory: Array | None = None) -> Choice:
        """For those who only play, and have arrays. Without `noise`, each action is the most likely one."""
        output = self.forward(as_tensors(observations), None if memory is None else torch.as_tensor(memory))
        chosen = output.distribution
        actions = chosen.most_likely() if noise is None else chosen.sample(torch.from_numpy(noise))
        others = getattr(chosen, "log_probs", None), getattr(output, "values", None), output.memory
        log_probs, values, after = (None if each is None else each.numpy() for each in others)
        return Choice(actions.numpy(), log_probs, values, after)

    def blueprint(self) -> Blueprint | None:
        """What lets it play without torch. Only one chain of our own layers, with discrete actions, has one."""
        return None

    def quickest(self) -> Chooser:
        if not (blueprint := self.blueprint()):
            return self
        network = Network(blueprint)
        network.temperature = self.temperature
        network.load_weights(self.weights())
        return network

    def blank_memory(self, count: int) -> Tensor | None:
        """Zeros, as sequences x trunks x the LSTM's output and cell. None without an LSTM."""
        shape = count, sum(isinstance(child, Trunk) for child in self.children()), 2 * self.settings.hidden
        return torch.zeros(shape, device=self.device) if self.settings.lstm else None

    def update_normalizers(self, observations: Observations, team: Team) -> None:
        for name, normalizer in zip(self.spec.observations, self.normalizers, strict=False):
            assert isinstance(normalizer, RunningMoments)
            normalizer.update(observations[name], team)

    @property
    def device(self) -> torch.device:
        return next(self.actor.parameters()).device

    def is_finite(self) -> bool:
        return bool(torch.stack([tensor.sum() for tensor in self.state_dict().values()]).isfinite().all())

    def weights(self) -> Arrays:
        return as_arrays(self.state_dict())

    def load_weights(self, weights: Arrays) -> None:
        self.load_state_dict(as_tensors(weights))

    def _head(self, outputs: int, gain: float) -> nn.Module:
        """The classic recipe has one gain for every layer."""
        gain = RELU_GAIN if self.settings.encoder == "classic" else gain
        return initialised(nn.Linear(self.settings.hidden, outputs), gain)

    def _normalized(self, observations: Observations) -> Observations:
        as_bytes = self.trunk.image_names if names_module(self.settings.encoder) else []  # a user's encoder reads uint8
        return observations | {
            name: normalizer(observations[name]) * (_PIXEL_DEVIATION if name in self.trunk.image_names else 1)
            for name, normalizer in zip(self.spec.observations, self.normalizers, strict=False)
            if name not in as_bytes
        }


def as_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: tensor.to("cpu", copy=True).contiguous().numpy() for name, tensor in tensors.items()}


def as_tensors(arrays: Arrays, device: torch.device | None = None) -> dict[str, Tensor]:
    return {name: torch.tensor(array, device=device) for name, array in arrays.items()}
