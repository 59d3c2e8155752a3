"""Whole games from power-on. After START the policies press every button, and the RAM is read only for the score."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.emulator.cynes import Cynes
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.emulator.roms import cartridge
from mario_ppo.evaluation.controller import CONSOLE_DELAY, Controllers, Trained
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game.actions import START
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.memory import Facts
from mario_ppo.game.replay import Beginning, Replay
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.game.starts import shuffled
from mario_ppo.game.whole_game import OWN_LIVES, Attempt, Referee, set_up_game

_TITLE_FRAMES = range(60, 300)  # START works from the first of these, and the title's own demo begins after the last
_CHECK_FRAMES = 1000  # a frozen game changes no sign, so the referee also looks this often


@dataclass(frozen=True)
class FullGame:
    ended: str
    """One of the referee's endings, or `no policy`."""

    stage: str
    stages_cleared: int
    lives: int
    """Those left at the end."""

    attempts: list[Attempt]
    mode: Mode


@dataclass(frozen=True)
class GamePlan:
    mode: Mode
    games: int = 1
    lives: int = OWN_LIVES
    seed: int = 0
    backend: Backend = "auto"
    emulator: Literal["own", "cynes"] = "own"
    delay: int | None = None
    """The frames for which the controller holds back its buttons. None suits the emulator."""

    @property
    def true_frames(self) -> bool:
        return self.emulator == "cynes" or resolve_backend(self.backend) == "native"


class FullGames:
    """Iterating plays them frame by frame. Games that have the same policy in hand are played side by side."""

    def __init__(
        self, plan: GamePlan, policies: Mapping[Stage, Trained], on_stage: Callable[[Stage, int], None] | None = None
    ) -> None:
        """`on_stage` is told when a stage is first reached, and how many games are still going."""
        self._plan, self._policies, self._on_stage = plan, policies, on_stage
        self.consoles = Consoles(plan.backend, plan.games, plan.true_frames and plan.emulator == "own")
        self._machine = Cynes(plan.games) if plan.emulator == "cynes" else self.consoles.emulator
        self._referees = [Referee(ram) for ram in self._machine.ram]
        self._frames, self._first_buttons = np.zeros(plan.games, np.int64), bytearray()
        self._reached: set[Stage] = set()

    def __iter__(self) -> Iterator[None]:
        for console in range(self._plan.games):
            yield from self._press_start(console)
        turn = 0
        while waiting := {c: referee.stage for c, referee in enumerate(self._referees) if self._policy_of(c)}:
            trained = self._policies[min(waiting.values())]
            consoles = np.array([console for console in waiting if self._policy_of(console) is trained])
            yield from self._play(trained, consoles, turn := turn + 1)

    @property
    def results(self) -> list[FullGame]:
        return [
            FullGame(r.ended or "no policy", str(r.last_stage), r.stages_cleared, r.lives, r.attempts, self._plan.mode)
            for r in self._referees
        ]

    @property
    def replay(self) -> Replay:
        """Of the first game."""
        start: Beginning = "power-on" if self._plan.true_frames else "nes-py-power-on"
        return Replay(ALL_STAGES[0], 1, bytes(self._first_buttons), self._random_state(0), self._plan.lives, start)

    def _policy_of(self, console: int) -> Trained | None:
        referee = self._referees[console]
        return None if referee.ended else self._policies.get(referee.stage)

    def _random_state(self, console: int) -> bytes:
        stream = self._plan.seed, "full game", self._plan.mode, console
        return shuffled(cartridge().frame_rule, *stream).random_state * (self._plan.mode == "shuffled")

    def _press_start(self, console: int) -> Iterator[None]:
        plan = self._plan
        drawn = randomness.draw(plan.seed, "full game", plan.mode, console, "start") * (plan.mode != "greedy")
        for buttons in *bytes(_TITLE_FRAMES[int(drawn * len(_TITLE_FRAMES))]), START:
            self._advance(np.array([console]), np.array([buttons], np.uint8))
            yield
        set_up_game(self._machine.ram[console], plan.lives, self._random_state(console))

    def _play(self, trained: Trained, consoles: Indices, turn: int) -> Iterator[None]:
        """Until each of these games has ended, or has reached a stage that has another policy."""
        plan, machine = self._plan, self._machine
        delay = CONSOLE_DELAY * plan.true_frames if plan.delay is None else plan.delay
        key = randomness.key(plan.seed, "full game", plan.mode, "turn", turn)
        controllers = Controllers(trained, plan.games, machine.colours, plan.mode, key, delay)
        signs = Facts.read(machine.ram, consoles).signs.watched
        while len(consoles):
            self._advance(consoles, controllers.press(consoles))
            before, signs = signs, Facts.read(machine.ram, consoles).signs.watched
            goes_on = np.ones(len(consoles), bool)
            for index in np.flatnonzero((signs != before).any(axis=1) | (self._frames[consoles] % _CHECK_FRAMES == 0)):
                console = int(consoles[index])
                self._referees[console].look(int(self._frames[console]))
                goes_on[index] = self._policy_of(console) is trained
                if goes_on[index]:
                    self._announce(self._referees[console].stage)
            consoles, signs = consoles[goes_on], signs[goes_on]
            yield

    def _advance(self, consoles: Indices, buttons: Bytes) -> None:
        self._machine.advance(consoles, buttons)
        self._frames[consoles] += 1
        if consoles[0] == 0:
            self._first_buttons.append(buttons[0])

    def _announce(self, stage: Stage) -> None:
        if self._on_stage and stage not in self._reached:
            self._reached.add(stage)
            self._on_stage(stage, sum(not referee.ended for referee in self._referees))
