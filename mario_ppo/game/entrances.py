"""What a real game brings into a stage, beside the one state in which gym-super-mario-bros starts it."""

from dataclasses import dataclass
from typing import Literal

from mario_ppo.base import randomness
from mario_ppo.game import memory

Arrival = Literal["small", "big", "fire", "midway"]
"""How Mario comes into the stage. After a death past its midway point he starts again there, small."""

# Every game begins small, and so does every life after a death.
_ARRIVALS: tuple[Arrival, ...] = ("small", "small", "small", "midway", "midway", "big", "big", "fire")


@dataclass(frozen=True)
class Entrance:
    """The default changes nothing."""

    random_state: bytes = b""
    """A value for each address of `memory.RANDOM_STATE`, or none to leave them as they are."""

    arrival: Arrival = "small"
    hidden_life: bool = True
    """Whether a world's first stage has its hidden extra-life block. In a real game, earlier coins must earn it."""


USUAL = Entrance()


def shuffled(*stream: int | str) -> Entrance:
    """The stage as if entered at any moment of a game."""
    draws = randomness.uniform(randomness.key(*stream, "random state"), range(len(memory.RANDOM_STATE)))
    limits = (memory.FRAME_RULE if address == memory.INTERVAL_TIMER else 256 for address in memory.RANDOM_STATE)
    return Entrance(bytes(int(draw * limit) for draw, limit in zip(draws, limits, strict=True)))


def varied(*stream: int | str) -> Entrance:
    """Shuffled, and with any arrival."""
    arrival = _ARRIVALS[int(randomness.draw(*stream, "arrival") * len(_ARRIVALS))]
    return Entrance(shuffled(*stream).random_state, arrival, hidden_life=randomness.draw(*stream, "hidden life") < 0.5)
