"""How long an area is, read from the cartridge's list of its objects."""

import functools
from typing import NamedTuple

_HEADER_BYTES, _FIRST_ADDRESS = 16, 0x8000  # of a .nes file, and of its program
_END_OF_LIST, _FLAGPOLE, _AXE, _WATER_PIPE, _EXIT_PIPE = 0xFD, 0x41, 0x42, 0x09, 0x4


class Lengths(NamedTuple):
    """In pixels."""

    to_goal: int
    """To the flagpole, the axe or the pipe that leads out."""

    to_last_object: int


@functools.lru_cache(64)
def lengths_of(cartridge: bytes, area: int) -> Lengths:
    """`area` is the address of the list, as `Facts.area` gives it. An object is two bytes: a place and a kind."""
    start = area - _FIRST_ADDRESS + _HEADER_BYTES
    objects = cartridge[start : start + 256]
    page, x, goal, way_out = 0, 16, 0, 0
    for place, code in zip(objects[::2], objects[1::2], strict=False):
        if place == _END_OF_LIST:
            break
        row, page, code = place & 15, page + (code >> 7), code & 0x7F
        if row == 13 and code < 0x40:  # no object, but a jump to this page
            page = code & 31
        x = page * 256 + (place & 0xF0)
        if row == 13 and code in (_FLAGPOLE, _AXE):
            goal = goal or x
        elif (row == 15 and code >> 4 == _EXIT_PIPE) or (row < 12 and code == _WATER_PIPE):
            way_out = x
    return Lengths(goal or way_out or max(x, 1), x)
