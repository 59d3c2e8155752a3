"""Whether torch can really use this machine's NVIDIA GPU and, if it cannot, what would mend that."""

import os
import warnings
from dataclasses import dataclass

import torch

from mario_ppo.base.nvidia import find_cards, pip_arguments
from mario_ppo.base.python import python_command


@dataclass(frozen=True)
class Obstacle:
    cause: str
    remedy: str
    wastes_card: bool
    """Whether the machine has a card that the user would expect to be used."""


def _failure(index: int) -> str | None:
    """torch may report a GPU for which it has no code, so only running a kernel tells."""
    with warnings.catch_warnings(record=True) as caught:  # of a driver that is too old, torch only warns
        warnings.simplefilter("always")
        try:
            if torch.cuda.is_available():
                ones = torch.ones(8, 8, device=f"cuda:{index}")
                (ones @ ones).sum().item()
                return None
            said = str(caught[0].message) if caught else ""
        except RuntimeError as error:
            said = str(error)
    return said.strip().partition("\n")[0].partition(". ")[0][:160]


def find_obstacle(index: int = 0) -> Obstacle | None:
    """None if the GPU with this index works."""
    if (said := _failure(index)) is None:
        return None
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or not (cards := find_cards()):
        remedy = "unset CUDA_VISIBLE_DEVICES" if hidden else "check that nvidia-smi lists the card"
        return Obstacle(f"torch {torch.__version__} finds no CUDA GPU", remedy, wastes_card=False)
    card = cards[min(index, len(cards) - 1)]
    if "out of memory" in said or "busy" in said:
        remedy = "see in nvidia-smi what is using it"
    elif card.build:
        remedy = "run " + python_command("pip", "install", *pip_arguments(card.build, torch.__version__))
    elif card.driver_needed:
        remedy = f"update the NVIDIA driver to {card.driver_needed} or later"
    else:
        remedy = "no build of torch supports this card"
    cause = f"torch {torch.__version__} cannot use the {card.name} ({said or 'this build has no CUDA'})"
    return Obstacle(cause, remedy, wastes_card=True)
