"""A grid of what is around Mario, read from RAM. It holds only what is on the screen."""

import numpy as np

from mario_ppo.base.batch import Array
from mario_ppo.emulator.interface import SCREEN_WIDTH, Bytes
from mario_ppo.game import memory
from mario_ppo.game.causes import ENEMY_NAMES

PLANES = "solid", "danger", "prize", "mario"
CELL, SIZE, MARIOS_COLUMN = 8, 32, 10
"""The pixels of a cell, the cells of each side, and the column that Mario's left edge is in."""

_SOLID, _DANGER, _PRIZE, _MARIO = range(len(PLANES))
_NOTHING = -1

# The game keeps two pages of blocks, each with 13 rows of 16, and the first row lies below the status bar.
_BLOCK, _ROWS, _TOP = 16, 13, 32
_BLOCK_PLANES = np.full(256, _SOLID)
_BLOCK_PLANES[[0x00, 0x5F, 0x60]] = _NOTHING  # air, and the two hidden blocks
_BLOCK_PLANES[[0x24, 0x25, 0x26, 0xC2, 0xC3, 0xC5]] = _PRIZE  # the flagpole, a vine, coins and the axe

_FIREBARS = np.array([kind for kind, name in ENEMY_NAMES.items() if name == "firebar"])
_ENEMY_PLANES = np.full(256, _NOTHING)
_ENEMY_PLANES[list(ENEMY_NAMES)] = _DANGER
_ENEMY_PLANES[_FIREBARS] = _NOTHING  # they have no box
_ENEMY_PLANES[0x24:0x2D], _ENEMY_PLANES[0x2E] = _SOLID, _PRIZE  # lifts, and power-ups

_OFF_SCREEN = 0xFF
_EDGES = np.arange(SIZE) * CELL


def tiles(ram: Bytes) -> Bytes:
    """From a row of RAM for each console to consoles x planes x rows x columns, with 255 where a plane's thing is."""
    screen = ram[:, memory.SCREEN_PAGE].astype(int) * 256 + ram[:, memory.SCREEN_PIXEL]
    mario = ram[:, memory.X_PAGE].astype(int) * 256 + ram[:, memory.X_PIXEL]
    lefts = mario[:, None] + _EDGES - MARIOS_COLUMN * CELL  # of each column, in the area
    on_screen = lefts - screen[:, None]
    grid = _blocks(ram, lefts + CELL // 2) | _bodies(ram, on_screen)
    _add_firebars(grid, ram, lefts[:, 0])
    is_shown = (on_screen > -CELL // 2) & (on_screen < SCREEN_WIDTH - CELL // 2)
    return np.asarray((grid & is_shown[:, None, None]) * np.uint8(255))


def _blocks(ram: Bytes, xs: Array) -> Array:
    pages, columns = np.divmod(xs // _BLOCK % 32, 16)
    places = memory.BLOCKS + (pages * _ROWS * 16 + columns)[:, None] + 16 * np.arange(_ROWS)[:, None]
    planes = np.full((len(ram), 1, SIZE, SIZE), _NOTHING, np.int8)
    blocks = _BLOCK_PLANES[ram[np.arange(len(ram))[:, None, None], places]]
    planes[:, 0, _TOP // CELL : (_TOP + _ROWS * _BLOCK) // CELL] = blocks.repeat(_BLOCK // CELL, axis=1)
    return np.asarray(planes == np.arange(len(PLANES), dtype=np.int8)[:, None, None])


def _bodies(ram: Bytes, lefts: Array) -> Array:
    """Whatever moves has a box on the screen, by which the game tells what touches what."""

    def slots(first: int, count: int = memory.ENEMY_SLOTS) -> Bytes:
        return ram[:, first : first + count]

    is_alive = (slots(memory.ENEMY_PRESENT) > 0) & (slots(memory.ENEMY_STATE) & memory.DEFEATED == 0)
    is_hammer = slots(memory.MISSILE_STATE, memory.MISSILE_SLOTS) & memory.IS_HAMMER > 0
    planes = np.hstack(
        [
            np.where(slots(memory.Y_PAGE, 1) == 1, _MARIO, _NOTHING),
            np.where(is_alive, _ENEMY_PLANES[slots(memory.ENEMY_KIND)], _NOTHING),
            np.full((len(ram), 2), _NOTHING),  # Mario's own fireballs
            np.where(is_hammer, _DANGER, _NOTHING),
        ]
    )
    left, top, right, bottom = (
        slots(memory.BOXES, 4 * planes.shape[1]).reshape(len(ram), -1, 4, 1).transpose(2, 0, 1, 3)
    )
    across = (left < lefts[:, None] + CELL) & (right > lefts[:, None]) & (left != _OFF_SCREEN)
    down = (top < _EDGES + CELL) & (bottom > _EDGES)
    by_plane = down.swapaxes(1, 2)[:, None] & (planes[:, None, None] == np.arange(len(PLANES))[:, None, None])
    return np.asarray(by_plane.astype(np.float32) @ across[:, None].astype(np.float32) > 0)


def _add_firebars(grid: Array, ram: Bytes, lefts: Array) -> None:
    kinds, present = (ram[:, first:][:, : memory.ENEMY_SLOTS] for first in (memory.ENEMY_KIND, memory.ENEMY_PRESENT))
    for console, slot in np.argwhere((kinds >= _FIREBARS[0]) & (kinds <= _FIREBARS[-1]) & (present == 1)):
        addresses = memory.X_PAGE + 1, memory.X_PIXEL + 1, memory.Y_PIXEL + 1, memory.FIREBAR_ANGLE
        page, x, y, angle = ram[console, np.add(addresses, slot)].tolist()
        balls, turn = np.arange(12 if kinds[console, slot] == _FIREBARS[-1] else 6), angle * np.pi / 16
        columns = np.floor((page * 256 + x + 4 - lefts[console]) / CELL + balls * np.sin(turn)).astype(int)
        rows = np.floor((y + 4) / CELL - balls * np.cos(turn)).astype(int)
        is_inside = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < SIZE)
        grid[console, _DANGER, rows[is_inside], columns[is_inside]] = True
