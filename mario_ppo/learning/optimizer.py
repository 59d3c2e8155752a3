"""A gradient step, and the optimiser's state as plain arrays."""

import dataclasses

import torch
from torch import Tensor, nn

from mario_ppo.batch import Json
from mario_ppo.learning.policy import Policy, as_arrays
from mario_ppo.learning.settings import PPOSettings
from mario_ppo.learning.update_rules import State, rule_for
from mario_ppo.team import Team


class Optimizer:
    def __init__(self, policy: Policy, settings: PPOSettings, team: Team) -> None:
        self._policy, self._team = policy, team
        actor = dict(policy.named_parameters())
        self._states: dict[str, State] = {name: {} for name in actor}
        critic = {name: actor.pop(name) for name in list(actor) if policy.critic_trunk and name.startswith("critic")}
        self._parts = [(actor, settings)]
        if critic:
            self._parts.append((critic, dataclasses.replace(settings, **settings.for_critic)))

    def step(self, loss: Tensor, lr_share: float) -> Tensor:
        """Gives the gradient's length before clipping."""
        self._policy.zero_grad()
        torch.autograd.backward(loss)
        self._team.average_gradients(self._policy.parameters())
        return torch.stack([self._step_part(*part, lr_share) for part in self._parts]).square().sum().sqrt()

    def state(self) -> Json:
        return {name: as_arrays(state) for name, state in self._states.items() if state}

    def load_state(self, state: Json) -> None:
        for name, arrays in state.items():
            self._states[name] = {key: torch.tensor(array, device=self._policy.device) for key, array in arrays.items()}

    @torch.no_grad()
    def _step_part(self, parameters: dict[str, nn.Parameter], settings: PPOSettings, lr_share: float) -> Tensor:
        """A part's parameters share a learning rate, a gradient clip and a weight decay."""
        norm, lr = nn.utils.clip_grad_norm_(parameters.values(), settings.max_grad_norm), settings.lr * lr_share
        for name, weights in parameters.items():
            if settings.weight_decay:
                weights.mul_(1 - lr * settings.weight_decay)  # decoupled, so that it means the same to every rule
            if weights.grad is not None:
                rule = rule_for(settings.optimizer, name, weights)
                rule(weights, weights.grad, self._states[name], lr, settings.adam_epsilon)
        return norm
