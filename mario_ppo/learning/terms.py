"""Terms that can be added to an algorithm's loss: auxiliary predictions, and the user's own."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, distributions, nn
from torch.nn import functional

from mario_ppo.base import user_code
from mario_ppo.errors import UserCodeError
from mario_ppo.learning.experience import Batch, Rollout
from mario_ppo.learning.networks.actor_critic import Forward, ValuedOutput
from mario_ppo.learning.networks.distributions import Categorical, Distribution
from mario_ppo.learning.networks.encoders import UserEncoder
from mario_ppo.learning.settings import NetworkSettings


class Term(NamedTuple):
    name: str
    """Its column in metrics.csv."""

    weight: float
    loss: Callable[[Forward, Batch, ValuedOutput], Tensor]
    """Takes the network, a minibatch, and the network's output for that minibatch."""

    targets: Callable[[Rollout, Tensor], Tensor] | None = None
    """From a rollout and its advantages to something for each step, which `loss` then finds in `Batch.targets`."""

    stays_on_device: bool = True
    """Whether `loss` is the same tensor arithmetic at every call, so that a CUDA graph can repeat it."""


def reward_prediction(forward: Forward, batch: Batch, output: ValuedOutput) -> Tensor:
    inputs = torch.cat([output.features, output.distribution.as_features(batch.actions)], dim=1)
    return functional.mse_loss(forward.policy.heads["reward"](inputs)[:, 0], batch.rewards)


def terminal_prediction(forward: Forward, batch: Batch, output: ValuedOutput) -> Tensor:
    """Kartal, Hernandez-Leal and Taylor, 2019."""
    predicted = forward.policy.heads["terminal"](output.features)[:, 0].sigmoid()
    return functional.mse_loss(predicted, batch.targets["elapsed"])


def auxiliary_terms(settings: NetworkSettings) -> list[Term]:
    """The terms whose weight is above 0."""
    terms = [
        Term("reward_prediction_loss", settings.reward_prediction, reward_prediction),
        Term("terminal_prediction_loss", settings.terminal_prediction, terminal_prediction),
    ]
    return [term for term in terms if term.weight]


@dataclass(frozen=True)
class LossInput:
    """A minibatch, as an extra loss sees it. Every tensor has one row for each step."""

    # What was played. These have no gradients.
    observations: Mapping[str, Tensor]
    actions: Tensor
    rewards: Tensor
    advantages: Tensor
    returns: Tensor

    # What the network makes of it now. Gradients flow through these.
    features: Tensor
    """The `hidden` numbers that the actor reads."""

    distribution: distributions.Distribution
    values: Tensor
    encoder: nn.Module | None
    """The module that reads the actor's first picture. None in a game without pictures."""


def _as_torch(ours: Distribution) -> distributions.Distribution:
    if isinstance(ours, Categorical):
        return distributions.Categorical(logits=ours.log_probs, validate_args=False)
    normal = distributions.Normal(ours.means, ours.log_deviations.exp(), validate_args=False)
    return distributions.Independent(normal, 1, validate_args=False)


def _loss(reference: str, forward: Forward, batch: Batch, output: ValuedOutput) -> Tensor:
    encoder = next(iter(forward.policy.trunk.encoders), None)
    given = LossInput(
        observations=batch.observations,
        actions=batch.actions,
        rewards=batch.rewards,
        advantages=batch.advantages,
        returns=batch.returns,
        features=output.features,
        distribution=_as_torch(output.distribution),
        values=output.values,
        encoder=encoder.module if isinstance(encoder, UserEncoder) else encoder,
    )
    loss = user_code.call(reference, given)
    if not isinstance(loss, Tensor) or loss.numel() != 1:
        raise UserCodeError(
            f"your loss {reference} gave {user_code.described(loss)}: return a tensor of one number, such as a mean"
        )
    return loss.reshape(()).float()


def extra_terms(words: Sequence[str]) -> list[Term]:
    """A term for each word, which is MODULE:NAME=WEIGHT."""
    return [
        Term(f"extra_loss_{user_code.short_name(name)}", weight, functools.partial(_loss, name), stays_on_device=False)
        for name, weight in user_code.weighted("extra_loss", words).items()
    ]
