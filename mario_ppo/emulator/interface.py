"""What every emulator offers. It runs consoles and knows no rule of the game."""

import functools
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]

Rom = str
"""`smb`, `lost-levels`, or the path of a file."""

WINDOW_START, WINDOW_SIZE = 0x9CB4, 0x400
"""The addresses of the ROM at which each console may hold other bytes than its cartridge."""

RAM_SIZE = 0x800
SCREEN_HEIGHT = 240
SCREEN_WIDTH = 256

# The RGB value that nes-py shows for each of the 64 NES colours.
PALETTE = np.frombuffer(
    bytes.fromhex(
        "7C7C7C 0000FC 0000BC 4428BC 940084 A80020 A81000 881400 503000 007800 006800 005800 004058 000000 000000"
        "000000 BCBCBC 0078F8 0058F8 6844FC D800CC E40058 F83800 E45C10 AC7C00 00B800 00A800 00A844 008888 000000"
        "000000 000000 F8F8F8 3CBCFC 6888FC 9878F8 F878F8 F85898 F87858 FCA044 F8B800 B8F818 58D854 58F898 00E8D8"
        "787878 000000 000000 FCFCFC A4E4FC B8B8F8 D8B8F8 F8B8F8 F8A4C0 F0D0B0 FCE0A8 F8D878 D8F878 B8F8B8 B8F8D8"
        "00FCFC F8D8F8 000000 000000"
    ),
    np.uint8,
).reshape(64, 3)


COLOUR_NUMBERS = bytes(range(len(PALETTE)))  # as shades, they leave each pixel its colour's number


class Shape(NamedTuple):
    pixels: Bytes
    """3 x 7: 1 and 2 for any two colours, and 0 where it does not matter. The middle row begins with 1 and 2."""

    centre: tuple[int, int]
    """Right of and below that 1."""


@dataclass(frozen=True)
class Sampling:
    offsets: NDArray[np.int32]
    """Height x width x 4 samples x (right, down), from the centre."""

    colours: tuple[int, ...]
    """The centre is the rounded mean place of these colours' pixels."""

    centre: tuple[int, int]
    """On the screen, for when neither they nor a shape can be seen."""

    shapes: tuple[Shape, ...] = ()
    """Where the colours cannot be seen, the first of these that can gives the centre."""

    @functools.cached_property
    def for_core(self) -> tuple[object, ...]:
        shapes = b"".join(bytes([*shape.pixels.flat, *shape.centre]) for shape in self.shapes)
        return sum(1 << colour for colour in self.colours), shapes, self.centre, self.offsets, self.offsets.shape[1]


class Screens(Protocol):
    """The last frame's picture of each console, in the forms that a policy is shown."""

    def colours(self, consoles: Indices) -> Bytes:
        """Consoles x 240 x 256: the number of each pixel's colour."""

    def shaded(self, consoles: Indices, shades: bytes, top: int, bottom: int, cell: int) -> Bytes:
        """Lines `top` to `bottom`, with a byte of `shades` for each colour of PALETTE.

        Each `cell` x `cell` square becomes its rounded mean. `cell` divides 16.
        """

    def sampled(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        """Each pixel is the rounded mean of its samples' shades. Outside these lines a sample is 0."""

    def remember(self, consoles: Indices) -> None:
        """Keep the pictures, for `sampled_with_motion`."""

    def sampled_with_motion(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        """Consoles x 2 x height x width: as `sampled`, and the share of samples that have moved since `remember`.

        If the centre cannot be found now, it is where the sampling's colours were then.
        """


class Emulator(Screens, Protocol):
    ram: Bytes
    """One row for each console. Writes reach the console."""

    shares_snapshots: bool
    """Whether any snapshot fits any console. If not, a console takes back only its own latest."""

    def insert(self, console: int, rom: Rom, window: bytes = b"") -> None:
        """Change the console's cartridge, which at first is `smb`. `power_on` or `restore` must follow.

        A `window` takes the place of the cartridge's bytes from WINDOW_START on. No snapshot holds it.
        """

    def power_on(self, console: int) -> None: ...

    def advance(self, consoles: Indices, buttons: Bytes) -> None:
        """Run each of `consoles` for one frame, with its controller byte. One may be listed several times."""

    def listen(self, console: int) -> list[Indices]:
        """A list that gains an array for each frame from now on, if this emulator has sound.

        Each row is a write to the sound chip: the frame's CPU cycle, the register from 0 to 0x17, and the value.
        """

    def screen(self, console: int) -> Bytes:
        """The picture, as 240 x 256 x RGB."""

    def save(self, console: int) -> bytes: ...

    def restore(self, console: int, snapshot: bytes) -> None: ...
