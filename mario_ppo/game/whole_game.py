"""The referee of an unbroken game, in which a death costs a life and a clear leads on. It only ever reads the RAM."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mario_ppo.emulator.interface import Bytes
from mario_ppo.game import memory
from mario_ppo.game.causes import cause_of
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.memory import Facts
from mario_ppo.game.stages import ALL_STAGES, Stage

OWN_LIVES = 3
MOST_LIVES = 99  # the game ends at a death with over 128, so this leaves room for extra lives

_LONGEST_ATTEMPT = 15_000  # frames; the game's clock ends a life after about half as many

Ending = Literal["finished", "warped", "game over", "stuck"]
"""`warped` is the last axe without all the stages before it. `stuck` is a game that has frozen."""


@dataclass(frozen=True)
class Attempt:
    """One life in one stage."""

    stage: str
    outcome: str
    x: int
    cause: str | None = None


def set_up_game(ram: Bytes, lives: int, random_state: bytes) -> None:
    """The only help that a game may have, given once as it begins. The usual game needs none."""
    if lives != OWN_LIVES:
        ram[memory.LIVES] = lives - 1
    if random_state:
        ram[list(memory.RANDOM_STATE)] = list(random_state)


class Referee:
    def __init__(self, ram: Bytes) -> None:
        """`ram` is that of one console, which it goes on watching."""
        self.attempts: list[Attempt] = []
        self.ended: Ending | None = None
        self.is_between_lives = True
        self._ram, self._has_loaded, self._attempt_frame = ram, True, 0
        self._played = self.stage

    @property
    def stage(self) -> Stage:
        """The one that the game is in, or is about to load."""
        return Stage(int(self._ram[memory.WORLD]) + 1, int(self._ram[memory.STAGE]) + 1)

    @property
    def last_stage(self) -> Stage:
        return self._played if self.ended else self.stage

    @property
    def lives(self) -> int:
        return 0 if self.ended == "game over" else int(self._ram[memory.LIVES]) + 1

    @property
    def stages_cleared(self) -> int:
        return sum(attempt.outcome == str(Outcome.CLEARED) for attempt in self.attempts)

    def look(self, frame: int) -> None:
        """Call it at least whenever `Facts.signs` have changed, and now and then besides."""
        facts = Facts(Facts.read(self._ram[None], np.array([0])).watched[0])
        if facts.equals(memory.GAME_MODE, memory.GAME_OVER_MODE):
            self.ended = "game over"
        elif frame - self._attempt_frame > _LONGEST_ATTEMPT:
            self.ended = "stuck"
        elif self.is_between_lives:
            self._has_loaded |= bool(facts.equals(memory.PLAYER_STATE, memory.LOADING))
            is_playing = facts.equals(memory.PLAYER_STATE, memory.PLAYING) and self._ram[memory.GAME_MODE]
            if self._has_loaded and is_playing:
                self.is_between_lives, self._played = False, self.stage
        elif facts.cleared:
            self._note(Outcome.CLEARED, facts, frame)
        elif facts.dead and not facts.in_cutscene:
            self._note(Outcome.DIED, facts, frame)
        elif self.stage != self._played:
            self._note(Outcome.LEFT_STAGE, facts, frame)

    def _note(self, outcome: Outcome, facts: Facts, frame: int) -> None:
        cause = cause_of(self._ram, outcome, stalled=False)
        self.attempts.append(Attempt(str(self._played), str(outcome), int(facts.x), cause))
        self.is_between_lives, self._has_loaded, self._attempt_frame = True, False, frame
        if (self._played, outcome) == (ALL_STAGES[-1], Outcome.CLEARED):
            self.ended = "finished" if self.stages_cleared == len(ALL_STAGES) else "warped"
