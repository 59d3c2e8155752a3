"""Replay files: the buttons of one run through a stage, or of a whole game."""

import collections
import itertools
import json
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from mario_ppo.base.files import Json, read_text, write_atomically
from mario_ppo.base.settings import as_number, plain_name
from mario_ppo.base.terminal import tell
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes, Rom
from mario_ppo.emulator.roms import SHIPPED_ROMS, cartridge
from mario_ppo.errors import InputError
from mario_ppo.game import memory
from mario_ppo.game.actions import START
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.stages import ALL_STAGES, Stage, parse_stage
from mario_ppo.game.starts import Entrance, Opening
from mario_ppo.game.whole_game import MOST_LIVES, OWN_LIVES, Referee, set_up_game
from mario_ppo.levels.sets import parse_levels
from mario_ppo.levels.text import level_text

FORMAT = 3
ENDINGS = ".json", ".replay", ".txt", ""
_MOST_PARTS = 200_000  # lists, objects and keys. A replay needs ten, and its writer's own notes may add more
FIRST_SECONDS, LATER_SECONDS = 2.0, 5.0  # before each word of progress
_KEYS = ("format", "stage", "frame_skip", "buttons")
_WRITTEN = "written.level"  # in place of its file's path, which is the user's own affair
_ONLY = np.array([0])
_GAME_OUTCOMES = {"finished": "finished", "warped": "left_stage", "game over": "died"}


Beginning = Literal["stage", "power-on", "nes-py-power-on"]
"""From power-on nothing is skipped, and frames end as a console's do or as nes-py's do."""


@dataclass(frozen=True)
class Replay:
    stage: Stage
    frame_skip: int
    buttons: bytes
    random_state: bytes = b""
    """What a shuffled start wrote to the addresses of `memory.RANDOM_STATE`."""

    lives: int = 0
    """The lives that a whole game starts with. With 0 the first ending is the replay's end."""

    start: Beginning = "stage"

    @property
    def frames(self) -> bytes:
        """The buttons of each frame."""
        return bytes(buttons for buttons in self.buttons for _ in range(self.frame_skip))

    @property
    def frame_rate(self) -> int:
        return cartridge(self.stage.rom).frame_rate

    def write(self, path: Path) -> None:
        """It is written in the lowest format that holds it, so that older releases read all that they can play."""
        stage, is_shipped = self.stage, self.stage.rom in SHIPPED_ROMS
        is_written = bool(stage.level) and not stage.is_generated
        rom = stage.rom != "smb" and is_shipped and stage.rom
        second = {"rom": rom, "random_state": list(self.random_state), "lives": self.lives}
        third = {
            "rom_crc32": not is_shipped and cartridge(stage.rom).checksum,
            "level": is_written and (stage.text or level_text(parse_levels(stage.level).level(0))),
            "start": self.start != "stage" and self.start,
        }
        version = 3 if stage.level or any(third.values()) else 2 if any(second.values()) else 1
        fields = {"format": version, "stage": _WRITTEN if is_written else str(stage), "frame_skip": self.frame_skip}
        fields |= {key: value for key, value in (second | third).items() if value}
        write_atomically(path, (json.dumps(fields | {"buttons": list(self.buttons)}) + "\n").encode())


@dataclass(frozen=True)
class ReplayResult:
    """How a replay ended. The checksums are zlib's CRC-32, at its last frame."""

    outcome: str
    steps: int
    x: int
    ram_crc32: int
    screen_crc32: int


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    fields = {plain_name(name): value for name, value in pairs}
    if len(fields) < len(pairs):
        raise InputError("a key is given twice: keep one")
    return fields


def _whole_number(name: str, value: object, low: int, high: int) -> int:
    number: int | None = as_number(value, int)
    if number is None or not low <= number <= high:
        raise InputError(f"{name} cannot be {repr(value)[:40]}: give a whole number from {low} to {high}")
    return number


def _byte_list(fields: Json, name: str, remedy: str) -> bytes:
    if not isinstance(values := fields.get(name, []), list):
        raise InputError(f"{name} is not a list: {remedy}")
    return bytes(
        value if type(value) is int and 0 <= value <= 255 else _whole_number(f"{name}[{index}]", value, 0, 255)
        for index, value in enumerate(values)  # there may be millions, so the usual case makes no call
    )


def _parse(text: str, own_rom: Rom | None) -> Replay:
    if sum(map(text.count, "[{:")) > _MOST_PARTS:  # counted unparsed, since parsing them takes 40 times their size
        raise InputError("it has far more lists and keys than a replay: give a file from eval --save-replay")
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not JSON ({error}): mend it, or give a file from eval --save-replay") from None
    if isinstance(fields, dict) and (as_number(fields.get("format"), int) or 0) > FORMAT:
        raise InputError(f"replay format {fields['format']} is newer than this version reads: upgrade mario-ppo")
    if missing := [key for key in _KEYS if not isinstance(fields, dict) or key not in fields]:
        raise InputError(f"{missing[0]} is missing: a replay is a JSON object with {', '.join(_KEYS)}")
    version = _whole_number("format", fields["format"], 1, FORMAT)
    if version == 1:
        if fields.get("rom") == "lost-levels":
            raise InputError("format 1 has no rom, and is always of the first game: set format to 2")
        fields = {key: fields[key] for key in _KEYS}  # there, any other key is the writer's own note
    if version == 2:
        fields = {key: value for key, value in fields.items() if key not in ("rom_crc32", "level", "start")}
    give_state = f"give {len(memory.RANDOM_STATE)} bytes, or leave it out"
    if len(random_state := _byte_list(fields, "random_state", give_state)) not in (0, len(memory.RANDOM_STATE)):
        raise InputError(f"random_state has {len(random_state)} bytes: {give_state}")
    if (rom := fields.get("rom", "smb")) not in tuple(SHIPPED_ROMS):
        raise InputError(f"rom cannot be {repr(rom)[:40]}: give {' or '.join(SHIPPED_ROMS)}")
    stage = _stage(fields, _matching_rom(str(fields["rom_crc32"]), own_rom) if "rom_crc32" in fields else rom)
    if (start := fields.get("start", "stage")) not in get_args(Beginning):
        raise InputError(f"start cannot be {repr(start)[:40]}: give {' or '.join(get_args(Beginning))}")
    if "lives" in fields and (stage.rom != "smb" or stage.level):
        raise InputError(f"a whole game of {stage.level or stage.rom} cannot be played: leave out lives")
    if start != "stage" and ("lives" not in fields or stage != ALL_STAGES[0]):
        raise InputError("a game from power-on begins in 1-1, with some lives: give both, or leave out start")
    return Replay(
        stage,
        _whole_number("frame_skip", fields["frame_skip"], 1, 60),
        _byte_list(fields, "buttons", "give one controller byte for each step"),
        random_state,
        _whole_number("lives", fields["lives"], 1, MOST_LIVES) if "lives" in fields else 0,
        start,
    )


