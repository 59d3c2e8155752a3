"""A gradient step, and the optimiser's state as plain arrays."""

import dataclasses

import torch
from torch import Tensor, nn

from mario_ppo.batch import Json
from mario_ppo.learning.muon import Muon
from mario_ppo.learning.policy import Policy, as_arrays, as_tensors
from mario_ppo.learning.settings import PPOSettings
from mario_ppo.team import Team

Named = dict[str, nn.Parameter]


def _optimizers(parameters: Named, settings: PPOSettings) -> list[tuple[Named, torch.optim.Optimizer]]:
    """Muon suits the hidden layers' matrices. Heads, biases and gains stay with Adam."""
    if settings.optimizer == "rmsprop":
        return [(parameters, torch.optim.RMSprop(parameters.values(), eps=settings.adam_epsilon))]
    hidden = {n: p for n, p in parameters.items() if settings.optimizer == "muon" and p.ndim > 1 and "trunk." in n}
    rest = {name: parameter for name, parameter in parameters.items() if name not in hidden}
    fused = all(parameter.device.type in ("cpu", "cuda") for parameter in rest.values())
    amsgrad = settings.optimizer == "amsgrad"
    adam = torch.optim.Adam(rest.values(), eps=settings.adam_epsilon, amsgrad=amsgrad, fused=fused)
    return [(rest, adam), (hidden, Muon(hidden.values()))] if hidden else [(rest, adam)]


class _Part:
    """Parameters that share a learning rate, a gradient clip and a weight decay."""

    def __init__(self, parameters: Named, settings: PPOSettings) -> None:
        self._parameters, self._settings = parameters, settings
        self.optimizers = _optimizers(parameters, settings)

    @torch.no_grad()
    def step(self, lr_share: float) -> Tensor:
        settings, lr = self._settings, self._settings.lr * lr_share
        norm = nn.utils.clip_grad_norm_(self._parameters.values(), settings.max_grad_norm)
        for parameter in self._parameters.values() if settings.weight_decay else ():
            parameter.mul_(1 - lr * settings.weight_decay)  # decoupled, so that it means the same to every optimiser
        for _, optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = lr
            optimizer.step()
        return norm


class Optimizer:
    def __init__(self, policy: Policy, settings: PPOSettings, team: Team) -> None:
        self._policy, self._team = policy, team
        actor = dict(policy.named_parameters())
        critic = {name: actor.pop(name) for name in list(actor) if policy.critic_trunk and name.startswith("critic")}
        self._parts = [_Part(actor, settings)]
        if critic:
            self._parts.append(_Part(critic, dataclasses.replace(settings, **settings.for_critic)))
        self._optimizers = [pair for part in self._parts for pair in part.optimizers]

    def step(self, loss: Tensor, lr_share: float) -> Tensor:
        """Gives the gradient's length before clipping."""
        self._policy.zero_grad()
        torch.autograd.backward(loss)
        self._team.average_gradients(self._policy.parameters())
        return torch.stack([part.step(lr_share) for part in self._parts]).square().sum().sqrt()

    def state(self) -> Json:
        return {
            name: as_arrays(optimizer.state[parameter])
            for parameters, optimizer in self._optimizers
            for name, parameter in parameters.items()
            if parameter in optimizer.state
        }

    def load_state(self, state: Json) -> None:
        for parameters, optimizer in self._optimizers:
            numbered = {number: as_tensors(state[name]) for number, name in enumerate(parameters) if name in state}
            optimizer.load_state_dict({"state": numbered, "param_groups": optimizer.state_dict()["param_groups"]})
