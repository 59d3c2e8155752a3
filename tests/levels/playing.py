"""Levels on the real game."""

import uuid
from pathlib import Path

import numpy as np

from mario_ppo.emulator.roms import cartridge
from mario_ppo.game import memory
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.stages import Stage
from mario_ppo.levels.encoding import encode
from mario_ppo.levels.patches import ips_patch
from mario_ppo.levels.text import level_text

ONLY = np.array([0])
BLOCKS, NEXT_PAGE, NEXT_COLUMN = 0x0500, 0x0725, 0x0726  # two pages of 13 x 16 tiles, and the column to be built next
ENEMY_PAGE, ENEMY_X, ENEMY_Y = 0x006E, 0x0087, 0x00CF


def stage_of(level, rom="smb"):
    return Stage(0, 0, rom, "my.level", level_text(level))


def patched_stage(level, rom, path):
    """Applies the level's IPS patch as an emulator does, and writes the game to `path`."""
    patch = ips_patch(encoded := encode(level))
    assert patch.startswith(b"PATCH")
    image, rest = bytearray(cartridge(rom).image), patch[5:]
    while rest != b"EOF":
        at, size = int.from_bytes(rest[:3]), int.from_bytes(rest[3:5])
        image[at : at + size], rest = rest[5 : 5 + size], rest[5 + size :]
    path.write_bytes(image)
    return Stage(encoded.world, encoded.number, str(path))


def fly_over(level, rom, folder):
    """Gives the game's tile at each (column, row), and the (kind, column, y) at which each enemy has appeared.

    Enemies stand still, and those that walk, swim or fly are taken away once Mario could have killed them.
    """
    consoles = Consoles("native", 1)
    consoles.start(0, patched_stage(level, rom, Path(folder, f"{uuid.uuid4()}.nes")))  # cartridges are cached by path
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
