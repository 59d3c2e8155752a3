"""How a gradient moves a parameter. A rule keeps what it remembers in `state`, which starts empty.

They use torch's functions, since its optimiser classes import the compiler, which costs seconds at every start.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor
from torch.optim.adam import adam as torch_adam
from torch.optim.rmsprop import rmsprop as torch_rmsprop

from mario_ppo.learning.settings import PPOSettings

_MOMENTUM = 0.9
_TYPICAL_STEP = 0.3  # a weight's move as a share of the learning rate, near to Adam's, so that one rate serves both
_QUINTIC = (3.4445, -4.775, 2.0315)  # applied again and again, it takes every singular value to about 1
_ITERATIONS = 4
_NEGLIGIBLE = 1e-11


def orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz iteration, on the small square Gram matrices so that the long side is multiplied only twice."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    a, b, c = _QUINTIC
    grams = matrices @ matrices.mT
    sizes = grams.norm(dim=(1, 2), keepdim=True) + 1e-20
    grams /= sizes
    whitening = identity = torch.eye(grams.shape[1], device=grams.device)
    for iteration in range(_ITERATIONS):
        factor = torch.baddbmm(grams, grams, grams, beta=b, alpha=c).add_(identity, alpha=a)
        whitening = factor @ whitening if iteration else factor
        if iteration < _ITERATIONS - 1:
            grams = factor @ grams @ factor
    return torch.bmm(whitening / sizes.sqrt(), matrices)


def muon(weights: Tensor, gradient: Tensor, state: dict[str, Tensor], lr: float, epsilon: float, rows: int = 0) -> None:
    """Momentum, orthogonalised so that every direction of a layer learns equally fast (Jordan et al., 2024).

    With `rows`, a layer is treated in blocks of that many outputs: the cost grows with the cube of their number.
    torch's own version works in bfloat16, which most CPUs only emulate.
    """
    if not state:
        state["momentum"] = torch.zeros_like(weights)
    momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
    # An idle unit's momentum would fade into denormal numbers, which a CPU multiplies twenty times slower.
    torch.hardshrink(momentum, _NEGLIGIBLE, out=momentum)
    ahead, rows = gradient.lerp(momentum, _MOMENTUM).flatten(1), min(rows or len(weights), len(weights))
    whole = len(weights) // rows * rows  # these go in one batch, so that each core can take blocks of its own
    for part, its_gradient in zip(torch.split(weights, whole), torch.split(ahead, whole), strict=True):
        directions = orthogonalised(its_gradient.view(-1, min(rows, len(part)), ahead.shape[1]))
        part.sub_(directions.reshape(part.shape), alpha=lr * _TYPICAL_STEP * max(directions.shape[1:]) ** 0.5)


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
