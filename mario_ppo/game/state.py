"""All that an environment knows about its episodes: one record of arrays, with a row for each console."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mario_ppo.base.batch import Array
from mario_ppo.game.memory import WATCHED_BYTES, Flags, Numbers


@dataclass(frozen=True)
class _Column:
    dtype: Any
    blank: object
    shape: tuple[int, ...]


def column(dtype: Any = np.int64, blank: object = 0, shape: tuple[int, ...] = ()) -> Any:
    """A field of `State`, which is `blank` as an episode begins. Copies share objects, so never change one in place."""
    return _Column(dtype, blank, shape)


class State:
    """A retry, a saved state and a new episode each copy a whole row, so a new field needs only its line here."""

    # How the episode began.
    stream: Array = column(object)
    start: Array = column(object)
    opening: Array = column(object)
    level: Numbers = column()
    began_midway: Flags = column(bool)

    # What it is played under. These follow from the opening, and are arrays so that a step can read them at once.
    sticky_key: Array = column(np.uint64)
    stickiness: Array = column(float)
    goal: Numbers = column()
    forced: Numbers = column(shape=(3,))
    plays_cutscenes: Flags = column(bool)

    # What has happened since.
    actions: Array = column(object, b"")
    action: Numbers = column()
    facts: Numbers = column(shape=(WATCHED_BYTES,))
    held_buttons: Array = column(np.uint8)
    steps: Numbers = column()
    frames: Numbers = column()
    stalled_steps: Numbers = column()
    first_area: Numbers = column()
    furthest_x: Numbers = column()
    """In the first area."""

    total_reward: Array = column(float)

    # How far Mario has come, as the reward measures it.
    furthest: Numbers = column()
    """Pixels: his furthest x in this area, or his distance along a route."""

    area: Numbers = column()
    furthest_elsewhere: Array = column(object, {})
    floor: Numbers = column()
    waypoint: Numbers = column()
    route_step: Numbers = column(blank=-1)

    def __init__(self, count: int) -> None:
        columns = {name: each for name, each in vars(State).items() if isinstance(each, _Column)}
        layout = np.dtype([(name, each.dtype, each.shape) for name, each in columns.items()], align=True)
        self._blank = np.array([tuple(each.blank for each in columns.values())], layout)
        self._rows = self._blank.repeat(count)
        vars(self).update({name: self._rows[name] for name in columns})

    def row(self, console: int) -> Array:
        return self._rows[console : console + 1].copy()

    def put(self, console: int, row: Array) -> None:
        self._rows[console : console + 1] = row

    def clear(self, console: int) -> None:
        self.put(console, self._blank)
