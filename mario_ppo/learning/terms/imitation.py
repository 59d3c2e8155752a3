"""The imitation loss, which pulls the policy towards the actions of a demonstration."""

import itertools

import numpy as np
import torch
from torch import Tensor

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array, Arrays
from mario_ppo.learning.forward import Forward
from mario_ppo.learning.terms.term import Term

_STEPS_AT_ONCE = 32


def imitation(observations: Arrays, actions: Array, rows: Array, weight: float, *stream: int | str) -> Term:
    """Each minibatch draws a few of `rows`, by the random `stream`. A row listed twice is drawn twice as often."""
    minibatches = itertools.count()

    def loss(forward: Forward, *_: object) -> Tensor:
        drawn = rows[randomness.permutation(len(rows), *stream, next(minibatches))[:_STEPS_AT_ONCE]]
        if (memory := forward.policy.blank_memory(1)) is not None:  # a recurrent policy needs its steps in a row
            drawn = (drawn[0] + np.arange(len(drawn))) % len(actions)

        def taken(array: Array) -> Tensor:
            return torch.from_numpy(array[drawn]).to(forward.policy.device)

        output = forward({name: taken(array) for name, array in observations.items()}, memory)
        return -output.distribution.log_prob(taken(actions)).mean()

    return Term("imitation_loss", weight, loss)
