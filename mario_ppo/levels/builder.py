"""A level while it is being generated, from left to right."""

import bisect
import itertools
import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

from mario_ppo.levels.level import FLOOR_ROW, Kind, LevelError, Thing
from mario_ppo.levels.parts import shape_of
from mario_ppo.levels.room import ENEMY_SLOTS, Room

T = TypeVar("T")

HIGHEST_STEP = 4  # the rows that a jump from a stand climbs, with either ROM's physics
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
        self.terrain = ""
        self.x = 0
        """The first column that is not built yet."""

        self.top = FLOOR_ROW
        self.runway = 0
        """The row of the last surface, and for how many columns he can run on it."""

        self.swarm = ""
        """What keeps coming until a calm: Lakitu, flying fish, bullets or flames."""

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

    def has_room_to_go_on(self) -> bool:
        """Whether nothing juts out past what is built, and the terrain can still be changed there."""
        return not (self.room.objects[0] >> self.x or self.room.objects[-1] >> self.x - 1)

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
        ceiling = int(self.terrain[0])
        if ceiling and (headroom := min(self.top, row + 1) - ceiling - 1) < 6:
            widest = min(widest, max(2, headroom + (self.runway > 3)))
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

    def need_slots(self, count: int) -> None:
        """A lift must appear even if every enemy before it still lives."""
        count += {"": 0, "bullets": 1, "flames": 2}.get(self.swarm, ENEMY_SLOTS)
        for column, name, row, size, _ in self.things[-24:]:
            if column > self.x - _SLOT_COLUMNS:
                count += shape_of(name, row, size).enemy_slots or name in ("pipe", "cannon")
        if count > ENEMY_SLOTS:
            raise LevelError("the enemies before a lift could take its slot")

    def populate(self, first: int, width: int, top: int) -> None:
        """Put enemies on a surface."""
        column = first + self.between(0, 2)
        while column < first + width:
            if self.chance(self.crowding):
                name = self.pick(self.roster)
                if name in ("goombas", "koopas"):
                    if top not in (7, FLOOR_ROW) or column + 3 > first + width:
                        self.add(name[:-1], column, top - 1)
                    elif self.add(name, column, top - 1, self.between(2, 3)):
                        column += 3
                else:
                    lift = self.between(1, 5) if "-paratroopa" in name or name == "blooper" else 0
                    self.add(name, column, max(0, top - 1 - lift))
            column += self.between(1, 5)
