"""A gradient step: over named parameters, or over many tensors that lie end to end in one vector."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mario_ppo.base.batch import Arrays
from mario_ppo.learning.networks.policy import as_arrays
from mario_ppo.learning.optimizing.update_rules import RULES, State, rule_for
from mario_ppo.learning.settings import PPOSettings
from mario_ppo.learning.team import ALONE, Team


@dataclass(frozen=True)
class Group:
    """Parameters, by name, that share a learning rate, a gradient clip and a weight decay."""

    parameters: dict[str, nn.Parameter]
    lr: float
    max_grad_norm: float
    weight_decay: float = 0.0


class Optimizer:
    def __init__(self, groups: Sequence[Group], settings: PPOSettings, team: Team = ALONE) -> None:
        self._groups, self._settings, self._team = groups, settings, team
        self._parameters = {name: weights for group in groups for name, weights in group.parameters.items()}
        self._states: dict[str, State] = {name: {} for name in self._parameters}

    def step(self, loss: Tensor, lr_share: float) -> Tensor:
        """Move the parameters so as to lower `loss`. Gives the gradient's norm before clipping."""
        for weights in self._parameters.values():
            weights.grad = None
        torch.autograd.backward(loss)
        self._team.average_gradients(self._parameters.values())
        return torch.stack([self._step_group(group, lr_share) for group in self._groups]).square().sum().sqrt()

    def state(self) -> dict[str, Arrays]:
        return {name: as_arrays(state) for name, state in self._states.items() if state}

    def load_state(self, state: dict[str, Arrays]) -> None:
        for name, arrays in state.items():
            device = self._parameters[name].device
            self._states[name] = {key: torch.tensor(array, device=device) for key, array in arrays.items()}

    @torch.no_grad()
    def _step_group(self, group: Group, lr_share: float) -> Tensor:
        norm, lr = nn.utils.clip_grad_norm_(group.parameters.values(), group.max_grad_norm), group.lr * lr_share
        for name, weights in group.parameters.items():
            if group.weight_decay:
                weights.mul_(1 - lr * group.weight_decay)  # decoupled, so that it means the same to every rule
            if weights.grad is not None:
                rule = rule_for(self._settings, name, weights)
                rule(weights, weights.grad, self._states[name], lr, self._settings.adam_epsilon)
        return norm


class Flat:
    """From now on each tensor is a view of `vector`, so a change to either is a change to both."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        self.tensors = list(tensors)
        self.vector = torch.cat([tensor.detach().flatten() for tensor in self.tensors] or [torch.zeros(0)])
        parts = self.vector.split_with_sizes([tensor.numel() for tensor in self.tensors])
        for tensor, part in zip(self.tensors, parts, strict=True):
            tensor.data = part.view(tensor.shape)

    @classmethod
    def of_weights(cls, *modules: nn.Module) -> "Flat":
        """The parameters that are not frozen."""
        return cls(weights for module in modules for weights in module.parameters() if weights.requires_grad)

    def gradient(self, loss: Tensor) -> Tensor:
        """Laid out as `vector` is. No gradient is worked out for any other weights."""
        parts = torch.autograd.grad(loss, self.tensors, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])


class FlatOptimizer:
    """It changes `weights` and `state` in place, so either may lie in memory that other processes share."""

    def __init__(
        self, weights: Tensor, rule: str, epsilon: float, lr: float, max_grad_norm: float, weight_decay: float
    ) -> None:
        self.state: State = {}
        self.lr = lr
        self._weights, self._rule, self._epsilon = weights, RULES[rule], epsilon
        self._max_grad_norm, self._weight_decay = max_grad_norm, weight_decay

    def step(self, gradient: Tensor, lr_share: float) -> Tensor:
        """Gives the gradient's norm before clipping."""
        norm: Tensor = torch.linalg.vector_norm(gradient)
        lr = self.lr * lr_share
        gradient.div_((norm / self._max_grad_norm).clamp_(min=1))
        if self._weight_decay:
            self._weights.mul_(1 - lr * self._weight_decay)
        self._rule(self._weights, gradient, self.state, lr, self._epsilon)
        return norm
