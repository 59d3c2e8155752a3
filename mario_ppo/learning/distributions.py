"""Distributions over actions. They sample from noise that they are given, so they hold no random state."""

from torch import Tensor


class Categorical:
    def __init__(self, logits: Tensor) -> None:
        self.log_probs = logits.log_softmax(-1)

    def sample(self, uniform: Tensor) -> Tensor:
        """`uniform` is batch x 1."""
        return (self.log_probs[:, :-1].exp().cumsum(-1) <= uniform).sum(-1)

    def most_likely(self) -> Tensor:
        return self.log_probs.argmax(-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probs.gather(-1, actions[:, None])[:, 0]

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum(-1)
