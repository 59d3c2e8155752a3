"""What a Mario environment is told, what it reports, and how it is stored."""

from dataclasses import dataclass
from typing import Any, Literal

from mario_ppo.base.batch import Array, Episode
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.stages import Stage

Start = Literal["stage", "midway", "route", "retry"]


@dataclass(frozen=True)
class Orders:
    stage_weights: tuple[float, ...] = ()
    """How often each of the run's stages is played. If there are none, the last ones still hold."""


@dataclass(frozen=True, kw_only=True)
class MarioEpisode(Episode):
    stage: Stage
    outcome: Outcome
    x: int
    """Where Mario was at the end."""

    start: Start = "stage"
    """The stage's own start, its midway point, or where the guide put him."""

    route_step: int | None = None
    """With the guide: how far along its route he came."""

    @property
    def cleared(self) -> bool:
        return self.outcome == Outcome.CLEARED

    @property
    def is_whole(self) -> bool:
        return self.start == "stage"


@dataclass(frozen=True)
class Opening:
    """How an episode began."""

    number: int
    """How many episodes its console had begun before."""

    stage: Stage
    idle_frames: int


@dataclass(frozen=True)
class ConsoleState(Opening):
    """With the seed, this fixes the buttons of every frame, and so the console's whole state."""

    actions: bytes = b""


@dataclass(frozen=True)
class SavedPlay:
    """A whole environment at one moment. Unlike a ConsoleState it is restored at once, but is not for keeping."""

    snapshots: list[bytes]
    shared_arrays: list[Array]
    fields: dict[str, Any]
