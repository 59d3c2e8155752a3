"""What a guided environment is told, and how it is stored."""

from dataclasses import dataclass, field

from mario_ppo.game.records import ConsoleState, Orders, Start
from mario_ppo.game.stages import Stage

_PAST_PIXELS = 96


@dataclass(frozen=True)
class Phase:
    """How guided consoles practise. `schedule.py` lists the phases, and says when each begins."""

    retry_chance: float = 0.6
    """The chance that a failure is retried, by going back a little way in the same episode."""

    drill_chance: float = 0.7
    """The chance that a retry which gets past the failure is cut off there, and played once more."""

    stickiness: tuple[float, ...] = (1,)
    """Each episode draws one of these multiples of the `sticky` setting."""

    route_chance: float = 0.4
    """The chance that a new episode starts at a random step of the route, in place of the stage's start."""

    death_weight: float = 1
    """A multiple of the `death_penalty` setting."""


@dataclass(frozen=True)
class GuideOrders(Orders):
    routes: dict[Stage, bytes] = field(default_factory=dict)
    """The buttons of each frame."""

    phase: Phase = field(default_factory=Phase)


@dataclass(frozen=True)
class Trial:
    """An action that is held in place of the policy's own, from one step of the episode up to another."""

    action: int = 0
    first_step: int = 0
    end_step: int = 0


@dataclass(frozen=True)
class Lesson:
    """Where a guided episode began, and which failure it is retrying, if any."""

    route_step: int = 0
    """0 is the stage's own start."""

    retries: int = 0
    failed_step: int = 0
    failed_distance: int = 0
    drilled: bool = False
    stickiness: float = 1
    trial: Trial = Trial()

    @property
    def start(self) -> Start:
        return "retry" if self.retries else "route" if self.route_step else "stage"

    @property
    def cut_distance(self) -> int:
        """The distance along the route at which a drill is cut off; 0 if the episode may run on."""
        return self.failed_distance + _PAST_PIXELS if self.drilled else 0


@dataclass(frozen=True)
class GuidedState(ConsoleState):
    lesson: Lesson | None = None
