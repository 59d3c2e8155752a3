"""Decides, from training episodes alone, which stages are played most and when the guide comes in."""

import dataclasses
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mario_ppo.batch import Array, Arrays, Episode, Json
from mario_ppo.emulator import resolve_backend
from mario_ppo.explore.search import find_route
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.explore.trail import walk
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.stages import parse_stage

_GAIN = 0.25  # in mean reward, from the best stretch of guide_patience steps to the latest
_MASTERED = 0.9  # a clear rate that leaves no room for such a gain
_ABLE = 0.01
_REMEMBERED_EPISODES = 50
_SOLVED_WEIGHT = 0.1  # so that a solved stage is not forgotten
_REMEMBERED_FAILURES = 25
_AROUND_FAILURE = np.arange(-24, 48)  # steps of the route


class Demonstration(NamedTuple):
    observations: Arrays
    actions: Array
    weight: float
    rows: Array
    """Those to draw from: each once, and once more for each recent failure near it."""


@dataclass
class _Record:
    """Of one stage."""

    clear_rate: float = 0.0
    stretch: tuple[int, int, float] = (0, 0, 0.0)
    """The steps, episodes and reward since progress was last judged."""

    best_reward: float | None = None
    wants_route: bool = False
    searched: bool = False
    route: str = ""
    """The buttons of each frame, in hex."""

    fading_since: int = 0
    """Imitation fades from this step on: the last at which the policy could not yet clear the stage."""

    failures: list[int] = field(default_factory=list)
    """The steps of the route at which the latest failed episodes ended."""

    def rows(self, route_steps: int) -> Array:
        near_failures = (np.array(self.failures, np.int64)[:, None] + _AROUND_FAILURE).flatten()
        return np.concatenate([np.arange(route_steps), near_failures.clip(0, route_steps - 1)])

    def note(self, episode: Episode, patience: int) -> None:
        cleared = episode.details["outcome"] == "cleared"
        self.clear_rate += (cleared - self.clear_rate) / _REMEMBERED_EPISODES
        if not cleared and "route_step" in episode.details:
            self.failures = [*self.failures, episode.details["route_step"]][-_REMEMBERED_FAILURES:]
        steps, episodes, reward = self.stretch
        self.stretch = steps, episodes, reward = steps + episode.steps, episodes + 1, reward + episode.reward
        if steps >= patience:
            mean, best = reward / episodes, self.best_reward
            stalled = best is not None and mean < best + _GAIN * abs(best) + 1e-9
            self.wants_route |= stalled and self.clear_rate < _MASTERED
            self.stretch, self.best_reward = (0, 0, 0.0), mean if best is None else max(mean, best)


def with_route(stage: str, route: bytes) -> Json:
    """The state of a coach that has been given a route."""
    return {"stages": {stage: {"searched": True, "route": route.hex()}}}


def is_guided(state: Json) -> bool:
    return any(record.get("route") for record in state.get("stages", {}).values())


class Coach:
    """With no task, as for another game, it has nothing to say."""

    def __init__(
        self, task: MarioTask | None, settings: GuideSettings, seed: int, state: Json, tell: Callable[[str], None]
    ) -> None:
        self.search_steps: int = state.get("search_steps", 0)
        self._task, self._settings, self._seed, self._tell = task, settings, seed, tell
        stages = map(str, task.game.played_stages if task else ())
        self._records = {stage: _Record(**state.get("stages", {}).get(stage, {})) for stage in stages}
        self._examples: tuple[list[str], Arrays, list[Array]] = [], {}, []
        self._may_search = settings.guide != "off" and not settings.assist

    @property
    def routes(self) -> dict[str, str]:
        return {stage: record.route for stage, record in self._records.items() if record.route}

    def orders(self, steps: int) -> Json:
        """For the consoles. A search that has become due is made first."""
        for stage, record in self._records.items():
            if record.clear_rate < _ABLE or not record.route:
                record.fading_since = steps
            if self._may_search and not record.searched and (record.wants_route or self._settings.guide == "on"):
                self._search(stage, record)
        weights = [1 + _SOLVED_WEIGHT - record.clear_rate for record in self._records.values()]
        orders: Json = {"routes": self.routes, "stage_weights": weights if len(weights) > 1 else []}
        if self.routes:
            orders["polishing"] = 0 < self._settings.polish_after <= steps
            orders["cautious"] = 0 < self._settings.caution_after <= steps
        return {name: value for name, value in orders.items() if value}

    def observe(self, episodes: Sequence[Episode]) -> None:
        for episode in episodes:
            if episode.details.get("start") == "stage":
                self._records[episode.details["stage"]].note(episode, self._settings.guide_patience)

    def demonstration(self, steps: int) -> Demonstration | None:
        """Of the routes that have not faded out."""
        ages = {stage: steps - self._records[stage].fading_since for stage in self.routes}
        stages = [stage for stage, age in ages.items() if age < self._settings.imitation_steps]
        if not (stages and self._task and self._settings.imitation_weight):
            return None
        if stages != self._examples[0]:
            trails = [walk(self._task, parse_stage(stage), bytes.fromhex(self.routes[stage])) for stage in stages]
            seen = {name: np.concatenate([t.observations[name] for t in trails]) for name in trails[0].observations}
            self._examples = stages, seen, [trail.actions for trail in trails]
        _, seen, actions = self._examples
        firsts = np.cumsum([0, *map(len, actions)])
        rows = [firsts[i] + self._records[stage].rows(len(actions[i])) for i, stage in enumerate(stages)]
        weight = self._settings.imitation_weight * (1 - min(ages.values()) / self._settings.imitation_steps)
        return Demonstration(seen, np.concatenate(actions), weight, np.concatenate(rows))

    def state(self) -> Json:
        stages = {stage: dataclasses.asdict(record) for stage, record in self._records.items()}
        return {"search_steps": self.search_steps, "stages": stages}

    def _search(self, stage: str, record: _Record) -> None:
        assert self._task
        warn = logging.getLogger(__name__).warning
        if resolve_backend(self._task.backend) != "native":
            warn("progress has stalled, but the guide needs the native backend; going on without it")
            self._may_search = False
            return
        self._tell(f"Searching for a route through {stage}" + (", as progress has stalled" * record.wants_route))
        found = find_route(parse_stage(stage), self._task.game, self._seed, self._settings.search_steps)
        self.search_steps += found.steps
        record.searched = True
        if found.route:
            record.route = found.route.frames.hex()
            self._tell(f"The guide is on for {stage}: it found a route in {found.steps:,} steps")
        else:
            warn("no route through %s was found in %s steps; going on without the guide", stage, f"{found.steps:,}")
