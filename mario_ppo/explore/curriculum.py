"""The curriculum: which stages are played most, and when the guide starts. It goes by training episodes alone."""

import copy
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from mario_ppo.base.batch import Array, Arrays, Episode
from mario_ppo.emulator import resolve_backend
from mario_ppo.explore.records import GuideOrders, Phase
from mario_ppo.explore.search import find_route
from mario_ppo.explore.settings import GuideSettings
from mario_ppo.explore.trail import walk
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.records import MarioEpisode
from mario_ppo.game.stages import Stage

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

    fading_since: int = 0
    """The last step at which the policy could not yet clear the stage. Imitation fades from then on."""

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

    During a search, `on_search` is told the run's search steps so far. It may end the search by raising.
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
        self._task, self._settings, self._seed = task, settings, seed
        self._tell, self._on_search = tell, on_search
        stages = task.game.played_stages if task else ()
        self._stages = {stage: copy.copy(state.stages.get(stage, StageProgress())) for stage in stages}
        self._state = CurriculumState(state.search_steps, self._stages)
        self._examples: tuple[list[Stage], Arrays, list[Array]] = [], {}, []
        self._may_search = settings.guide != "off" and not settings.assist

    def orders(self, steps: int, phase: Phase) -> GuideOrders:
        """How the consoles should start their episodes. If a search has become due, it is made first."""
        for stage, progress in self._stages.items():
            if progress.clear_rate < _ABLE or not progress.route:
                progress.fading_since = steps
            if self._may_search and not progress.searched and (progress.wants_route or self._settings.guide == "on"):
                self._search(stage, progress)
        weights = tuple(1 + _SOLVED_WEIGHT - progress.clear_rate for progress in self._stages.values())
        routes = self._state.routes
        return GuideOrders(weights if len(weights) > 1 else (), routes, phase if routes else Phase())

    def observe(self, episodes: Sequence[Episode]) -> None:
        for episode in episodes:
            if isinstance(episode, MarioEpisode) and episode.is_whole:
                self._stages[episode.stage].note(episode, self._settings.guide_patience)

    def demonstration(self, steps: int) -> Demonstration | None:
        """Covers the routes whose imitation has not faded out. None if there are none."""
        routes = self._state.routes
        ages = {stage: steps - self._stages[stage].fading_since for stage in routes}
        stages = [stage for stage, age in ages.items() if age < self._settings.imitation_steps]
        if not (stages and self._task and self._settings.imitation_weight):
            return None
        if stages != self._examples[0]:
            trails = [walk(self._task, stage, routes[stage]) for stage in stages]
            seen = {name: np.concatenate([t.observations[name] for t in trails]) for name in trails[0].observations}
            self._examples = stages, seen, [trail.actions for trail in trails]
        _, seen, actions = self._examples
        firsts = np.cumsum([0, *map(len, actions)])
        rows = [firsts[i] + self._stages[stage].rows(len(actions[i])) for i, stage in enumerate(stages)]
        return Demonstration(seen, np.concatenate(actions), np.concatenate(rows), min(ages.values()))

    @property
    def holds_trials(self) -> bool:
        return self._settings.has_trials and bool(self._state.routes)

    def state(self) -> CurriculumState:
        return copy.deepcopy(self._state)

    def _search(self, stage: Stage, progress: StageProgress) -> None:
        assert self._task
        warn = logging.getLogger(__name__).warning
        if resolve_backend(self._task.backend) != "native":
            warn("progress has stalled, but the guide needs the native backend; going on without it")
            self._may_search = False
            return
        self._tell(f"Searching for a route through {stage}" + (", as progress has stalled" * progress.wants_route))
        earlier, most = self._state.search_steps, self._settings.search_steps
        found = find_route(stage, self._task.game, self._seed, most, lambda steps: self._on_search(earlier + steps))
        self._state.search_steps += found.steps
        progress.searched = True
        if found.route:
            progress.route = found.route.frames
            self._tell(f"The guide is on for {stage}: it found a route in {found.steps:,} steps")
        else:
            warn("no route through %s was found in %s steps; going on without the guide", stage, f"{found.steps:,}")
