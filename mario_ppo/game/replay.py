"""Replay files: the buttons of one run through a stage."""

import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mario_ppo.base.files import Json, read_text, write_atomically
from mario_ppo.base.settings import as_number, plain_name
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes
from mario_ppo.errors import InputError
from mario_ppo.game.consoles import Consoles, Outcome
from mario_ppo.game.stages import Stage, parse_stage

FORMAT = 1
_KEYS = ("format", "stage", "frame_skip", "buttons")


@dataclass(frozen=True)
class Replay:
    stage: Stage
    frame_skip: int
    buttons: bytes

    @property
    def frames(self) -> bytes:
        """The buttons of each frame."""
        return bytes(buttons for buttons in self.buttons for _ in range(self.frame_skip))

    def write(self, path: Path) -> None:
        values = FORMAT, str(self.stage), self.frame_skip, list(self.buttons)
        write_atomically(path, (json.dumps(dict(zip(_KEYS, values, strict=True))) + "\n").encode())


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


def _parse(text: str) -> Replay:
    try:
        fields = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not JSON ({error}): mend it, or give a file from eval --save-replay") from None
    if isinstance(fields, dict) and (as_number(fields.get("format"), int) or 0) > FORMAT:
        raise InputError(f"replay format {fields['format']} is newer than this version reads: upgrade mario-ppo")
    if missing := [key for key in _KEYS if not isinstance(fields, dict) or key not in fields]:
        raise InputError(f"{missing[0]} is missing: a replay is a JSON object with {', '.join(_KEYS)}")
    _whole_number("format", fields["format"], 1, FORMAT)
    if not isinstance(fields["buttons"], list):
        raise InputError("buttons is not a list: give one controller byte for each step")
    buttons = bytes(_whole_number(f"buttons[{i}]", value, 0, 255) for i, value in enumerate(fields["buttons"]))
    return Replay(parse_stage(fields["stage"]), _whole_number("frame_skip", fields["frame_skip"], 1, 60), buttons)


def read_replay(path: Path) -> Replay:
    text = read_text(path, "replay file")
    try:
        return _parse(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def play_replay(replay: Replay, backend: Backend, on_frame: Callable[[Consoles], None] | None = None) -> ReplayResult:
    """Play until the buttons run out or the episode ends, and describe the last frame."""
    consoles, only = Consoles(backend, 1), np.array([0])
    consoles.start(0, replay.stage)
    outcome, frames = Outcome.UNFINISHED, 0
    while outcome == Outcome.UNFINISHED and frames < len(replay.buttons) * replay.frame_skip:
        outcomes, _ = consoles.advance(only, np.array([replay.buttons[frames // replay.frame_skip]], np.uint8))
        outcome, frames = Outcome(outcomes[0]), frames + 1
        if on_frame:
            on_frame(consoles)
    return ReplayResult(
        outcome=str(outcome),
        steps=-(-frames // replay.frame_skip),
        x=int(consoles.facts(only).x[0]),
        ram_crc32=zlib.crc32(consoles.emulator.ram[0].tobytes()),
        screen_crc32=zlib.crc32(consoles.emulator.screen(0).tobytes()),
    )


def show_replay(replay: Replay, backend: Backend, outlets: Sequence[Callable[[Bytes], object]]) -> ReplayResult:
    """Play it, handing every frame's picture to each outlet."""

    def show(consoles: Consoles) -> None:
        screen = consoles.emulator.screen(0)
        for outlet in outlets:
            outlet(screen)

    return play_replay(replay, backend, show)
