"""What a checkpoint keeps of another game's environment."""

from dataclasses import dataclass


@dataclass(frozen=True)
class OtherState:
    episodes: int
    """How many it has begun. The next one's seed follows from this."""
