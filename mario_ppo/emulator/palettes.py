"""From an emulator's RGB pictures to the numbers of the console's 64 colours."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from mario_ppo.emulator.interface import PALETTE, SCREEN_HEIGHT, SCREEN_WIDTH, Bytes, Indices
from mario_ppo.emulator.roms import HEADER
from mario_ppo.errors import InputError

_BLACK = 0x0F  # of the many blacks, the one that the game uses
_MOST_CROP = 16  # pixels at each edge


def _packed(rgb: Bytes) -> Indices:
    return np.asarray(rgb[..., 0].astype(np.int32) << 16 | rgb[..., 1].astype(np.int32) << 8 | rgb[..., 2])


class Palette:
    def __init__(self, rgb: ArrayLike | bytes = PALETTE) -> None:
        """`rgb` is 64 x 3 numbers, or the bytes of a .pal file."""
        values = np.frombuffer(rgb, np.uint8)[: PALETTE.size] if isinstance(rgb, bytes) else np.asarray(rgb)
        if values.size != PALETTE.size or values.dtype.kind not in "ui" or not 0 <= values.min() <= values.max() < 256:
            raise InputError("a palette has 64 colours, each of three whole numbers from 0 to 255: give all of them")
        packed = _packed(values.reshape(PALETTE.shape).astype(np.uint8))
        self._numbers = np.zeros(1 << 24, np.uint8)  # one more than each number. Only the pages in use take memory
        for number in *range(len(packed)), _BLACK:  # of two equal whites, the game uses the later
            self._numbers[packed[number]] = number + 1

    def colours(self, picture: Bytes) -> Bytes:
        """240 x 256. What an emulator has cropped is filled with the nearest pixel."""
        cropped = _crop_of(picture)
        numbers = self._numbers.take(_packed(picture))
        if not numbers.all():
            red, green, blue = picture[numbers == 0][0].tolist()
            raise InputError(
                f"the picture has the colour ({red}, {green}, {blue}), which is not in the palette: "
                "give this emulator's own palette, in RGB order, and turn off its filters"
            )
        return np.pad(numbers - 1, [(each, each) for each in cropped], "edge") if any(cropped) else numbers - 1


def _crop_of(picture: Bytes) -> list[int]:
    """The lines cut from the top, and the columns from the left."""
    if isinstance(picture, np.ndarray) and picture.dtype == np.uint8 and picture.shape[2:] == (3,):
        lacking = SCREEN_HEIGHT - picture.shape[0], SCREEN_WIDTH - picture.shape[1]
        if all(each in range(0, 2 * _MOST_CROP + 1, 2) for each in lacking):
            return [each // 2 for each in lacking]
    kind = f"{picture.dtype} of shape {picture.shape}" if isinstance(picture, np.ndarray) else type(picture).__name__
    raise InputError(
        f"the picture cannot be {kind}: give an array of uint8, 240 x 256 x RGB or cropped evenly, such as 224 x 256"
    )


def backdrop_cartridge(colour: int) -> bytes:
    """A .nes file that fills the screen with one of the 64 colours."""
    point_at_backdrop, point_away = "A93F 8D0620 A900 8D0620", "A900 8D0620 8D0620"
    wait_for_vblank = "2C0220 10FB"
    code = f"{wait_for_vblank} {point_at_backdrop} A9{colour:02X} 8D0720 {point_away} A90A 8D0120 4C0080"
    program = bytes.fromhex(code).ljust(0x8000 - 6, b"\0") + b"\x00\x80" * 3
    return HEADER + program + bytes(0x2000)


def read_palette(picture_of: Callable[[bytes], Bytes]) -> Bytes:
    """An emulator's 64 x RGB. `picture_of` runs the bytes of a .nes file for ten frames, and gives the picture."""
    pictures = (np.asarray(picture_of(backdrop_cartridge(colour))) for colour in range(len(PALETTE)))
    return np.array([picture[len(picture) // 2, picture.shape[1] // 2, :3].copy() for picture in pictures], np.uint8)
