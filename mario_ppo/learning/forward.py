"""The update's forward pass, at the precision and speed that the settings ask for."""

from collections.abc import Callable

import torch
from torch import Tensor

from mario_ppo.learning.networks.actor_critic import ActorCritic, ValuedOutput
from mario_ppo.learning.networks.policy import Observations
from mario_ppo.learning.precision import in_bfloat16


class Forward:
    def __init__(self, policy: ActorCritic, bfloat16: bool = False, compiled: bool = False) -> None:
        self.policy, self._bfloat16 = policy, bfloat16
        self._forward: Callable[[Observations, Tensor | None, Tensor | None], ValuedOutput] = policy.forward
        if compiled:
            mode = "reduce-overhead" if policy.device.type == "cuda" else None  # the mode that uses CUDA graphs
            self._forward = torch.compile(policy.forward, mode=mode)

    def __call__(self, observations: Observations, memory: Tensor | None, ended: Tensor | None = None) -> ValuedOutput:
        with in_bfloat16(self.policy.device, self._bfloat16):
            return self._forward(observations, memory, ended)
