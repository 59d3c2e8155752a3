import numpy as np
from numpy.typing import NDArray

from mario_ppo.emulator.interface import Bytes, Indices

CONSOLE_SIZE: int
WINDOW_OFFSET: int

def load(image: bytes, /) -> object: ...
def hold_lines(cartridge: object, memory: Bytes, consoles: Indices, lines: Bytes, /) -> None: ...
def power_on(cartridge: object, memory: Bytes, consoles: Indices, /) -> None: ...
def advance(cartridge: object, memory: Bytes, consoles: Indices, ends_at_vblank: bool, buttons: Bytes, /) -> None: ...
def sound_writes(cartridge: object, memory: Bytes, console: Indices, /) -> bytes: ...
def draw(
    cartridge: object, memory: Bytes, consoles: Indices, shades: bytes, top: int, bottom: int, cell: int, out: Bytes, /
) -> None: ...
def remember(cartridge: object, memory: Bytes, consoles: Indices, earlier: Bytes, /) -> None: ...
def sample(
    cartridge: object,
    memory: Bytes,
    consoles: Indices,
    shades: bytes,
    top: int,
    bottom: int,
    colours: int,
    centre: tuple[int, int],
    offsets: NDArray[np.int32],
    width: int,
    earlier: Bytes,
    out: Bytes,
    /,
) -> None: ...
def save(cartridge: object, memory: Bytes, console: Indices, /) -> bytes: ...
def restore(cartridge: object, memory: Bytes, console: Indices, snapshot: bytes, /) -> None: ...
