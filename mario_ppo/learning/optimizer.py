"""A gradient step, and the optimiser's state as plain arrays."""

import torch
from torch import Tensor, nn

from mario_ppo.batch import Json
from mario_ppo.learning.settings import PPOSettings


class Optimizer:
    def __init__(self, network: nn.Module, settings: PPOSettings) -> None:
        self._settings = settings
        self._parameters = dict(network.named_parameters())
        fused = all(parameter.device.type in ("cpu", "cuda") for parameter in network.parameters())
        self._torch = torch.optim.Adam(network.parameters(), eps=settings.adam_epsilon, fused=fused)

    def step(self, loss: Tensor, lr: float) -> Tensor:
        """Gives the gradient's length before clipping."""
        self._torch.zero_grad()
        torch.autograd.backward(loss)
        norm = nn.utils.clip_grad_norm_(self._parameters.values(), self._settings.max_grad_norm, foreach=None)
        for group in self._torch.param_groups:
            group["lr"] = lr
        self._torch.step()
        return norm

    def state(self) -> Json:
        return {
            name: {key: value.to("cpu", copy=True).numpy() for key, value in self._torch.state[parameter].items()}
            for name, parameter in self._parameters.items()
            if parameter in self._torch.state
        }

    def load_state(self, state: Json) -> None:
        numbered = {
            number: {key: torch.tensor(value) for key, value in state[name].items()}
            for number, name in enumerate(self._parameters)
            if name in state
        }
        self._torch.load_state_dict({"state": numbered, "param_groups": self._torch.state_dict()["param_groups"]})
