"""Replay files: the buttons of one run through a stage, or of a whole game."""

import json
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mario_ppo.base.files import Json, read_text, write_atomically
from mario_ppo.base.settings import as_number, plain_name
from mario_ppo.base.terminal import tell
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes
from mario_ppo.emulator.roms import SHIPPED_ROMS, cartridge
from mario_ppo.errors import InputError
from mario_ppo.game import memory
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.stages import Stage, parse_stage
from mario_ppo.game.starts import Entrance, Opening
from mario_ppo.game.whole_game import MOST_LIVES, WholeGame

FORMAT = 2
ENDINGS = ".json", ".replay", ".txt", ""
_MOST_PARTS = 200_000  # lists, objects and keys. A replay needs ten, and its writer's own notes may add more
FIRST_SECONDS, LATER_SECONDS = 2.0, 5.0  # before each word of progress
_KEYS = ("format", "stage", "frame_skip", "buttons")
_ONLY = np.array([0])
_GAME_OUTCOMES = {"finished": "finished", "warped": "left_stage", "game over": "died"}


@dataclass(frozen=True)
class Replay:
    stage: Stage
    frame_skip: int
    buttons: bytes
    random_state: bytes = b""
    """What a shuffled start wrote to the addresses of `memory.RANDOM_STATE`."""

    lives: int = 0
    """The lives that a whole game starts with. With 0 the first ending is the replay's end."""

    @property
    def frames(self) -> bytes:
        """The buttons of each frame."""
        return bytes(buttons for buttons in self.buttons for _ in range(self.frame_skip))

    @property
    def frame_rate(self) -> int:
        return cartridge(self.stage.rom).frame_rate

    def write(self, path: Path) -> None:
        """A replay that needs nothing of format 2 is written as format 1, which every release reads."""
        rom = self.stage.rom
        extras = {"rom": rom != "smb" and rom, "random_state": list(self.random_state), "lives": self.lives}
        newer = {key: value for key, value in extras.items() if value}
        fields = {"format": 2 if newer else 1, "stage": str(self.stage), "frame_skip": self.frame_skip, **newer}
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


def _parse(text: str) -> Replay:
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
    give_state = f"give {len(memory.RANDOM_STATE)} bytes, or leave it out"
    if len(random_state := _byte_list(fields, "random_state", give_state)) not in (0, len(memory.RANDOM_STATE)):
        raise InputError(f"random_state has {len(random_state)} bytes: {give_state}")
    if (rom := fields.get("rom", "smb")) not in tuple(SHIPPED_ROMS):
        raise InputError(f"rom cannot be {repr(rom)[:40]}: give {' or '.join(SHIPPED_ROMS)}")
    if rom != "smb" and "lives" in fields:
        raise InputError(f"a whole game of {rom} cannot be played: leave out lives")
    return Replay(
        parse_stage(fields["stage"], rom),
        _whole_number("frame_skip", fields["frame_skip"], 1, 60),
        _byte_list(fields, "buttons", "give one controller byte for each step"),
        random_state,
        _whole_number("lives", fields["lives"], 1, MOST_LIVES) if "lives" in fields else 0,
    )


def read_replay(path: Path) -> Replay:
    text = read_text(path, "replay file")
    try:
        return _parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


class Playback:
    """Iterating plays a replay frame by frame, until the buttons run out or the episode or game ends."""

    def __init__(self, replay: Replay, backend: Backend, tells_progress: bool = False) -> None:
        """A replay that ends soon tells no progress."""
        self.replay, self.consoles = replay, Consoles(backend, 1)
        self._tells_progress, self._outcome, self._steps = tells_progress, str(Outcome.UNFINISHED), 0

    def __iter__(self) -> Iterator[None]:
        replay, consoles = self.replay, self.consoles
        consoles.enter(0, replay.stage, Opening(Entrance(replay.random_state)))
        game = WholeGame(consoles, 0, replay.lives) if replay.lives else None
        due = time.monotonic() + FIRST_SECONDS
        for frame in range(len(replay.buttons) * replay.frame_skip):
            self._steps = steps = frame // replay.frame_skip + 1
            outcome = Outcome(consoles.advance(_ONLY, np.array([replay.buttons[steps - 1]], np.uint8))[0][0])
            yield
            if self._tells_progress and time.monotonic() >= due:
                due = time.monotonic() + LATER_SECONDS
                tell(f"Replaying: step {steps:,} of {len(replay.buttons):,}")
            if outcome and game:
                yield from game.go_on_after(outcome)
            if game.ended if game else outcome:
                self._outcome = _GAME_OUTCOMES.get(game.ended or "", "unfinished") if game else str(outcome)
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


def play_replay(
    replay: Replay, backend: Backend, outlets: Sequence[Callable[[Bytes], object]] = (), tells_progress: bool = False
) -> ReplayResult:
    """Each outlet is given every frame's picture."""
    for _ in (playback := Playback(replay, backend, tells_progress)):
        for outlet in outlets:
            outlet(playback.consoles.emulator.screen(0))
    return playback.result
