"""The curriculum: which stages are played most, and when the guide starts. It goes by training episodes alone."""

import copy
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from mario_ppo.base.batch import Array, Arrays, Episode
from mario_ppo.emulator import resolve_backend
from mario_ppo.explore.lessons import GuideOrders
from mario_ppo.explore.route import walk
from mario_ppo.explore.search import Search
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.game.environment import MarioEpisode, MarioTask
from mario_ppo.game.stages import Stage

_warn = logging.getLogger(__name__).warning

_GAIN = 0.25  # the least rise in mean episode reward that counts as progress
_MASTERED = 0.9  # a clear rate that leaves no room for such a rise
_ABLE = 0.01  # the clear rate at which imitation starts to fade
_REMEMBERED_EPISODES = 50
_SOLVED_WEIGHT = 0.1  # a solved stage is still played a little, so that it is not forgotten
_REMEMBERED_FAILURES = 25
_AROUND_FAILURE = np.arange(-24, 48)  # steps of the route


@dataclass(frozen=True)
class Demonstration:
    """What the policy would see along the routes, and what the routes did."""

    observations: Arrays
    actions: Array
    rows: Array
    """The rows to draw from. Each is listed once, and once more for each recent failure near it."""

    age: int
    """The steps since its imitation began to fade."""


@dataclass
class StageProgress:
    clear_rate: float = 0.0
    stretch: tuple[int, int, float] = (0, 0, 0.0)
    """The steps, episodes and reward since progress was last judged."""

    best_reward: float | None = None
    wants_route: bool = False
    searched: bool = False
    route: bytes = b""
    """The buttons of each frame."""

    is_imitated: bool = True
    fading_since: int = 0
    """The last step at which the policy could not yet clear the stage. Imitation fades from then on.

    It is -1 while the route is new.
    """

    failures: list[int] = field(default_factory=list)
    """The steps of the route at which the latest failed episodes ended."""

    def rows(self, route_steps: int) -> Array:
        near_failures = (np.array(self.failures, np.int64)[:, None] + _AROUND_FAILURE).flatten()
        return np.concatenate([np.arange(route_steps), near_failures.clip(0, route_steps - 1)])

    def note(self, episode: MarioEpisode, patience: int) -> None:
        self.clear_rate += (episode.cleared - self.clear_rate) / _REMEMBERED_EPISODES
        if not episode.cleared and episode.route_step is not None:
            self.failures = [*self.failures, episode.route_step][-_REMEMBERED_FAILURES:]
        steps, episodes, reward = self.stretch
        self.stretch = steps, episodes, reward = steps + episode.steps, episodes + 1, reward + episode.reward
        if steps >= patience:
            mean, best = reward / episodes, self.best_reward
            stalled = best is not None and mean < best + _GAIN * abs(best) + 1e-9
            self.wants_route |= stalled and self.clear_rate < _MASTERED
            self.stretch, self.best_reward = (0, 0, 0.0), mean if best is None else max(mean, best)


@dataclass
class CurriculumState:
    search_steps: int = 0
    stages: dict[Stage, StageProgress] = field(default_factory=dict)

    @property
    def routes(self) -> dict[Stage, bytes]:
        return {stage: progress.route for stage, progress in self.stages.items() if progress.route}


