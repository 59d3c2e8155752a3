"""Levels on the real game."""

import numpy as np

from mario_ppo.game import memory
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.stages import Layout, Stage
from mario_ppo.levels.encoding import encode

ONLY = np.array([0])
BLOCKS, NEXT_PAGE, NEXT_COLUMN = 0x0500, 0x0725, 0x0726  # two pages of 13 x 16 tiles, and the column to be built next
ENEMY_PAGE, ENEMY_X, ENEMY_Y = 0x006E, 0x0087, 0x00CF


def stage_of(level, rom="smb"):
    encoded = encode(level)
    return Stage(encoded.world, encoded.number, rom, Layout("level", encoded.window))


def patched(image, patch):
    """What an emulator makes of an IPS file."""
    assert patch[:5] == b"PATCH"
    image, rest = bytearray(image), patch[5:]
    while rest != b"EOF":
        at, size = int.from_bytes(rest[:3]), int.from_bytes(rest[3:5])
        image[at : at + size], rest = rest[5 : 5 + size], rest[5 + size :]
    return bytes(image)


def fly_over(level, rom):
    """Gives the game's tile at each (column, row), and the (kind, column, y) at which each enemy has appeared.

    Enemies stand still, and those that walk, swim or fly are taken away once Mario could have killed them.
    """
    consoles = Consoles("native", 1)
    consoles.start(0, stage_of(level, rom))
    ram, tiles, enemies, read = consoles.emulator.ram[0], {}, set(), 0
    while (left := int(ram[memory.SCREEN_PAGE]) * 256 + int(ram[memory.SCREEN_PIXEL])) < (level.goal - 14) * 16:
        ram[memory.X_PAGE], ram[memory.X_PIXEL] = divmod(left + 112, 256)
        ram[[memory.Y_PAGE, memory.Y_PIXEL, memory.Y_SPEED, memory.X_SPEED]] = 0, 128, 0, 0x28
        ram[[memory.PLAYER_STATE, memory.FLOAT_STATE, memory.FREEZE_TIMER]] = memory.PLAYING, memory.FALLING, 0xFF
        for column in range(read, read := int(ram[NEXT_PAGE]) * 16 + int(ram[NEXT_COLUMN]) - 1):
            first = BLOCKS + column // 16 % 2 * 208 + column % 16
            tiles |= {(column, row): tile for row, tile in enumerate(ram[first : first + 208 : 16].tolist())}
        consoles.run_frame(ONLY, np.zeros(1, np.uint8))
        for slot in np.flatnonzero(ram[memory.ENEMY_PRESENT :][:6] == 1):
            kind, x = int(ram[memory.ENEMY_KIND + slot]), int(ram[ENEMY_PAGE + slot]) * 256 + int(ram[ENEMY_X + slot])
            enemies.add((kind, x / 16, int(ram[ENEMY_Y + slot])))
            if kind < 0x12 and kind not in (0x0C, 0x0D) and x < left + 176:
                ram[memory.ENEMY_PRESENT + slot] = 0
    return tiles, enemies
