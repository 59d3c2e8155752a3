"""One unbroken game from 1-1, with the game's own lives, and a policy for each stage."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import RunError
from mario_ppo.evaluation.scoring import Player, batch_seed
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game import memory
from mario_ppo.game.actions import ACTION_SETS
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.game.stepper import Stepper
from mario_ppo.learning.networks.policy import Policy

_ONLY = np.array([0])
_LONGEST_INTERLUDE = 5000  # frames


@dataclass(frozen=True)
class Attempt:
    stage: str
    outcome: str
    x: int


@dataclass(frozen=True)
class FullGame:
    ended: str
    stage: str
    stages_cleared: int
    lives: int
    attempts: list[Attempt]
    mode: Mode


class _Game:
    def __init__(self, backend: Backend, outlets: Sequence[Callable[[Bytes], None]]) -> None:
        self.consoles, self._outlets = Consoles(backend, 1), outlets
        self.consoles.start(0, ALL_STAGES[0])

    @property
    def lives(self) -> int:
        reserve = int(self.consoles.facts(_ONLY)[memory.LIVES][0])
        return 0 if reserve == memory.GAME_OVER_LIVES else reserve + 1

    def play_life(self, policy: Policy, task: MarioTask, mode: Mode, key: int) -> Outcome:
        seen, player = task.spec.allocate(1), Player(policy, mode, key, 1)
        stepper = Stepper(self.consoles, task.observation, seen)
        stepper.on_frame = lambda *_: self._show()
        stepper.begin(0)
        while True:  # the game's clock ends it
            actions = player.act(seen, _ONLY)[0]
            buttons = np.full((task.game.frame_skip, 1), ACTION_SETS[task.game.actions][actions[0]], np.uint8)
            if outcome := Outcome(stepper.step(_ONLY, buttons, actions).outcomes[0]):
                return outcome

    def wait_for_control(self) -> None:
        """Press nothing until the next life or stage has begun, or the game is over."""
        has_loaded = False
        for _ in range(_LONGEST_INTERLUDE):
            state = self.consoles.facts(_ONLY)[memory.PLAYER_STATE][0]
            has_loaded |= state == memory.LOADING
            if not self.lives or (has_loaded and state == memory.PLAYING):
                return
            self.consoles.emulator.advance(_ONLY, np.zeros(1, np.uint8))
            self._show()
        raise RunError("the game is stuck between stages: please report this, with the seed")

    def _show(self) -> None:
        for outlet in self._outlets:
            outlet(self.consoles.emulator.screen(0))


def play_full_game(
    players: Mapping[Stage, tuple[Policy, MarioTask]],
    mode: Mode,
    seed: int,
    backend: Backend,
    outlets: Sequence[Callable[[Bytes], None]] = (),
) -> FullGame:
    game, ended = _Game(backend, outlets), "game over"
    attempts: list[Attempt] = []
    while game.lives:
        if (stage := game.consoles.follow_game(0)) not in players:
            ended = "no policy"
            break
        outcome = game.play_life(*players[stage], mode, batch_seed(seed, mode, len(attempts)))
        attempts.append(Attempt(str(stage), str(outcome), int(game.consoles.facts(_ONLY).x[0])))
        if (stage, outcome) == (ALL_STAGES[-1], Outcome.CLEARED):
            ended = "finished"
            break
        game.wait_for_control()
    cleared = sum(attempt.outcome == "cleared" for attempt in attempts)
    return FullGame(ended, str(stage), cleared, game.lives, attempts, mode)
