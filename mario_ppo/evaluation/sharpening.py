"""Training needs a policy that keeps trying other actions. The one that is scored and kept does not."""

from mario_ppo.base.batch import Arrays


def sharpened(weights: Arrays, factor: float) -> Arrays:
    """Multiplies the actor's logits. The likeliest action stays the same, and becomes likelier."""
    return weights | {name: weights[name] * factor for name in ("actor.weight", "actor.bias") if factor != 1}
