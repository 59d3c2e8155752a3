"""The guide's start chooser. A guided console mostly practises whatever has just gone wrong."""

from dataclasses import dataclass, field, replace

from mario_ppo.base import randomness
from mario_ppo.base.batch import Arrays, Spec
from mario_ppo.base.heartbeat import heartbeat
from mario_ppo.explore.reward import RouteReward
from mario_ppo.explore.route import Trail, walk
from mario_ppo.game.environment import MarioEnv, MarioTask
from mario_ppo.game.memory import Facts
from mario_ppo.game.stages import Stage
from mario_ppo.game.starts import (
    NOTHING_FORCED,
    Entrance,
    Forced,
    Opening,
    Orders,
    StageStarts,
    Start,
    StartChooser,
    Stream,
)
from mario_ppo.game.state import State

_ROUTE_CHANCE = 0.4  # that a new episode starts at any step of the route, in place of the stage's start
_NEARBY_CHANCE = 0.375  # after a failure that is not retried: start from the route, near that place
_NEARBY_STEPS = -24, 40  # mostly beyond the place, so that a hard passage is learned from its end
_STUCK_CHANCE = 0.5  # after a failure long past the last progress: start nearby, since a retry would stall again
_STUCK_STEPS = 12
_RETRY_STEPS = 8, 40  # how far back
_PAST_PIXELS = 96  # beyond the failure, a drill is cut off
_TRIAL_LEAD = 3, 20  # steps before the failure
_TRIAL_STEPS = 1, 9


@dataclass(frozen=True)
class Phase:
    retry_chance: float
    """The chance that a failure is retried, by going back a little way in the same episode."""

    drill_chance: float
    """The chance that a retry which gets past the failure is cut off there, and played once more."""

    stickiness: tuple[float, ...]
    """Each episode draws one of these multiples of the `sticky` setting."""


LEARNING = Phase(retry_chance=0.6, drill_chance=0.7, stickiness=(1,))
# Failures are rare by now, so each is drilled for longer. Most episodes have no sticky buttons: without them a
# policy keeps to a few narrow paths, which it can only make safe by playing them.
POLISHING = Phase(retry_chance=0.85, drill_chance=0.94, stickiness=(0, 0, 0, 5 / 3))


@dataclass(frozen=True)
class GuideOrders(Orders):
    routes: dict[Stage, bytes] = field(default_factory=dict)
    """The buttons of each frame."""

    polishing: bool = False
    retries_all: bool = False
    """Whether failures are retried also in levels that have no route."""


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
    trial: Forced = NOTHING_FORCED


@dataclass(frozen=True)
class GuidedStart(Start):
    lesson: Lesson | None = None


class Dice:
    """The random draws of one decision."""

    def __init__(self, *stream: int | str) -> None:
        self._stream = stream

    def under(self, chance: float, purpose: str) -> bool:
        return randomness.draw(*self._stream, purpose) < chance

    def between(self, low: int, high: int, purpose: str) -> int:
        return low + int(randomness.draw(*self._stream, purpose) * (high - low))


