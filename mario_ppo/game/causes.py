"""Why an episode ended, and how much of the level it covered. Both are read from the game itself."""

import functools

from mario_ppo.emulator.interface import Bytes
from mario_ppo.game import memory
from mario_ppo.game.consoles import Outcome

ENEMY_NAMES = {
    **dict.fromkeys((0x00, 0x01, 0x03, 0x04), "koopa"),
    0x02: "buzzy-beetle",
    0x05: "hammer-bro",
    0x06: "goomba",
    0x07: "blooper",
    **dict.fromkeys((0x08, 0x33), "bullet-bill"),
    **dict.fromkeys((0x09, 0x0E, 0x0F, 0x10), "paratroopa"),
    **dict.fromkeys((0x0A, 0x0B, 0x14), "cheep-cheep"),
    0x0C: "podoboo",
    0x0D: "piranha-plant",
    0x11: "lakitu",
    0x12: "spiny",
    0x15: "bowser-flame",
    **dict.fromkeys(range(0x1B, 0x20), "firebar"),
    0x2D: "bowser",
}
"""By the number that the game gives each kind."""

_DEFEATED, _KICKED = 0x20, 0x80  # bits of an enemy's state
_IS_HAMMER = 0x80  # a bit of a missile's state; without it, the missile is a coin that flies from a block


def cause_of(ram: Bytes, outcome: Outcome, stalled: bool) -> str | None:
    """From a console's RAM at the episode's last frame. `stalled` says that it was cut short for making no progress.

    A clear has no cause, nor has an episode that was cut short while Mario was getting on.
    """
    if outcome != Outcome.DIED:
        return {Outcome.LEFT_STAGE: "warp", Outcome.UNFINISHED: "stall" if stalled else None}.get(outcome)
    if ram[memory.CLOCK_RAN_OUT]:
        return "time"
    if ram[memory.PLAYER_STATE] == memory.DYING:
        return _killer(ram)
    return "pit" if ram[memory.Y_PAGE] > 1 else "stall"  # the game itself has hung


def _killer(ram: Bytes) -> str:
    """The game marks the enemy or the hammer that touches Mario. Only a firebar hurts him without a mark."""
    names = []
    for slot in range(memory.ENEMY_SLOTS):
        name, state = ENEMY_NAMES.get(int(ram[memory.ENEMY_KIND + slot])), ram[memory.ENEMY_STATE + slot]
        if name and ram[memory.ENEMY_PRESENT + slot] and not state & _DEFEATED:
            if ram[memory.ENEMY_TOUCHES + slot] & 1 and name != "firebar":
                return "shell" if name in ("koopa", "buzzy-beetle") and state & _KICKED else name
            names.append(name)
    for slot in range(memory.MISSILE_SLOTS):
        if ram[memory.MISSILE_STATE + slot] & _IS_HAMMER and ram[memory.MISSILE_TOUCHES + slot]:
            return "hammer"
    return "firebar" if "firebar" in names else "unknown"


def share_reached(cartridge: bytes, first_area: int, furthest: int, outcome: Outcome) -> float:
    """`first_area` is `Facts.area` where the level begins, and `furthest` is the greatest x that Mario had there.

    Bonus rooms add nothing. Only a clear gives 1.
    """
    return 1.0 if outcome == Outcome.CLEARED else min(furthest / area_length(cartridge, first_area), 0.99)


_HEADER_BYTES, _FIRST_ADDRESS = 16, 0x8000  # of a .nes file, and of its program
_END_OF_LIST, _FLAGPOLE, _AXE, _WATER_PIPE, _EXIT_PIPE = 0xFD, 0x41, 0x42, 0x09, 0x4


@functools.lru_cache(64)
def area_length(cartridge: bytes, area: int) -> int:
    """Pixels to the flagpole, the axe or the pipe that leads out. `area` is the address of the list of its objects."""
    start = area - _FIRST_ADDRESS + _HEADER_BYTES
    objects = cartridge[start : start + 256]
    page, column, way_out = 0, 0, 0
    for place, code in zip(objects[::2], objects[1::2], strict=False):
        if place == _END_OF_LIST:
            break
        row, page, code = place & 15, page + (code >> 7), code & 0x7F
        if row == 13 and code < 0x40:
            page = code & 31
        column = page * 16 + (place >> 4)
        if row == 13 and code in (_FLAGPOLE, _AXE):
            return column * 16
        if (row == 15 and code >> 4 == _EXIT_PIPE) or (row < 12 and code == _WATER_PIPE):
            way_out = column
    return max(way_out or column, 1) * 16
