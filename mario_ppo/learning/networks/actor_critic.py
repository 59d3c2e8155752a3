"""A policy with a critic, which estimates the return from each observation."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mario_ppo.base.batch import Spec
from mario_ppo.kernels import layers
from mario_ppo.kernels.network import Blueprint
from mario_ppo.learning.networks.chain import Chain, described
from mario_ppo.learning.networks.deterministic import DeterministicPolicy
from mario_ppo.learning.networks.policy import VECTOR_GAIN, Observations, Output, Policy, Trunk
from mario_ppo.learning.precision import in_bfloat16
from mario_ppo.learning.settings import NetworkSettings


@dataclass(frozen=True)
class ValuedOutput(Output):
    values: Tensor


class ActorCritic(Policy):
    """The critic reads the actor's features, unless it has a trunk of its own."""

    def __init__(self, spec: Spec, settings: NetworkSettings) -> None:
        super().__init__(spec, settings)
        self.critic = self._head(1, gain=1.0)
        self.critic_trunk = Trunk(spec, settings) if settings.separate_critic else None
        self.heads = nn.ModuleDict()
        hidden = settings.hidden
        if settings.reward_prediction:
            self.heads["reward"] = nn.Sequential(nn.Linear(hidden + spec.actions, 64), nn.ReLU(), nn.Linear(64, 1))
        if settings.terminal_prediction:
            self.heads["terminal"] = nn.Linear(hidden, 1)

    def forward(
        self, observations: Observations, memory: Tensor | None = None, ended: Tensor | None = None
    ) -> ValuedOutput:
        output = super().forward(observations, memory, ended)
        features, after = output.features, output.memory
        if self.critic_trunk:
            own_memory = None if memory is None else memory[:, 1]
            features, own_after = self.critic_trunk(self._normalized(observations), own_memory, ended)
            after = None if after is None else torch.cat([after, own_after[:, None]], dim=1)
        with in_bfloat16(features.device, enabled=False):
            values = self.critic(features.float())[:, 0]
        return ValuedOutput(output.distribution, output.features, after, values)

    def blueprint(self) -> Blueprint | None:
        trunk, has_options = self.trunk, self.settings.lstm or self.normalizers or self.critic_trunk
        if has_options or self.spec.continuous or not layers.IS_BUILT or list(map(type, trunk.encoders)) != [Chain]:
            return None
        parts = {"trunk.encoders.0": trunk.encoders[0], "trunk.join": trunk.join}
        encoder, join = (
            described((f"{name}.{n}", m) for n, m in part.named_children()) for name, part in parts.items()
        )
        return Blueprint(self.spec, encoder, join, VECTOR_GAIN)


@contextlib.contextmanager
def _on_one_thread() -> Iterator[None]:
    """On a busy machine, threads that share an orthogonal initialisation wait so long that it takes seconds."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def make_policy(spec: Spec, settings: NetworkSettings, seed: int) -> Policy:
    """The network that the settings' algorithm trains."""
    with torch.random.fork_rng(devices=[]), _on_one_thread():
        torch.default_generator.manual_seed(seed)
        return (DeterministicPolicy if settings.is_off_policy else ActorCritic)(spec, settings)


class Forward:
    def __init__(self, policy: ActorCritic, bfloat16: bool = False, compiled: bool = False) -> None:
        self.policy, self._bfloat16 = policy, bfloat16
        self._forward: Callable[[Observations, Tensor | None, Tensor | None], ValuedOutput] = policy.forward
        if compiled:
            self._forward = torch.compile(policy.forward)

    def __call__(self, observations: Observations, memory: Tensor | None, ended: Tensor | None = None) -> ValuedOutput:
        with in_bfloat16(self.policy.device, self._bfloat16):
            return self._forward(observations, memory, ended)