class GuidedStarts(StartChooser):
    """A stage with no route starts as usual, but a set's levels are retried without one. See docs/guide.md."""

    def __init__(self, task: MarioTask, trial_chance: float) -> None:
        self.trails: dict[Stage, Trail] = {}
        self._task, self._trial_chance, self._phase = task, trial_chance, LEARNING
        self._usual = task.starts or StageStarts(task.game)
        self._retries_all = False

    def direct(self, orders: Orders) -> None:
        assert isinstance(orders, GuideOrders)
        self._retries_all = orders.retries_all
        self._phase = POLISHING if orders.polishing else LEARNING
        for stage in orders.routes.keys() - self.trails.keys():
            self.trails[stage] = walk(self._task, stage, orders.routes[stage])
            heartbeat()

    def after(self, state: State, console: int, fresh: Start) -> Start:
        ended, facts = state.start[console], Facts(state.facts[console])
        lesson: Lesson | None = getattr(ended, "lesson", None)
        dice = Dice(*state.stream[console].of("lesson", ended.number), lesson.retries if lesson else 0)
        if not lesson or facts.cleared:
            return self._anywhere(fresh, dice)

        distance, stalled_steps = int(state.furthest[console]), int(state.stalled_steps[console])
        so_far, route_step = replace(ended, actions=state.actions[console]), int(state.route_step[console])
        if 0 < state.goal[console] <= distance and not facts.dead:  # a drill, which has got past its failure
            return self._retry(so_far, lesson, dice)
        if stalled_steps >= _STUCK_STEPS and dice.under(_STUCK_CHANCE, "stuck"):
            again = replace(fresh, stage=ended.stage) if ended.stage in self.trails else fresh
            return self._nearby(again, route_step, dice)
        if dice.under(self._phase.retry_chance, "retry"):
            last_progress = len(so_far.actions) - stalled_steps
            return self._retry(so_far, replace(lesson, failed_step=last_progress, failed_distance=distance), dice)
        if fresh.stage == ended.stage and dice.under(_NEARBY_CHANCE, "nearby"):
            return self._nearby(fresh, route_step, dice)
        return self._anywhere(fresh, dice)

    def opening(self, start: Start, stream: Stream) -> Opening:
        opening = self._usual.opening(start, stream)
        if not (isinstance(start, GuidedStart) and (lesson := start.lesson)):
            return opening
        if lesson.route_step:  # it keeps the Mario who walked the route
            scene = self.trails[start.stage].scenes[lesson.route_step]
            opening = Opening(Entrance(opening.entrance.random_state), scene=scene, origin="route")
        return replace(
            opening,
            origin="retry" if lesson.retries else opening.origin,
            stickiness=lesson.stickiness,
            goal=lesson.failed_distance + _PAST_PIXELS if lesson.drilled else 0,
            forced=lesson.trial,
            may_go_back=True,
        )

    def _retry(self, so_far: GuidedStart, lesson: Lesson, dice: Dice) -> Start:
        """Go back to before the lesson's failure. Some retries hold a random action shortly before it: a trial."""
        back_to, trial = max(lesson.failed_step - dice.between(*_RETRY_STEPS, "how far"), 0), NOTHING_FORCED
        if dice.under(self._trial_chance, "trial"):
            action = dice.between(0, len(self._task.action_buttons), "trial action")
            first = max(lesson.failed_step - dice.between(*_TRIAL_LEAD, "trial lead"), back_to)
            trial = Forced(action, first, first + dice.between(*_TRIAL_STEPS, "trial steps"))
        drilled = dice.under(self._phase.drill_chance, "drill")
        lesson = replace(lesson, retries=lesson.retries + 1, drilled=drilled, trial=trial)
        return replace(so_far, actions=so_far.actions[:back_to], lesson=lesson)

    def _nearby(self, fresh: Start, route_step: int, dice: Dice) -> Start:
        if fresh.stage not in self.trails:
            return self._anywhere(fresh, dice)
        last = len(self.trails[fresh.stage].actions) - 1
        return self._on_route(fresh, min(max(route_step + dice.between(*_NEARBY_STEPS, "where"), 0), last), dice)

    def _anywhere(self, fresh: Start, dice: Dice) -> Start:
        if not (trail := self.trails.get(fresh.stage)):
            return self._on_route(fresh, 0, dice) if self._retries_all else fresh
        step = dice.between(0, len(trail.actions), "where") if dice.under(_ROUTE_CHANCE, "route") else 0
        return self._on_route(fresh, step, dice)

    def _on_route(self, fresh: Start, route_step: int, dice: Dice) -> Start:
        stickiness = self._phase.stickiness[dice.between(0, len(self._phase.stickiness), "stickiness")]
        return GuidedStart(**vars(fresh), lesson=Lesson(route_step, stickiness=stickiness))


@dataclass(frozen=True)
class GuidedTask:
    """A recipe for Mario's environment, with the guide's start chooser and reward in it."""

    mario: MarioTask
    trial_chance: float = 0.0

    @property
    def spec(self) -> Spec:
        return self.mario.spec

    def make(self, slots: range, seed: int, *views: Arrays) -> MarioEnv:
        starts = GuidedStarts(self.mario, self.trial_chance)
        return MarioEnv(self.mario, slots, seed, views, starts, RouteReward(self.mario, starts.trails))
