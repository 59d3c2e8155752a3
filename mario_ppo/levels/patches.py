"""A level as an IPS patch, which any emulator can lay over the player's own cartridge."""

from mario_ppo.emulator.interface import WINDOW_SIZE, WINDOW_START
from mario_ppo.levels.encoding import Encoded

_FILE_START = 0x8000 - 16  # the address that the first byte of a .nes file would have
_MIDWAY_PAGES = 0x91BD
_ON_START = 0x82DD  # six bytes that load the world of the last game if A is held. The next ones begin that world
_SPARE = WINDOW_START + WINDOW_SIZE  # it held levels that nothing leads to now


def ips_patch(encoded: Encoded) -> bytes:
    """It has nothing of the game in it, and fits the European and US releases and The Lost Levels."""
    changes = {
        _ON_START: b"\x20" + _SPARE.to_bytes(2, "little") + b"\xea" * 3,  # JSR _SPARE, and three NOPs
        _MIDWAY_PAGES: bytes(16),
        WINDOW_START: encoded.window,
        _SPARE: bytes([0xA9, encoded.number - 1, 0x8D, 0x5C, 0x07, 0xA9, encoded.world - 1, 0x60]),  # LDA STA LDA RTS
    }
    records = ((address - _FILE_START).to_bytes(3) + len(new).to_bytes(2) + new for address, new in changes.items())
    return b"PATCH" + b"".join(records) + b"EOF"