class Curriculum:
    """With no task, as for another game, it has no stages and changes nothing.

    During a search, `on_search` is told the run's search steps so far.
    """

    def __init__(
        self,
        task: MarioTask | None,
        settings: GuideSettings,
        seed: int,
        state: CurriculumState,
        tell: Callable[[str], None],
        on_search: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._task, self.settings, self._seed = task, settings, seed
        self._tell, self._on_search = tell, on_search
        stages = task.game.played_stages if task else ()
        self._stages = {stage: copy.copy(state.stages.get(stage, StageProgress())) for stage in stages}
        self._state = CurriculumState(state.search_steps, self._stages)
        self._examples: tuple[list[Stage], Arrays, list[Array]] = [], {}, []
        self._may_search = settings.guide != "off" and not settings.assist
        self._retries_all = self._may_search and any(stage.is_set for stage in stages)
        self._may_search &= not self._retries_all  # a search for each episode would cost more than the episode
        self._search: Search | None = None

    @property
    def routes(self) -> dict[Stage, bytes]:
        return self._state.routes

    @property
    def is_guiding(self) -> bool:
        return self._retries_all or bool(self.routes)

    def prepare(self) -> bool:
        """If a search is due, play one short round of it. Gives whether there was one."""
        if not (search := self._search or self._begin_search()):
            return False
        search.try_some()
        self._on_search(self._state.search_steps + search.steps)
        self._search = search if not search.route and search.steps < self.settings.search_steps else None
        if not self._search:
            self._end_search(search)
        return True

    def orders(self, steps: int) -> GuideOrders:
        """How the consoles should start their episodes."""
        for progress in self._stages.values():
            if progress.clear_rate < _ABLE or not progress.route or progress.fading_since < 0:
                progress.fading_since = steps
        weights = tuple(1 + _SOLVED_WEIGHT - progress.clear_rate for progress in self._stages.values())
        polishing = self.is_guiding and 0 < self.settings.polish_after <= steps
        return GuideOrders(weights if len(weights) > 1 else (), self.routes, polishing, self._retries_all)

    def observe(self, episodes: Sequence[Episode]) -> None:
        for episode in episodes:
            if isinstance(episode, MarioEpisode) and episode.is_whole and episode.stage in self._stages:
                self._stages[episode.stage].note(episode, self.settings.guide_patience)

    def demonstration(self, steps: int) -> Demonstration | None:
        """Covers the routes whose imitation has not faded out. None if there are none."""
        routes = self._state.routes
        ages = {stage: steps - self._stages[stage].fading_since for stage in routes if self._stages[stage].is_imitated}
        stages = [stage for stage, age in ages.items() if age < self.settings.imitation_steps]
        if not (stages and self._task and self.settings.imitation_weight):
            return None
        if stages != self._examples[0]:
            trails = [walk(self._task, stage, routes[stage]) for stage in stages]
            parts = [trail.observations for trail in trails]
            seen = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            self._examples = stages, seen, [trail.actions for trail in trails]
        _, seen, actions = self._examples
        firsts = np.cumsum([0, *map(len, actions)])
        rows = [firsts[i] + self._stages[stage].rows(len(actions[i])) for i, stage in enumerate(stages)]
        return Demonstration(seen, np.concatenate(actions), np.concatenate(rows), min(ages.values()))

    def state(self) -> CurriculumState:
        return copy.deepcopy(self._state)

    def _begin_search(self) -> Search | None:
        is_on, stages = self.settings.guide == "on", self._stages.items()
        stage = next((stage for stage, each in stages if not each.searched and (each.wants_route or is_on)), None)
        if not (self._task and self._may_search and stage):
            return None
        if resolve_backend(self._task.backend) != "native":
            _warn("progress has stalled, but the guide needs the native backend; going on without it")
            self._may_search = False
            return None
        why = ", as progress has stalled" * self._stages[stage].wants_route
        self._tell(f"Searching for a route through {stage}{why}")
        return Search(stage, self._task.game, self._seed)

    def _end_search(self, search: Search) -> None:
        progress, steps = self._stages[search.stage], f"{search.steps:,}"
        self._state.search_steps, progress.searched = self._state.search_steps + search.steps, True
        if search.route:
            progress.route, progress.fading_since = search.route.frames, -1
            progress.is_imitated = progress.clear_rate <= self.settings.imitation_limit
            self._tell(f"The guide is on for {search.stage}: it found a route in {steps} steps")
        else:
            _warn("no route through %s was found in %s steps; going on without the guide", search.stage, steps)
