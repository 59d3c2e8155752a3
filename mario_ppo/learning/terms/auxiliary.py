"""Auxiliary losses: further things to predict from the policy's features, which may help to shape them."""

import torch
from torch import Tensor
from torch.nn import functional

from mario_ppo.learning.forward import Forward
from mario_ppo.learning.networks.actor_critic import ValuedOutput
from mario_ppo.learning.on_policy.experience import Batch
from mario_ppo.learning.settings import NetworkSettings
from mario_ppo.learning.terms.term import Term


def reward_prediction(forward: Forward, batch: Batch, output: ValuedOutput) -> Tensor:
    inputs = torch.cat([output.features, output.distribution.as_features(batch.actions)], dim=1)
    return functional.mse_loss(forward.policy.heads["reward"](inputs)[:, 0], batch.rewards)


def terminal_prediction(forward: Forward, batch: Batch, output: ValuedOutput) -> Tensor:
    """Kartal, Hernandez-Leal and Taylor, 2019."""
    assert batch.elapsed is not None
    return functional.mse_loss(forward.policy.heads["terminal"](output.features)[:, 0].sigmoid(), batch.elapsed)


def auxiliary_terms(settings: NetworkSettings) -> list[Term]:
    """The terms whose weight is above 0."""
    terms = [
        Term("reward_prediction_loss", settings.reward_prediction, reward_prediction),
        Term("terminal_prediction_loss", settings.terminal_prediction, terminal_prediction),
    ]
    return [term for term in terms if term.weight]
