"""Consoles that play a stage, frame for frame as gym-super-mario-bros does."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from mario_ppo.emulator import Backend, make_emulator
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.emulator.roms import cartridge
from mario_ppo.game import memory
from mario_ppo.game.actions import START
from mario_ppo.game.memory import Facts, Numbers
from mario_ppo.game.stages import Stage
from mario_ppo.game.starts import USUAL, Arrival, Opening

_LONGEST_CUTSCENE = 5000  # frames
_LAST_PAGE = 15  # past the midway point of any stage that has one
_POWERS = {"big": 1, "fire": 2}
_MOST_KNOWN_STARTS = 2048  # snapshots; enough for every idle start of both games
_LIVES_SCREEN_TICKS = 2  # of the game's slow timer, that an unaided start sees of that screen
_FIRST_AREA = 8  # the place in a level's window that says which area to load
_UNKNOWN = -1  # equal to no byte


class Outcome(IntEnum):
    UNFINISHED = 0
    CLEARED = 1
    DIED = 2
    LEFT_STAGE = 3  # through a warp pipe

    def __str__(self) -> str:
        return self.name.lower()


class Consoles:
    def __init__(self, backend: Backend, count: int, true_frames: bool = False) -> None:
        self.emulator = make_emulator(backend, count, true_frames)
        self.plays_cutscenes = np.zeros(count, bool)
        """Where this is false, a cutscene is skipped within the frame that begins it."""

        self.listeners: list[Callable[[Indices, Bytes], None]] = []
        """Each is called after every frame of play, with the consoles that played it and their buttons."""

        self._stage_indices = np.zeros(count, np.int64)
        self._calm_signs = np.full_like(self.facts(np.arange(count)).signs.watched, _UNKNOWN)
        """Each console's signs on its last frame, if they showed neither an ending nor a cutscene."""

        self._known_starts: dict[tuple[object, ...], bytes] = {}
        self._own_starts: dict[int, tuple[Stage, bytes]] = {}

    def facts(self, consoles: Indices) -> Facts:
        return Facts.read(self.emulator.ram, consoles)

    def start(self, console: int, stage: Stage) -> None:
        self.enter(console, stage, Opening())

    def enter(self, console: int, stage: Stage, opening: Opening) -> Facts:
        """Gives the facts of where Mario starts."""
        entrance, only = opening.entrance, np.array([console])
        is_usual = entrance == USUAL and not stage.level
        known_as = (stage, opening.idle_frames, opening.buttons) if is_usual else ()
        if snapshot := opening.scene.snapshot if opening.scene else self._known_starts.get(known_as):
            self.restore(console, stage, snapshot)
        else:
            self._arrive(console, stage, entrance.arrival)
        arrived = self.facts(only)
        if entrance.unaided:
            self._arrive(console, stage, entrance.arrival, early=True)
        if not entrance.hidden_life:
            self.emulator.ram[console, memory.HAS_HIDDEN_LIFE] = 0
        if entrance.random_state:
            self.emulator.ram[console, memory.RANDOM_STATE] = list(entrance.random_state)
        if not snapshot:
            self._press(console, *bytes(opening.idle_frames))
            for pressed in opening.buttons:
                self._play_frame(only, np.array([pressed], np.uint8))
            if known_as:
                self._keep_start(console, known_as)
        return Facts((arrived if entrance.unaided else self.facts(only)).watched[0])

    def restore(self, console: int, stage: Stage, snapshot: bytes) -> None:
        self.emulator.insert(console, stage.rom, stage.window)
        self.emulator.restore(console, snapshot)
        self.follow_game(console)

    def follow_game(self, console: int) -> None:
        """Take the stage that the game is in now as the one being played."""
        world, number = self.emulator.ram[console, [memory.WORLD, memory.STAGE]].tolist()
        self._stage_indices[console], self._calm_signs[console] = world * 4 + number, _UNKNOWN

    def run_frame(self, consoles: Indices, buttons: Bytes) -> None:
        """Play a frame with none of the game's rules."""
        self.emulator.advance(consoles, buttons)

    def advance(self, consoles: Indices, buttons: Bytes) -> tuple[Numbers, Facts]:
        """Play one frame. Gives each console's Outcome, and its facts from before any cutscene is skipped."""
        outcomes, facts = self._play_frame(consoles, buttons)
        for listener in self.listeners if len(consoles) else ():
            listener(consoles, buttons)
        return outcomes, facts

    def _play_frame(self, consoles: Indices, buttons: Bytes) -> tuple[Numbers, Facts]:
        self.run_frame(consoles, buttons)
        facts = self.facts(consoles)
        signs = facts.signs
        # On most frames no sign has changed, so the rules would only say again that nothing has happened.
        if signs.watched.tobytes() == self._calm_signs.take(consoles, axis=0).tobytes():
            return np.zeros(len(consoles), np.int64), facts
        return self._apply_rules(consoles, signs), facts

    def _apply_rules(self, consoles: Indices, signs: Facts) -> Numbers:
        outcomes = np.zeros(len(consoles), np.int64)
        outcomes[signs.stage_index != self._stage_indices[consoles]] = Outcome.LEFT_STAGE.value
        plays_on = self.plays_cutscenes[consoles]
        outcomes[signs.dead & ~(plays_on & signs.in_cutscene)] = Outcome.DIED.value
        outcomes[signs.cleared] = Outcome.CLEARED.value
        going_on = outcomes == 0
        waiting = going_on & ~plays_on & (signs.in_cutscene | (signs[memory.AREA_CHANGE_TIMER] > 1))
        self._calm_signs[consoles] = signs.watched
        self._calm_signs[consoles[waiting | ~going_on]] = _UNKNOWN
        for console in consoles[waiting].tolist():
            if not self.skip_cutscene(console):
                self._end_hung_life(console)
                outcomes[consoles == console] = Outcome.DIED.value
        return outcomes

    def skip_cutscene(self, console: int) -> bool:
        """False if the game has hung in it."""
        ram = self.emulator.ram[console]
        if 1 < ram[memory.AREA_CHANGE_TIMER] < 255:
            ram[memory.AREA_CHANGE_TIMER] = 1
        for _ in range(_LONGEST_CUTSCENE):
            if not Facts(ram[memory.WATCHED]).in_cutscene:
                return True
            ram[memory.INTRO_TIMER] = 0
            self._press(console, 0)
        return False

    def _end_hung_life(self, console: int) -> None:
        """Make the game take a life, so that a whole game goes on as after any death.

        The hang that we know is the game's own. It keeps one destination for all pipes and vines, and if a vine
        is climbed while that is still a pipe's, Mario may wait for ever to climb in, with the clock stopped.
        """
        self.emulator.ram[console, [memory.ENTRY_KIND, memory.FORCED_BUTTONS, memory.PLAYER_STATE]] = 0, 0, memory.DEAD

    def _keep_start(self, console: int, key: tuple[object, ...]) -> None:
        if self.emulator.shares_snapshots:
            if len(self._known_starts) >= _MOST_KNOWN_STARTS:
                del self._known_starts[next(iter(self._known_starts))]  # the oldest
            self._known_starts[key] = self.emulator.save(console)

    def _arrive(self, console: int, stage: Stage, arrival: Arrival, early: bool = False) -> None:
        """An `early` arrival stops on the screen that shows the lives."""
        if snapshot := self._known_starts.get((stage, arrival, early)):
            return self.restore(console, stage, snapshot)
        if stage.level:
            self._load_level(console, stage)
        else:
            self.restore(console, stage, self._stage_start(console, stage))
            if arrival == "small" and not early:
                return None
            self._lose_life(console, past_midway=arrival == "midway")
        ram = self.emulator.ram[console]
        if arrival in _POWERS:
            ram[[memory.IS_SMALL, memory.POWER]] = 0, _POWERS[arrival]
        if early:
            ram[memory.INTRO_TIMER] = 0
            while not ram[memory.INTRO_TIMER] and ram[memory.GAME_TASK] != memory.RUNNING_TASK:
                self._press(console, 0)
            ram[memory.INTRO_TIMER] = _LIVES_SCREEN_TICKS
        else:
            self.skip_cutscene(console)
        return self._keep_start(console, (stage, arrival, early))

    def _lose_life(self, console: int, past_midway: bool) -> None:
        """The game itself then loads the stage again."""
        ram = self.emulator.ram[console]
        while ram[memory.GAME_TASK] == memory.RUNNING_TASK:
            ram[memory.PLAYER_STATE] = memory.DEAD
            ram[memory.SCREEN_PAGE] = _LAST_PAGE if past_midway else 0
            self._press(console, 0)
        ram[memory.LIVES] += 1

    def _load_level(self, console: int, stage: Stage) -> None:
        """A new level is needed for every episode, so this goes round the title screen, and does what it would."""
        window, world, number, _ = stage.encoded
        self.emulator.insert(console, stage.rom, window)
        self.emulator.power_on(console)
        ram = self.emulator.ram[console]
        while not ram[memory.GAME_TASK]:
            self._press(console, 0)
        ram[[memory.WORLD, memory.STAGE, memory.AREA]] = world - 1, number - 1, number - 1
        ram[[memory.NEXT_AREA, memory.LIVES, memory.IS_SMALL, memory.WINDS_CLOCK]] = window[_FIRST_AREA], 2, 1, 1
        ram[[memory.GAME_MODE, memory.GAME_TASK, memory.HAS_HIDDEN_LIFE]] = memory.PLAYING_MODE, 0, 1
        self.follow_game(console)

    def _stage_start(self, console: int, stage: Stage) -> bytes:
        if snapshot := self._known_starts.get((stage,)):
            return snapshot
        if console not in self._own_starts or self._own_starts[console][0] != stage:
            self._boot(console, stage)
            self._own_starts[console] = stage, self.emulator.save(console)
            self._keep_start(console, (stage,))
        return self._own_starts[console][1]

    def _boot(self, console: int, stage: Stage) -> None:
        """Tap START, with the stage written into RAM, until the game's clock first ticks."""
        self.emulator.insert(console, stage.rom, stage.window)
        self.emulator.power_on(console)
        ram = self.emulator.ram[console]
        area = cartridge(stage.rom).area(stage.world, stage.number)
        self._press(console, START, 0)
        while self._clock(console) == 0:
            self._press(console, START)
            ram[[memory.WORLD, memory.STAGE, memory.AREA]] = stage.world - 1, stage.number - 1, area - 1
            self._press(console, 0)
            ram[memory.INTRO_TIMER] = 0
        before = 0
        while (now := self._clock(console)) >= before:
            before = now
            self._press(console, START, 0)

    def _clock(self, console: int) -> int:
        return int(self.facts(np.array([console])).clock[0])

    def _press(self, console: int, *frames: int) -> None:
        self.run_frame(np.full(len(frames), console), np.array(frames, np.uint8))
