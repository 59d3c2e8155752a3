"""What a guided console practises next: mostly whatever has just gone wrong."""

from dataclasses import dataclass, replace

from mario_ppo import randomness
from mario_ppo.batch import Json

_NEARBY_CHANCE = 0.375  # after a failure that is not retried: start from the route, near that place
_STUCK_CHANCE = 0.5  # in place of any other lesson, after a failure long past the last progress: start nearby
_STUCK_STEPS = 12
_RETRY_STEPS = 8, 40  # how far back
_NEARBY_STEPS = -24, 40  # mostly beyond the place, so that a hard passage is learned from its end
_PAST_PIXELS = 96


@dataclass(frozen=True)
class Lesson:
    route_step: int = 0
    """Where the episode began; 0 is the stage's own start."""

    retries: int = 0
    failed_step: int = 0
    failed_distance: int = 0
    drilled: bool = False
    stickiness: float = 1

    @property
    def start(self) -> str:
        return "retry" if self.retries else "route" if self.route_step else "stage"

    @property
    def cut_distance(self) -> int:
        """Along the route; 0 if the episode may run on."""
        return self.failed_distance + _PAST_PIXELS if self.drilled else 0


class Dice:
    """The chances of one decision."""

    def __init__(self, *stream: int | str) -> None:
        self._stream = stream

    def under(self, chance: float, purpose: str) -> bool:
        return randomness.draw(*self._stream, purpose) < chance

    def between(self, low: int, high: int, purpose: str) -> int:
        return low + int(randomness.draw(*self._stream, purpose) * (high - low))


@dataclass(frozen=True)
class Regime:
    retry_chance: float
    """After a failure: go back a little way in the same episode."""

    drill_chance: float
    """That a retry which gets past the place is cut there, and tried once more."""

    stickiness: tuple[float, ...]
    """Each episode draws one of these multiples of the `sticky` setting."""

    route_chance: float = 0.4
    """That a new episode starts anywhere on the route, in place of the stage's start."""

    death_weight: float = 1
    """A multiple of the `death_penalty` setting."""

    def lesson(self, route_step: int, dice: Dice) -> Lesson:
        return Lesson(route_step, stickiness=self.stickiness[dice.between(0, len(self.stickiness), "stickiness")])


LEARNING = Regime(retry_chance=0.6, drill_chance=0.7, stickiness=(1,))
# Failures are rare by now, so each is drilled for longer. And without sticky buttons a policy keeps to a few narrow
# paths, which it can only make safe by playing them.
POLISHING = Regime(retry_chance=0.85, drill_chance=0.94, stickiness=(0, 0, 0, 5 / 3))
# What still kills by now is mostly a risk that was cheaper than a wait.
CAUTIOUS = Regime(retry_chance=0.85, drill_chance=0.8, stickiness=(0, 0, 5 / 3), route_chance=0.1, death_weight=3)


def regime_for(orders: Json) -> Regime:
    return CAUTIOUS if orders.get("cautious") else POLISHING if orders.get("polishing") else LEARNING


def wants_route_nearby(stalled_steps: int, dice: Dice) -> bool:
    """Where the way on is unknown, a retry would only stall again."""
    return stalled_steps >= _STUCK_STEPS and dice.under(_STUCK_CHANCE, "stuck")


def wants_retry(regime: Regime, dice: Dice) -> bool:
    return dice.under(regime.retry_chance, "retry")


def retry(lesson: Lesson, regime: Regime, dice: Dice) -> tuple[Lesson, int]:
    """The next try at the lesson's failure, and the step of the episode to go back to."""
    back_to = max(lesson.failed_step - dice.between(*_RETRY_STEPS, "how far"), 0)
    return replace(lesson, retries=lesson.retries + 1, drilled=dice.under(regime.drill_chance, "drill")), back_to


def nearby(route_steps: int, failed_route_step: int, regime: Regime, dice: Dice) -> Lesson:
    step = min(max(failed_route_step + dice.between(*_NEARBY_STEPS, "where"), 0), route_steps - 1)
    return regime.lesson(step, dice)


def new_lesson(route_steps: int, failed_route_step: int | None, regime: Regime, dice: Dice) -> Lesson:
    if failed_route_step is not None and dice.under(_NEARBY_CHANCE, "nearby"):
        return nearby(route_steps, failed_route_step, regime, dice)
    step = dice.between(0, route_steps, "where") if dice.under(regime.route_chance, "route") else 0
    return regime.lesson(step, dice)
