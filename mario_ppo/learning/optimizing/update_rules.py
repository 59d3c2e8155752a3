"""How a gradient moves a parameter. A rule keeps what it remembers in `state`, which starts empty.

They use torch's functions, since its optimiser classes import the compiler, which costs seconds at every start.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.optim.adam import adam as torch_adam
from torch.optim.rmsprop import rmsprop as torch_rmsprop

from mario_ppo.learning.optimizing.muon import muon
from mario_ppo.learning.settings import PPOSettings

State = dict[str, Tensor]
Rule = Callable[[Tensor, Tensor, State, float, float], None]
"""Takes the weights, their gradient, their state, the learning rate and epsilon."""


def _remembered(state: State, name: str, like: Tensor) -> list[Tensor]:
    if name not in state:
        state[name] = like.new_zeros(() if name == "step" else like.shape)
    return [state[name]]


def adam(weights: Tensor, gradient: Tensor, state: State, lr: float, epsilon: float, amsgrad: bool = False) -> None:
    means, squares, steps = (_remembered(state, name, weights) for name in ("exp_avg", "exp_avg_sq", "step"))
    peaks = _remembered(state, "max_exp_avg_sq", weights) if amsgrad else []
    torch_adam(
        [weights],
        [gradient],
        means,
        squares,
        peaks,
        steps,
        fused=True,
        amsgrad=amsgrad,
        beta1=0.9,
        beta2=0.999,
        lr=lr,
        weight_decay=0,
        eps=epsilon,
        maximize=False,
    )


def rmsprop(weights: Tensor, gradient: Tensor, state: State, lr: float, epsilon: float) -> None:
    squares, steps = _remembered(state, "square_avg", weights), [torch.zeros(())]  # RMSprop never reads the count
    torch_rmsprop(
        [weights],
        [gradient],
        squares,
        [],
        [],
        steps,
        lr=lr,
        alpha=0.99,
        eps=epsilon,
        weight_decay=0,
        momentum=0,
        centered=False,
    )


RULES: dict[str, Rule] = {"adam": adam, "amsgrad": functools.partial(adam, amsgrad=True), "rmsprop": rmsprop}


def blank_state(optimizer: str, weights: Tensor) -> State:
    """All that one of `RULES` will remember, made ahead of its first step."""
    state: State = {}
    RULES[optimizer](weights.clone(), torch.zeros_like(weights), state, 0.0, 1.0)
    return {name: tensor.zero_() for name, tensor in state.items()}


def rule_for(settings: PPOSettings, name: str, weights: Tensor) -> Rule:
    """Muon suits the hidden layers' matrices. Heads, biases and gains stay with Adam."""
    if settings.optimizer == "muon":
        return functools.partial(muon, rows=settings.muon_rows) if weights.ndim > 1 and "trunk." in name else adam
    return RULES[settings.optimizer]
