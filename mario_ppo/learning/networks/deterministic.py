"""The networks of DDPG and TD3: an actor that gives one action, and critics that value any action."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from mario_ppo.base.batch import Spec
from mario_ppo.learning.networks.distributions import Gaussian
from mario_ppo.learning.networks.policy import Observations, Output, Policy
from mario_ppo.learning.settings import NetworkSettings


def _hidden_layers(inputs: int, settings: NetworkSettings) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before in inputs, settings.hidden:
        normalization = [nn.LayerNorm(settings.hidden)] if settings.layer_norm else []
        layers += [nn.Linear(before, settings.hidden), *normalization, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class DeterministicPolicy(Policy):
    """Its picture encoders also serve the critics, and only they train them."""

    def __init__(self, spec: Spec, settings: NetworkSettings) -> None:
        super().__init__(spec, settings, join=_hidden_layers)
        self.log_deviations = None

    def forward(self, observations: Observations, memory: Tensor | None = None, ended: Tensor | None = None) -> Output:
        states = self.trunk.encode(observations)
        actions = self.act(states)
        return Output(Gaussian(actions, torch.full_like(actions, -math.inf)), states, None)  # with no spread

    def act(self, states: Tensor) -> Tensor:
        """From encoded observations to actions between -1 and 1."""
        return torch.tanh(self.actor(self.trunk.join(states)))

    def actor_layers(self) -> list[nn.Module]:
        """Those that `act` uses."""
        return [*self.trunk.join, self.actor]


class Critics(nn.Module):
    """Each estimates the return of taking an action, and then following the policy.

    Their weights are stacked, so that one matrix product serves them all. In a small network, the number of
    operations costs more than their size.
    """

    def __init__(self, policy: DeterministicPolicy, count: int, seed: int) -> None:
        super().__init__()
        hidden, generator = policy.settings.hidden, torch.Generator().manual_seed(seed)
        self._layer_norm = policy.settings.layer_norm

        def uniform(inputs: int, *shape: int) -> nn.Parameter:
            """As torch starts a linear layer."""
            drawn = (2 * torch.rand(count, *shape, generator=generator) - 1) / math.sqrt(inputs)
            return nn.Parameter(drawn.to(policy.device))

        sizes = list(itertools.pairwise((policy.trunk.width + policy.spec.actions, hidden, hidden, 1)))
        self.weights = nn.ParameterList(uniform(inputs, inputs, outputs) for inputs, outputs in sizes)
        self.biases = nn.ParameterList(uniform(inputs, 1, outputs) for inputs, outputs in sizes)
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        """Gives critics x batch."""
        return self._values(states, actions, self._layers)

    def first(self, states: Tensor, actions: Tensor) -> Tensor:
        """The first critic's values, with no gradient for its weights."""
        return self._values(
            states, actions, [(weights.detach()[:1], bias.detach()[:1]) for weights, bias in self._layers]
        )

    def _values(self, states: Tensor, actions: Tensor, layers: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        *hidden_layers, (last_weights, last_bias) = layers
        features = torch.cat([states, actions], dim=1).expand(len(last_weights), -1, -1)
        for weights, bias in hidden_layers:
            features = torch.baddbmm(bias, features, weights)
            if self._layer_norm:
                features = functional.layer_norm(features, features.shape[-1:])
            features = features.relu_()
        return torch.baddbmm(last_bias, features, last_weights).squeeze(2)
