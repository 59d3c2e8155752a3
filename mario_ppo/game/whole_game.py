"""One unbroken game: a death costs a life, and a clear leads on to the next stage."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mario_ppo.game import memory
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.stages import ALL_STAGES, Stage

OWN_LIVES = 3
MOST_LIVES = 99  # the game ends at a death with over 128, so this leaves room for extra lives

_LONGEST_INTERLUDE = 5000  # frames

Ending = Literal["finished", "warped", "game over", "stuck"]
"""`warped` is the last axe without all the stages before it. `stuck` is a game that has frozen."""


@dataclass(frozen=True)
class Attempt:
    """One life in one stage."""

    stage: str
    outcome: str
    x: int


class WholeGame:
    """Follows the game on one console, which has just been started."""

    def __init__(self, consoles: Consoles, console: int, lives: int) -> None:
        self.attempts: list[Attempt] = []
        self.ended: Ending | None = None
        self._consoles, self._console, self._only = consoles, console, np.array([console])
        self._ram = consoles.emulator.ram[console]
        self._ram[memory.LIVES] = lives - 1
        self.stage: Stage = consoles.follow_game(console)

    @property
    def lives(self) -> int:
        return 0 if self.ended == "game over" else int(self._ram[memory.LIVES]) + 1

    @property
    def stages_cleared(self) -> int:
        return sum(attempt.outcome == str(Outcome.CLEARED) for attempt in self.attempts)

    def go_on_after(self, outcome: Outcome) -> Iterator[None]:
        """Note how an attempt has just ended, and go on to the next one or to the game's end, frame by frame."""
        self.attempts.append(Attempt(str(self.stage), str(outcome), int(self._consoles.facts(self._only).x[0])))
        if (self.stage, outcome) == (ALL_STAGES[-1], Outcome.CLEARED):
            self.ended = "finished" if self.stages_cleared == len(ALL_STAGES) else "warped"
        else:
            self.ended = yield from self._wait_for_control()
        if not self.ended:
            self.stage = self._consoles.follow_game(self._console)

    def _wait_for_control(self) -> Generator[None, None, Ending | None]:
        """Press nothing until the next life or stage has begun. Gives the ending, if the game ends first."""
        has_loaded = False
        for _ in range(_LONGEST_INTERLUDE):
            if self._ram[memory.GAME_MODE] == memory.GAME_OVER_MODE:
                return "game over"
            has_loaded |= self._ram[memory.PLAYER_STATE] == memory.LOADING
            if has_loaded and self._ram[memory.PLAYER_STATE] == memory.PLAYING:
                return None
            self._consoles.run_frame(self._only, np.zeros(1, np.uint8))
            yield
        return "stuck"
