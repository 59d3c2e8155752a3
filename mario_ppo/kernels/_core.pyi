from mario_ppo.base.batch import Array

def padded(outputs: int, /) -> int: ...
def forward(
    shape: tuple[int, ...], inputs: Array, weights: Array, bias: Array, with_relu: bool, features: Array, /
) -> None: ...
def backward(
    shape: tuple[int, ...],
    inputs: Array,
    weights: Array,
    features: Array,
    of_weights: Array,
    of_bias: Array,
    of_inputs: Array,
    /,
) -> None: ...
