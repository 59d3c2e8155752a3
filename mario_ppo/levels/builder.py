"""A level while it is being generated, from left to right."""

import bisect
import contextlib
import itertools
import random
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from mario_ppo.levels.encoding import LAST_GOAL
from mario_ppo.levels.level import FLOOR_ROW, Kind, LevelError, Thing
from mario_ppo.levels.parts import shape_of
from mario_ppo.levels.room import ENEMY_SLOTS, Room

T = TypeVar("T")

HIGHEST_STEP = 4  # the rows that a jump from a stand climbs, with either ROM's physics
MOST_OBJECTS = 104  # the rest of the game's list is for the ending, and for the skips over empty pages
_SLOT_COLUMNS = 23  # an enemy that is never killed holds its slot for this long


class Dice:
    """Of all that `random` offers, Python promises only that `random()` never changes. So the rest is built on it."""

    def __init__(self, seed: int) -> None:
        self.uniform = random.Random(seed).random

    def chance(self, share: float) -> bool:
        return self.uniform() < share

    def between(self, least: int, most: int) -> int:
        return least + int(self.uniform() * (most - least + 1))

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.uniform() * len(options))]

    def weighted(self, weights: Mapping[T, float]) -> T:
        edges = list(itertools.accumulate(weights.values()))
        return list(weights)[bisect.bisect(edges, self.uniform() * edges[-1], hi=len(edges) - 1)]


class Builder(Dice):
    """It knows where Mario stands at the right end of what is built, and so how far he can jump from there."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        # These hold for the whole level. The generator draws them.
        self.kind: Kind = "ground"
        self.difficulty = self.crowding = 0.0
        self.world, self.ceiling = 2, 0
        self.style = "tree"
        self.roster: Sequence[str] = ()
        self.platforms: Sequence[str] = ()

        self.things: tuple[Thing, ...] = ()
        self.room = Room(has_piranhas=True)
        self.objects = 0
        self.terrain = self.backdrop = ""
        self.x = 0
        """The first column that is not built yet."""

        self.top = FLOOR_ROW
        self.runway = 0
        """The row of the last surface, and for how many columns he can run on it."""

        self.swarm = ""
        """What keeps coming until a calm: Lakitu, flying fish, bullets or flames."""

    @property
    def roof(self) -> int:
        """The thickness of the ceiling here."""
        return int(self.terrain[0])

    def attempt(self, stretch: Callable[["Builder"], object], last_column: int = LAST_GOAL) -> bool:
        """Build the whole stretch, or none of it if there is no room for it."""
        before = vars(self).copy()
        with contextlib.suppress(LevelError):
            stretch(self)
            # Nothing may jut out past what is built, and the terrain must still be free to change there.
            is_open = not (self.room.objects[0] >> self.x or self.room.objects[-1] >> self.x - 1)
            if is_open and self.x <= last_column and self.objects <= max(MOST_OBJECTS, before["objects"] + 1):
                return True
        vars(self).update(before)
        return False

    def put(self, name: str, column: int, row: int = 0, size: int = 1, look: str = "") -> None:
        """For what the way depends on. Raises LevelError if there is no room."""
        thing = Thing(column, name, row, size, look)
        self.room = self.room.after(thing)
        self.things += (thing,)
        self.objects += not shape_of(name, row, size).is_enemy

    def add(self, name: str, column: int, row: int = 0, size: int = 1) -> bool:
        """For what may be left out."""
        try:
            self.put(name, column, row, size)
        except LevelError:
            return False
        return True

    def sometimes(self, when_easy: float, when_hard: float) -> bool:
        return self.uniform() < when_easy + (when_hard - when_easy) * self.difficulty

    def harder(self, least: int, most: int) -> int:
        """A number that reaches `most` only in hard levels."""
        return self.between(least, least + int((most - least) * min(1.0, 0.4 + 0.8 * self.difficulty) + 0.5))

    def easier(self, least: int, most: int) -> int:
        return most + least - self.harder(least, most)

    def set_terrain(self, terrain: str) -> None:
        if terrain == self.terrain:
            return
        if (earlier := Thing(self.x, "terrain", look=self.terrain)) in self.things[-3:]:
            self.things = (*(thing for thing in self.things if thing != earlier), earlier._replace(look=terrain))
        else:
            self.put("terrain", self.x, look=terrain)
        self.terrain = terrain

    def set_backdrop(self, backdrop: str) -> None:
        if backdrop != self.backdrop:
            self.put("backdrop", self.x, look=backdrop)
            self.backdrop = backdrop

    def open_floor(self) -> None:
        self.set_terrain(f"{self.ceiling}/0")

    def stand(self, row: int, width: int) -> int:
        """Go on over a surface, and give its first column."""
        self.runway = width + (self.runway if row == self.top else 0)
        self.top, self.x = row, self.x + width
        return self.x - width

    def floor(self, width: int) -> int:
        """Lay the usual floor, and give its first column."""
        if self.terrain.endswith("/0"):
            self.leap(FLOOR_ROW, least=0)
        self.set_terrain(f"{self.ceiling}/2")
        return self.stand(FLOOR_ROW, width)

    def reach(self, row: int) -> int:
        """The widest gap that he can cross to a surface on this row."""
        rise = self.top - row
        widest = (4, 4, 5, 5, 6, 6, 7, 7, 8)[min(self.runway, 8)] - (0, 0, 1, 1, 2)[max(rise, 0)]
        if self.roof and (headroom := min(self.top, row + 1) - self.roof - 1) < 6:
            widest = min(widest, max(2, headroom + (self.runway > 3) - max(rise, 0) // 2 - (rise > 0)))
        return widest + max(-rise, 0) // 3

    def leap(self, row: int, least: int = 1, most: int = 9) -> int:
        """Leave a gap before a surface on this row, and give its width."""
        width = self.harder(least, max(least, min(most, self.reach(row))))
        if width:
            self.x, self.runway = self.x + width, 0
        return width

    def next_row(self, highest: int = 3, lowest: int = FLOOR_ROW) -> int:
        """A row that he can jump to."""
        highest = max(highest, 4 * bool(self.ceiling), self.top - self.harder(1, HIGHEST_STEP))
        return self.between(min(highest, lowest), min(lowest, max(highest, self.top + self.harder(1, 7))))

    @property
    def free_slots(self) -> int:
        """The enemy slots that are free here even if every enemy so far still lives. A lift must find one."""
        taken = {"": 0, "bullets": 1, "flames": 2}.get(self.swarm, ENEMY_SLOTS)
        for column, name, row, size, _ in self.things[-24:]:
            if column > self.x - _SLOT_COLUMNS:
                taken += shape_of(name, row, size).enemy_slots or name in ("pipe", "cannon")
        return ENEMY_SLOTS - taken

    def populate(self, first: int, width: int, top: int, crowding: float = 0.0) -> None:
        """Put enemies on a surface."""
        column = first + self.between(0, 2)
        while column < first + width:
            if self.chance(crowding or self.crowding):
                name = self.pick(self.roster)
                if name not in ("goombas", "koopas"):
                    height = self.between(1, 5) if name.endswith(("-paratroopa", "blooper")) else 0
                    self.add(name, column, max(0, top - 1 - height))
                elif top not in (7, FLOOR_ROW) or column + 3 > first + width:
                    self.add(name[:-1], column, top - 1)
                elif self.add(name, column, top - 1, self.between(2, 3)):
                    column += 3
            column += self.between(1, 4)
