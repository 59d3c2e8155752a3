"""Episodes along a route: they start on it, are paid for following it, and go back to try a failure again."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mario_ppo.base.batch import Array, Arrays, Spec, Step
from mario_ppo.base.heartbeat import heartbeat
from mario_ppo.emulator.interface import Indices
from mario_ppo.explore import lessons
from mario_ppo.explore.lessons import Dice
from mario_ppo.explore.records import GuidedState, GuideOrders, Lesson, Phase, Trial
from mario_ppo.explore.trail import Trail, last_floors, walk
from mario_ppo.explore.waypoints import LEAP_PIXELS, Position, Waypoints, leaps
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.entrances import Entrance
from mario_ppo.game.environment import MarioEnv, MarioTask
from mario_ppo.game.memory import Facts, Flags, Numbers
from mario_ppo.game.records import ConsoleState, MarioEpisode, Opening, Orders
from mario_ppo.game.rewards import Played, pay
from mario_ppo.game.stages import Stage

_MOMENT_STEPS = 4  # between the moments that a retry can go back to
_NO_TRIAL = Trial()


@dataclass(frozen=True)
class GuidedTask(MarioTask):
    trial_chance: float = 0.0
    """If it is above 0, observations have a part `trial`: 0, or 1 plus the action that the learner must play next."""

    @property
    def spec(self) -> Spec:
        spec = super().spec
        if not self.trial_chance:
            return spec
        return dataclasses.replace(spec, observations={**spec.observations, "trial": ((1,), "uint8")})

    def make(self, slots: range, seed: int, observations: Arrays) -> "GuidedEnv":
        return GuidedEnv(self, slots, seed, observations)


@dataclass(frozen=True)
class _Moment:
    snapshot: bytes
    rows: list[Array]
    """The console's row of each of the environment's arrays."""


class GuidedEnv(MarioEnv):
    """A stage that has no route is played as MarioEnv plays it.

    A retry keeps its opening and the earlier part of its actions, so it is stored like any other episode.
    """

    def __init__(self, task: GuidedTask, slots: range, seed: int, observations: Arrays) -> None:
        super().__init__(task, slots, seed, observations)
        self._routes: dict[Stage, Trail] = {}
        self._all_waypoints = Waypoints(task.game.frame_skip)
        self._reward = dataclasses.replace(task.reward, progress="new-ground")
        self._phase, self._trial_chance = Phase(), task.trial_chance
        self._lessons: list[Lesson | None] = [None] * len(slots)
        self._moments: list[list[_Moment]] = [[] for _ in slots]
        self._is_guided, self._has_strayed = np.zeros((2, len(slots)), bool)
        self._waypoints, self._distances, self._floors, self._cut_distances = np.zeros((4, len(slots)), np.int64)
        self._arrays: list[Array] = [
            *observations.values(),
            *(self._facts.watched, self._held, self._steps, self._stalled_steps, self._episode_rewards),
            *(self._waypoints, self._distances, self._floors),
        ]

    def direct(self, orders: Orders) -> None:
        super().direct(orders)
        assert isinstance(orders, GuideOrders)
        self._phase = orders.phase
        death_penalty = self._task.reward.death_penalty * orders.phase.death_weight
        self._reward = dataclasses.replace(self._reward, death_penalty=death_penalty)
        for stage, route in orders.routes.items():
            if stage not in self._routes:
                self._routes[stage] = walk(self._task, stage, route)
                self._all_waypoints.add(stage, self._routes[stage])
                heartbeat()

    def load(self, states: Sequence[ConsoleState] | None = None) -> None:
        for console, state in enumerate(states or []):
            self._lessons[console] = state.lesson if isinstance(state, GuidedState) else None
        super().load(states)
        self._announce_trials()

    def step(self, actions: Array, active: Flags | None = None) -> Step:
        step = super().step(actions, active)
        self._announce_trials()
        return step

    def states(self) -> list[GuidedState]:
        pairs = zip(super().states(), self._lessons, strict=True)
        return [GuidedState(**vars(state), lesson=lesson) for state, lesson in pairs]

    def entrance(self, console: int) -> Entrance:
        """An episode that starts on the route keeps the Mario who walked it, and takes only the random state."""
        entrance, lesson = super().entrance(console), self._lessons[console]
        return Entrance(entrance.random_state) if lesson and lesson.route_step else entrance

    def restart(self, console: int) -> None:
        lesson, opening, phase = self._lessons[console], self._openings[console], self._phase
        dice = Dice(self.seed, "lesson", self._slots[console], opening.number, lesson.retries if lesson else 0)
        following, failed_at = self._choose_opening(console, opening.number + 1), None
        if lesson and not self._facts.cleared[console]:
            distance = int(self._distances[console])
            if 0 < lesson.cut_distance <= distance and not self._facts.dead[console]:
                return self._retry(console, lesson, dice)
            if lessons.wants_route_nearby(int(self._stalled_steps[console]), dice):
                route_steps = len(self._routes[opening.stage].actions)
                self._lessons[console] = lessons.nearby(route_steps, self._route_step(console), phase, dice)
                return self._begin(console, dataclasses.replace(following, stage=opening.stage))
            if lessons.wants_retry(phase, dice):
                last_progress = int(self._steps[console] - self._stalled_steps[console])
                failed = dataclasses.replace(lesson, failed_step=last_progress, failed_distance=distance)
                return self._retry(console, failed, dice)
            if following.stage == opening.stage:
                failed_at = self._route_step(console)
        route = self._routes.get(following.stage)
        self._lessons[console] = lessons.new_lesson(len(route.actions), failed_at, phase, dice) if route else None
        return self._begin(console, following)

    def _route_step(self, console: int) -> int:
        """How far along its route the console has come."""
        return int(self._all_waypoints.table.steps[self._waypoints[console]])

    def _begin(self, console: int, opening: Opening) -> None:
        super()._begin(console, opening)
        lesson = self._lessons[console]
        self._is_guided[console], self._has_strayed[console] = bool(lesson), False
        self._cut_distances[console] = lesson.cut_distance if lesson else 0
        self._moments[console].clear()
        if not lesson:
            return
        self._stickiness[console] *= lesson.stickiness
        trail, waypoints, step = self._routes[opening.stage], self._all_waypoints, lesson.route_step
        if step:
            self.consoles.restore(console, opening.stage, trail.snapshots[step])
            self.consoles.set_random_state(console, self.entrance(console).random_state)
            self._facts.watched[console] = trail.facts.watched[step]
            self._held[console] = self._action_buttons[trail.actions[step - 1]]
            for name, array in self.observations.items():
                array[console] = trail.observations[name][step]
        elif self._began_midway[console]:
            step = trail.step_beside(Facts(self._facts.watched[console]))
        self._floors[console], self._waypoints[console] = trail.floors[step], waypoints.at_step(opening.stage, step)
        self._distances[console] = waypoints.table.distances[self._waypoints[console]]
        self._keep_moment(console)

    def _retry(self, console: int, failed: Lesson, dice: Dice) -> None:
        lesson, step = lessons.retry(failed, self._phase, dice)
        # A drill may be cut before its failure's step, if this try was quicker.
        del self._moments[console][step // _MOMENT_STEPS + 1 :]
        moment = self._moments[console][-1]
        self.consoles.restore(console, self._openings[console].stage, moment.snapshot)
        for array, row in zip(self._arrays, moment.rows, strict=True):
            array[console] = row
        del self._histories[console][self._steps[console] :]
        trial = lessons.trial(lesson.failed_step, step, self._trial_chance, len(self._action_buttons), dice)
        self._lessons[console] = dataclasses.replace(lesson, trial=trial)
        self._cut_distances[console] = lesson.cut_distance

    def _announce_trials(self) -> None:
        if self._trial_chance:
            trials = (lesson.trial if lesson else _NO_TRIAL for lesson in self._lessons)
            self.observations["trial"][:, 0] = [
                1 + trial.action if trial.first_step <= step < trial.end_step else 0
                for trial, step in zip(trials, self._steps.tolist(), strict=True)
            ]

    def _keep_moment(self, console: int) -> None:
        rows = [array[console].copy() for array in self._arrays]
        self._moments[console].append(_Moment(self.consoles.emulator.save(console), rows))

    def _play(self, consoles: Indices, actions: Array) -> tuple[Array, Numbers]:
        rewards, outcomes = super()._play(consoles, actions)
        if self._routes:
            due = self._is_guided[consoles] & (self._steps[consoles] % _MOMENT_STEPS == 0) & (outcomes == 0)
            for console in consoles[due].tolist():
                self._keep_moment(console)
        return rewards, outcomes

    def _pay(self, consoles: Indices, facts: Facts, outcomes: Numbers) -> tuple[Array, Array]:
        if not self._routes:
            return super()._pay(consoles, facts, outcomes)
        rewards, gained = np.zeros(len(consoles)), np.zeros(len(consoles), np.int64)
        guided = self._is_guided[consoles]
        for rows, paying in (guided, self._pay_along_route), (~guided, super()._pay):
            if rows.any():
                rewards[rows], gained[rows] = paying(consoles[rows], Facts(facts.watched[:, rows]), outcomes[rows])
        return rewards, gained

    def _pay_along_route(self, consoles: Indices, facts: Facts, outcomes: Numbers) -> tuple[Array, Array]:
        waypoints = self._all_waypoints
        first, last = Facts(facts.watched[0]), Facts(facts.watched[-1])
        self._floors[consoles] = floors = last_floors(facts, self._floors[consoles])
        before = Position(self._waypoints[consoles], self._distances[consoles])
        leapt, reward = leaps(first, last, self._task.game.frame_skip) & (outcomes == 0), self._reward
        after, on_route = waypoints.advance(before, last, floors, leapt)
        self._waypoints[consoles], self._distances[consoles] = after.waypoints, after.distances

        gained = np.minimum(after.distances - before.distances, LEAP_PIXELS)
        # These take a stop or a detour, which the pay for a step's ground would not make up for.
        feats = (leapt & (gained > 0)) | waypoints.found_coin(after.waypoints, first, last)
        self._has_strayed[consoles] = strayed = leapt & ~on_route
        extra = reward.progress_reward * LEAP_PIXELS * feats - reward.death_penalty * strayed
        return pay(reward, Played(facts, outcomes, np.where(leapt, 0, gained))) + extra, gained + feats

    def _cut_short(self, consoles: Indices) -> Flags:
        cut = super()._cut_short(consoles)
        if self._routes:
            limits = self._cut_distances[consoles]
            cut |= self._has_strayed[consoles] | (limits > 0) & (self._distances[consoles] >= limits)
        return cut

    def _episode(self, console: int, outcome: Outcome) -> MarioEpisode:
        episode = super()._episode(console, outcome)
        if self._has_strayed[console]:
            # A wrong pipe leads to ground that looks as good as new. If the critic counted that, it would be a way out.
            episode = dataclasses.replace(episode, last_observation=None)
        if lesson := self._lessons[console]:
            start = episode.start if lesson.start == "stage" else lesson.start
            return dataclasses.replace(episode, start=start, route_step=self._route_step(console))
        return episode
