"""What a guided console practises next: mostly whatever has just gone wrong."""

from dataclasses import replace

from mario_ppo.base import randomness
from mario_ppo.explore.records import Lesson, Phase, Trial

_NEARBY_CHANCE = 0.375  # after a failure that is not retried: start from the route, near that place
_STUCK_CHANCE = 0.5  # in place of any other lesson, after a failure long past the last progress: start nearby
_STUCK_STEPS = 12
_RETRY_STEPS = 8, 40  # how far back
_TRIAL_LEAD = 3, 20  # steps before the failure
_TRIAL_STEPS = 1, 9
_NEARBY_STEPS = -24, 40  # mostly beyond the place, so that a hard passage is learned from its end


class Dice:
    """The random draws of one decision."""

    def __init__(self, *stream: int | str) -> None:
        self._stream = stream

    def under(self, chance: float, purpose: str) -> bool:
        return randomness.draw(*self._stream, purpose) < chance

    def between(self, low: int, high: int, purpose: str) -> int:
        return low + int(randomness.draw(*self._stream, purpose) * (high - low))


def _lesson_from(route_step: int, phase: Phase, dice: Dice) -> Lesson:
    return Lesson(route_step, stickiness=phase.stickiness[dice.between(0, len(phase.stickiness), "stickiness")])


def wants_route_nearby(stalled_steps: int, dice: Dice) -> bool:
    """Whether to start from the route after a stall. Where the way on is unknown, a retry would stall again."""
    return stalled_steps >= _STUCK_STEPS and dice.under(_STUCK_CHANCE, "stuck")


def wants_retry(phase: Phase, dice: Dice) -> bool:
    return dice.under(phase.retry_chance, "retry")


def retry(lesson: Lesson, phase: Phase, dice: Dice) -> tuple[Lesson, int]:
    """The next try at the lesson's failure, and the step of the episode to go back to."""
    back_to = max(lesson.failed_step - dice.between(*_RETRY_STEPS, "how far"), 0)
    return replace(lesson, retries=lesson.retries + 1, drilled=dice.under(phase.drill_chance, "drill")), back_to


def trial(failed_step: int, back_to: int, chance: float, action_count: int, dice: Dice) -> Trial:
    """What a retry holds shortly before its failure. With this chance it is any action, and otherwise none."""
    if not dice.under(chance, "trial"):
        return Trial()
    first = max(failed_step - dice.between(*_TRIAL_LEAD, "trial lead"), back_to)
    return Trial(
        dice.between(0, action_count, "trial action"), first, first + dice.between(*_TRIAL_STEPS, "trial steps")
    )


def nearby(route_steps: int, failed_route_step: int, phase: Phase, dice: Dice) -> Lesson:
    step = min(max(failed_route_step + dice.between(*_NEARBY_STEPS, "where"), 0), route_steps - 1)
    return _lesson_from(step, phase, dice)


def new_lesson(route_steps: int, failed_route_step: int | None, phase: Phase, dice: Dice) -> Lesson:
    if failed_route_step is not None and dice.under(_NEARBY_CHANCE, "nearby"):
        return nearby(route_steps, failed_route_step, phase, dice)
    step = dice.between(0, route_steps, "where") if dice.under(phase.route_chance, "route") else 0
    return _lesson_from(step, phase, dice)
