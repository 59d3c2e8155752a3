"""Training needs a policy that keeps trying other actions. The one that is scored and kept does not."""

import numpy as np

from mario_ppo.base.batch import Arrays
from mario_ppo.runs.checkpoint import Checkpoint


def sharpened(weights: Arrays, factor: float) -> Arrays:
    """Multiplies the actor's logits. The likeliest action stays the same, and becomes likelier."""
    names = ("actor.weight", "actor.bias") if factor != 1 else ()
    # In double precision, so that the inverse factor gives a stored model's weights back.
    return weights | {name: (weights[name].astype(np.float64) * factor).astype(np.float32) for name in names}


def at_sharpness(checkpoint: Checkpoint, sharpness: float) -> Arrays:
    """At 1 the weights are as they were in training, whatever they have been sharpened by since."""
    return sharpened(checkpoint.weights, sharpness / checkpoint.sharpness)