def _matching_rom(checksum: str, rom: Rom | None) -> Rom:
    if not rom or cartridge(rom).checksum != checksum.upper():
        raise InputError(f"it was played on a cartridge with the CRC-32 {checksum[:8]}: give that file with --rom")
    return rom


def _stage(fields: Json, rom: Rom) -> Stage:
    """A replay never names a file to be read."""
    if "level" in fields:
        stage = Stage(0, 0, rom, _WRITTEN, str(fields["level"]) or " ")
        _ = stage.encoded  # refuses a level that cannot be played
    elif (stage := parse_stage(fields["stage"], rom)).level and len(stage.numbers) != 1:
        raise InputError(f"stage cannot be {repr(fields['stage'])[:40]}: give one stage, or one generated level")
    return stage


def read_replay(path: Path, rom: Rom | None = None) -> Replay:
    """`rom` is needed only for one that was played on a cartridge of the user's."""
    text = read_text(path, "replay file")
    try:
        return _parse(text, rom)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class Playback:
    """Iterating plays a replay frame by frame, until the buttons run out or the episode or game ends."""

    def __init__(self, replay: Replay, backend: Backend, tells_progress: bool = False) -> None:
        """A replay that ends soon tells no progress."""
        self.replay, self.consoles = replay, Consoles(backend, 1, true_frames=replay.start == "power-on")
        self._tells_progress, self._outcome, self._steps = tells_progress, str(Outcome.UNFINISHED), 0

    def __iter__(self) -> Iterator[None]:
        replay, due = self.replay, time.monotonic() + FIRST_SECONDS
        for _ in self._from_stage() if replay.start == "stage" else self._from_power_on():
            yield
            if self._tells_progress and time.monotonic() >= due:
                due = time.monotonic() + LATER_SECONDS
                tell(f"Replaying: step {self._steps:,} of {len(replay.buttons):,}")

    def _buttons(self) -> Iterator[Bytes]:
        for buttons in self.replay.buttons:
            self._steps += 1
            yield from [np.array([buttons], np.uint8)] * self.replay.frame_skip

    def _from_power_on(self) -> Iterator[None]:
        ram, has_started = self.consoles.emulator.ram[0], False
        referee = Referee(ram)
        for frame, buttons in enumerate(self._buttons(), start=1):
            self.consoles.run_frame(_ONLY, buttons)
            yield
            if has_started:
                referee.look(frame)
            elif has_started := bool(buttons[0] & START):
                set_up_game(ram, self.replay.lives, self.replay.random_state)
            if referee.ended:
                self._outcome = _GAME_OUTCOMES.get(referee.ended, self._outcome)
                return

    def _from_stage(self) -> Iterator[None]:
        """Cutscenes are skipped. If the replay has lives, it holds no buttons for the frames between them."""
        replay, consoles = self.replay, self.consoles
        consoles.enter(0, replay.stage, Opening(Entrance(replay.random_state)))
        set_up_game(consoles.emulator.ram[0], replay.lives or OWN_LIVES, b"")
        referee, frames = Referee(consoles.emulator.ram[0]), itertools.count()
        referee.look(0)
        for buttons in self._buttons():
            outcome = Outcome(consoles.advance(_ONLY, buttons)[0][0])
            yield
            if outcome and not replay.lives:
                self._outcome = str(outcome)
                return
            if consoles.emulator.ram[0, memory.PLAYER_STATE] == memory.PAST_FLAGPOLE:
                consoles.skip_cutscene(0)  # the pole's very foot was no clear when these games were stored
            elif outcome:
                referee.look(next(frames))
                while referee.is_between_lives and not referee.ended:
                    consoles.run_frame(_ONLY, np.zeros(1, np.uint8))
                    yield
                    referee.look(next(frames))
                consoles.follow_game(0)
            if referee.ended:
                self._outcome = _GAME_OUTCOMES.get(referee.ended, self._outcome)
                return

    @property
    def result(self) -> ReplayResult:
        """It describes the frame that was played last."""
        return ReplayResult(
            outcome=self._outcome,
            steps=self._steps,
            x=int(self.consoles.facts(_ONLY).x[0]),
            ram_crc32=zlib.crc32(self.consoles.emulator.ram[0].tobytes()),
            screen_crc32=zlib.crc32(self.consoles.emulator.screen(0).tobytes()),
        )


def play_replay(replay: Replay, backend: Backend, tells_progress: bool = False) -> ReplayResult:
    collections.deque(playback := Playback(replay, backend, tells_progress), maxlen=0)
    return playback.result
