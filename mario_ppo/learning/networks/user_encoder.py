"""A user's own encoder, from --encoder MODULE:NAME."""

import torch
from torch import Tensor, nn

from mario_ppo.base import user_code
from mario_ppo.errors import InputError


class UserEncoder(nn.Module):
    """Holds their module, with the weights that they gave it."""

    def __init__(self, reference: str, shape: tuple[int, ...], hidden: int) -> None:
        super().__init__()
        module = user_code.call(reference, shape, hidden)
        if not isinstance(module, nn.Module):
            raise InputError(f"your encoder {reference} gave {user_code.described(module)}: return a torch.nn.Module")
        # With dropout or batch statistics, an action's probability would differ between playing and learning.
        self.module, self._reference = module.eval(), reference
        with torch.no_grad():  # this trial also gives lazy layers their sizes
            features = self.forward(torch.zeros(2, *shape, dtype=torch.uint8))
        if not (isinstance(features, Tensor) and features.shape == (2, hidden) and features.is_floating_point()):
            raise InputError(
                f"your encoder {reference} turned 2 pictures into {user_code.described(features)}: "
                f"make it give floats of shape (2, {hidden}), as hidden is {hidden}"
            )

    def forward(self, pictures: Tensor) -> Tensor:
        try:
            features: Tensor = self.module(pictures)
        except Exception as error:
            raise user_code.blamed(self._reference, error) from error
        return features
