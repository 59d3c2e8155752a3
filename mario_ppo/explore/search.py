"""A route to the flag, found by returning to rarely tried places and playing at random (Ecoffet et al., 2021)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.emulator.interface import SCREEN_WIDTH, Indices
from mario_ppo.errors import InputError
from mario_ppo.game import memory
from mario_ppo.game.actions import ACTION_SETS, DOWN, RIGHT, UP
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.memory import Facts
from mario_ppo.game.replay import Replay
from mario_ppo.game.settings import GameSettings
from mario_ppo.game.stages import Stage

_CONSOLES = 32
_STEPS_PER_TRY = 24
_REPEAT_CHANCE = 0.75
_RIGHT_ODDS = 4.0  # against any other action
_STUCK_STEPS = 200_000  # without getting further, before hidden blocks are looked for


@dataclass
class _Place:
    snapshot: bytes
    buttons: bytes
    """The shortest way there that is known."""

    tries: int = 0


def require_snapshots(backend: Backend, what: str) -> None:
    if resolve_backend(backend) != "native":
        raise InputError(f"{what} needs the native backend's snapshots: use it, which may take a C compiler to build")


def _cells(facts: Facts, coins_from_x: float) -> Iterator[tuple[int, ...] | None]:
    """The key that tells each console's place from others. None in the air, and on a maze's wrong path."""
    in_castle = facts.equals(memory.AREA_TYPE, memory.CASTLE)
    # A coin may be a hidden block that has become a step. To count every coin would multiply the places.
    coins = facts[memory.COINS] * (in_castle | (facts.x >= coins_from_x))
    cells = np.stack([facts.area, facts[memory.PIPE_PAGE], facts.x // 16, facts.y // 32, coins], axis=1)
    is_place = (facts.on_ground | facts.equals(memory.AREA_TYPE, memory.WATER)) & ~facts.took_wrong_turn
    return (tuple(cell) if kept else None for cell, kept in zip(cells.tolist(), is_place.tolist(), strict=True))


def _weighted_choice(weights: Array, uniform: Array) -> Indices:
    edges = np.cumsum(weights)
    return np.asarray(np.searchsorted(edges[:-1], uniform * edges[-1], side="right"))


class Search:
    def __init__(self, stage: Stage, game: GameSettings, seed: int) -> None:
        self.route: Replay | None = None
        self.steps = self._furthest = self._furthest_since = 0
        self.stage, self._frame_skip, self._seed = stage, game.frame_skip, seed
        self._consoles = Consoles("native", _CONSOLES)
        self._consoles.start(0, stage)
        self._places: dict[tuple[int, ...], _Place] = {(): _Place(self._consoles.emulator.save(0), b"")}
        # Outside castles, pipes down and vines lead only to bonus rooms and warps.
        in_castle = self._consoles.facts(np.array([0])).equals(memory.AREA_TYPE, memory.CASTLE)[0]
        unused = UP if in_castle else UP | DOWN
        self._buttons = np.array([each for each in ACTION_SETS[game.actions] if not each & unused], np.uint8)

    def try_some(self) -> None:
        """Play on from some places. If any of these tries clears the stage, the shortest becomes the route."""
        origins, plans = self._choose_origins(), self._random_plans()
        ways = [origin.buttons for origin in origins]
        for console, origin in enumerate(origins):
            origin.tries += 1
            self._consoles.restore(console, self.stage, origin.snapshot)
        playing, clears = np.arange(_CONSOLES), []
        for step in range(_STEPS_PER_TRY):
            self.steps += len(playing)
            for _ in range(self._frame_skip):
                outcomes, _ = self._consoles.advance(playing, plans[playing, step])
                clears += [ways[c] + plans[c, : step + 1].tobytes() for c in playing[outcomes == Outcome.CLEARED.value]]
                playing = playing[outcomes == 0]
            facts = self._consoles.facts(playing)
            if (furthest := int((facts.x * facts.on_ground).max(initial=0))) > self._furthest:
                self._furthest, self._furthest_since = furthest, self.steps
            is_stuck = self.steps - self._furthest_since > _STUCK_STEPS
            cells = _cells(facts, self._furthest - SCREEN_WIDTH if is_stuck else np.inf)
            for console, cell in zip(playing.tolist(), cells, strict=True):
                if cell:
                    self._remember(cell, console, ways[console] + plans[console, : step + 1].tobytes())
        if clears:
            self.route = Replay(self.stage, self._frame_skip, min(clears, key=len))

    def _remember(self, cell: tuple[int, ...], console: int, buttons: bytes) -> None:
        known = self._places.get(cell)
        if known is None or len(buttons) < len(known.buttons):
            self._places[cell] = _Place(self._consoles.emulator.save(console), buttons, known.tries if known else 0)

    def _choose_origins(self) -> list[_Place]:
        """Chooses mostly the places that were tried least, and favours those that take longest to reach."""
        places = list(self._places.values())
        tries, lengths = np.array([(place.tries, len(place.buttons)) for place in places], float).T
        weights = (1 + 10 * (lengths > lengths.max() - _STEPS_PER_TRY)) / ((1 + tries) * (1 + tries))
        return [places[index] for index in _weighted_choice(weights, self._uniform("origins", _CONSOLES))]

    def _random_plans(self) -> Array:
        """Consoles x steps of buttons, mostly held for a while."""
        changes, choices = self._uniform("plans", 2 * _CONSOLES * _STEPS_PER_TRY).reshape(2, _CONSOLES, -1)
        drawn = self._buttons[_weighted_choice(np.where(self._buttons & RIGHT, _RIGHT_ODDS, 1), choices)]
        last_change = np.maximum.accumulate(np.arange(_STEPS_PER_TRY) * (changes > _REPEAT_CHANCE), axis=1)
        return np.take_along_axis(drawn, last_change, axis=1)

    def _uniform(self, purpose: str, count: int) -> Array:
        key = randomness.key(self._seed, "search", str(self.stage), purpose, self.steps)
        return randomness.uniform(key, np.arange(count))


def find_route(stage: Stage, game: GameSettings, seed: int, most_steps: int) -> Search:
    """Gives the search once it has a route, or has played this many steps."""
    search = Search(stage, game, seed)
    while not search.route and search.steps < most_steps:
        search.try_some()
    return search
