"""A term that is added to an algorithm's loss."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from mario_ppo.learning.forward import Forward
from mario_ppo.learning.networks.actor_critic import ValuedOutput
from mario_ppo.learning.on_policy.experience import Batch


class Term(NamedTuple):
    name: str
    """Its column in metrics.csv."""

    weight: float
    loss: Callable[[Forward, Batch, ValuedOutput], Tensor]
    """Takes the network, a minibatch, and the network's output for that minibatch."""
