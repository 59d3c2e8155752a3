"""Unbroken games from 1-1, with a policy for each stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.emulator.roms import cartridge
from mario_ppo.evaluation.scoring import Player, play_out
from mario_ppo.evaluation.settings import IDLE_FRAMES, Mode
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.environment import MarioEnv, MarioEpisode, MarioTask
from mario_ppo.game.replay import Replay
from mario_ppo.game.rewards import GroundReward
from mario_ppo.game.stages import ALL_STAGES, Stage
from mario_ppo.game.starts import USUAL, GoingOn, Opening, Start, Stream, shuffled
from mario_ppo.game.whole_game import OWN_LIVES, Attempt, WholeGame
from mario_ppo.kernels.network import Chooser

Players = Mapping[Stage, Callable[[], tuple[Chooser, MarioTask]]]
"""What loads each stage's policy. It is called when a game gets there."""

# An episode starts when the game's clock first ticks, which is this long after Mario can move. A policy that set off
# at once would be earlier than it has ever been, and would meet the first enemies where it has never seen them.
_OPENING_FRAMES = 21


@dataclass(frozen=True)
class FullGame:
    ended: str
    """One of WholeGame's endings, or `no policy`."""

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


class GameBatch:
    """Games that wait for each other at the end of each stage, so that one policy acts for all of them at once."""

    def __init__(self, plan: GamePlan, show: Callable[[Bytes], None] | None = None) -> None:
        """`show` is given each frame of the first game, as it is played."""
        self._plan, self._show = plan, show
        self._consoles = Consoles(plan.backend, plan.games)
        self._games: list[WholeGame] = []
        for console in range(plan.games):
            stream, idle_frames = (plan.seed, "full game", plan.mode, console), self._idle_frames(console)
            entrance = shuffled(cartridge().frame_rule, *stream) if plan.mode == "shuffled" else USUAL
            self._consoles.enter(console, ALL_STAGES[0], Opening(entrance, idle_frames))
            self._games.append(WholeGame(self._consoles, console, plan.lives))
            if console == 0:
                self._first_buttons, self._first_random_state = bytearray(idle_frames), entrance.random_state
        self._consoles.show_whole_pictures()
        self._consoles.listeners.append(self._note_frame)

    def play(self, players: Players, on_stage: Callable[[Stage, int], None] | None = None) -> list[FullGame]:
        """`on_stage` is told each stage that is reached, and by how many games."""
        for stage in sorted(players):
            if not len(consoles := self._consoles_in(stage)):
                continue
            if on_stage:
                on_stage(stage, len(consoles))
            (policy, task), attempt = players[stage](), 0
            while len(consoles):
                key = randomness.key(self._plan.seed, "full game", self._plan.mode, str(stage), attempt)
                self._play_one_life(consoles, Player(policy, self._plan.mode, key, len(self._games)), task)
                consoles, attempt = self._consoles_in(stage), attempt + 1
        return [
            FullGame(g.ended or "no policy", str(g.stage), g.stages_cleared, g.lives, g.attempts, self._plan.mode)
            for g in self._games
        ]

    def first_replay(self) -> Replay:
        return Replay(ALL_STAGES[0], 1, bytes(self._first_buttons), self._first_random_state, self._plan.lives)

    def _consoles_in(self, stage: Stage) -> Indices:
        return np.flatnonzero([game.stage == stage and not game.ended for game in self._games])

    def _play_one_life(self, consoles: Indices, player: Player, task: MarioTask) -> None:
        """A life is an episode of the usual environment, which starts wherever the game has gone."""
        slots, views = range(len(self._games)), task.spec.allocate_views(len(self._games))
        env = MarioEnv(task, slots, 0, views, GoingOn(), GroundReward(task.reward), self._consoles)
        env.restarts_itself = False
        self._wait_out_opening(np.array([console for console in consoles if self._games[console].attempts], np.int64))
        for console in consoles.tolist():
            env.begin(console, Stream(0, console), Start(0, self._games[console].stage, 0))
        for life in play_out(env, player, slots=consoles):  # the game's clock ends every one
            assert isinstance(life, MarioEpisode)
            for _ in self._games[life.slot].go_on_after(life.outcome):
                if life.slot == 0:
                    self._show_first()

    def _wait_out_opening(self, consoles: Indices) -> None:
        """Each life begins as an episode does. A game's first has done so already."""
        waits = np.array([_OPENING_FRAMES + self._idle_frames(c, len(self._games[c].attempts)) for c in consoles])
        for frame in range(max(waits, default=0)):
            waiting = consoles[waits > frame]
            self._consoles.advance(waiting, np.zeros(len(waiting), np.uint8))

    def _idle_frames(self, console: int, *attempt: int) -> int:
        """The game starts its timers alike in every life, so with no delay a policy would repeat its last death."""
        drawn = randomness.draw(self._plan.seed, "full game", self._plan.mode, int(console), "idle", *attempt)
        return 0 if self._plan.mode == "greedy" else int(drawn * (IDLE_FRAMES + 1))

    def _note_frame(self, consoles: Indices, buttons: Bytes) -> None:
        if consoles[0] == 0:
            self._first_buttons.append(buttons[0])
            self._show_first()

    def _show_first(self) -> None:
        if self._show:
            self._show(self._consoles.emulator.screen(0))
