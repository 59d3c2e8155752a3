"""Muon (Jordan et al., 2024): momentum, orthogonalised so that every direction of a layer learns equally fast.

torch's own version works in bfloat16, which most CPUs only emulate.
"""

import torch
from torch import Tensor

_MOMENTUM = 0.9
_TYPICAL_STEP = 0.3  # a weight's move as a share of the learning rate, near to Adam's, so that one rate serves both
_QUINTIC = (3.4445, -4.775, 2.0315)  # applied again and again, it takes every singular value to about 1
_ITERATIONS = 4
_NEGLIGIBLE = 1e-11


def orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz iteration, on the small square Gram matrix so that the long side is multiplied only twice."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    gram = matrix @ matrix.T
    size = gram.norm() + 1e-20
    gram /= size
    whitening = identity = torch.eye(len(gram), device=gram.device)
    for iteration in range(_ITERATIONS):
        factor = torch.addmm(gram, gram, gram, beta=b, alpha=c).add_(identity, alpha=a)
        whitening = factor @ whitening if iteration else factor
        if iteration < _ITERATIONS - 1:
            gram = factor @ gram @ factor
    return torch.mm(whitening / size.sqrt(), matrix)


def muon(weights: Tensor, gradient: Tensor, state: dict[str, Tensor], lr: float, epsilon: float, rows: int = 0) -> None:
    """With `rows`, a layer is treated in blocks of that many outputs: the cost grows with the cube of their number."""
    if not state:
        state["momentum"] = torch.zeros_like(weights)
    momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
    # An idle unit's momentum would fade into denormal numbers, which a CPU multiplies twenty times slower.
    torch.hardshrink(momentum, _NEGLIGIBLE, out=momentum)
    ahead, rows = gradient.lerp(momentum, _MOMENTUM).flatten(1), rows or len(weights)
    for block, its_gradient in zip(torch.split(weights, rows), torch.split(ahead, rows), strict=True):
        direction = orthogonalised(its_gradient)
        block.sub_(direction.reshape(block.shape), alpha=lr * _TYPICAL_STEP * max(direction.shape) ** 0.5)
