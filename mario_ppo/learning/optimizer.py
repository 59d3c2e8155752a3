"""A gradient step, and the optimiser's state as plain arrays."""

import torch
from torch import Tensor, nn

from mario_ppo.batch import Json
from mario_ppo.learning.muon import Muon
from mario_ppo.learning.policy import Policy
from mario_ppo.learning.settings import PPOSettings

Named = dict[str, nn.Parameter]


def _optimizers(parameters: Named, settings: PPOSettings) -> list[tuple[Named, torch.optim.Optimizer]]:
    """Muon suits the hidden layers' matrices. Heads, biases and gains stay with Adam."""
    hidden = {n: p for n, p in parameters.items() if settings.optimizer == "muon" and p.ndim > 1 and "trunk." in n}
    rest = {name: parameter for name, parameter in parameters.items() if name not in hidden}
    fused = all(parameter.device.type in ("cpu", "cuda") for parameter in rest.values())
    chosen = torch.optim.Adam(rest.values(), eps=settings.adam_epsilon, fused=fused)
    return [(rest, chosen), (hidden, Muon(hidden.values()))] if hidden else [(rest, chosen)]


class Optimizer:
    def __init__(self, policy: Policy, settings: PPOSettings) -> None:
        self._policy, self._settings = policy, settings
        self._optimizers = _optimizers(dict(policy.named_parameters()), settings)

    def step(self, loss: Tensor, lr: float) -> Tensor:
        """Gives the gradient's length before clipping."""
        self._policy.zero_grad()
        torch.autograd.backward(loss)
        norm = nn.utils.clip_grad_norm_(self._policy.parameters(), self._settings.max_grad_norm)
        for _, optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = lr
            optimizer.step()
        return norm

    def state(self) -> Json:
        return {
            name: {key: value.to("cpu", copy=True).numpy() for key, value in optimizer.state[parameter].items()}
            for parameters, optimizer in self._optimizers
            for name, parameter in parameters.items()
            if parameter in optimizer.state
        }

    def load_state(self, state: Json) -> None:
        for parameters, optimizer in self._optimizers:
            numbered = {
                number: {key: torch.tensor(value) for key, value in state[name].items()}
                for number, name in enumerate(parameters)
                if name in state
            }
            optimizer.load_state_dict({"state": numbered, "param_groups": optimizer.state_dict()["param_groups"]})
