"""Ghosts: other runs through the same stage, each drawn into the picture as a pale Mario."""

import colorsys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import Bytes
from mario_ppo.emulator.roms import cartridge
from mario_ppo.game import memory
from mario_ppo.game.replay import Playback, Replay
from mario_ppo.viewing.drawing import MARGIN, WHITE, Colour, beside, blank_panel, write
from mario_ppo.viewing.filming import Shot, ending

_SCREEN_PIXEL = 0x071C  # with memory.SCREEN_PAGE, the x of the screen's left edge
_SPRITES = slice(0x0204, 0x0224)  # Mario's: four rows of two. Each has a y, a tile, attributes and an x
_MIRRORED, _UPSIDE_DOWN = 0x40, 0x80  # bits of the attributes
_TILES = 0x10000  # they follow the program in the cartridge
_SHADES = np.array([0, 0.8, 1, 0.4])  # for each of a tile's colours. The first is no colour
_COVER = 0.75


class Pose(NamedTuple):
    area: bytes
    x: int
    y: int
    """From the top of the screen."""

    sprites: Bytes

    @classmethod
    def read(cls, ram: Bytes) -> "Pose":
        x, y = _number(ram, memory.X_PAGE, memory.X_PIXEL), _number(ram, memory.Y_PAGE, memory.Y_PIXEL) - 256
        return cls(ram[list(memory.AREA_DATA)].tobytes(), x, y, ram[_SPRITES].reshape(8, 4).copy())


def _number(ram: Bytes, page: int, pixel: int) -> int:
    return int(ram[page]) * 256 + int(ram[pixel])


def verdict(outcome: str, seconds: float, x: int) -> str:
    """How a run ended, in words that follow its name."""
    if outcome == "cleared":
        return f"cleared it in {seconds:.2f} s"
    return {"died": "died", "left_stage": "warped"}.get(outcome, "stopped") + f" at x={x}"


class Ghost:
    """Plays its replay once, and keeps Mario's pose in every frame."""

    def __init__(self, name: str, replay: Replay, backend: Backend) -> None:
        self.name, self.replay = name, replay
        playback = Playback(replay, backend)
        ram = playback.consoles.emulator.ram[0]
        self.poses = [Pose.read(ram) for _ in playback]
        self.frames, self.result = len(self.poses), playback.result
        self.poses += [Pose.read(ram) for _ in ending(playback.consoles)]

        planes = np.frombuffer(cartridge(replay.stage.rom).read(_TILES, 256 * 16), np.uint8).reshape(256, 2, 8, 1)
        bits = np.unpackbits(planes, axis=3)
        self._tiles = bits[:, 0] + 2 * bits[:, 1]

    @property
    def verdict(self) -> str:
        return verdict(self.result.outcome, self.frames / self.replay.frame_rate, self.result.x)

    def draw(self, picture: Bytes, pose: Pose, screen_x: int, colour: Colour) -> None:
        figure = np.zeros((32, 16), np.uint8)
        for sprite, (_, tile, attributes, _) in enumerate(pose.sprites.tolist()):
            top, left = sprite // 2 * 8, sprite % 2 * 8
            down, across = (-1 if attributes & flip else 1 for flip in (_UPSIDE_DOWN, _MIRRORED))
            figure[top : top + 8, left : left + 8] = self._tiles[tile, ::down, ::across]
        rows, columns = figure.nonzero()
        ys, xs = rows + pose.y + 1, columns + pose.x - screen_x  # the console draws a sprite one line down
        seen = (ys >= 0) & (ys < picture.shape[0]) & (xs >= 0) & (xs < picture.shape[1])
        paint = _SHADES[figure[rows, columns][seen], None] * colour
        picture[ys[seen], xs[seen]] = _COVER * paint + (1 - _COVER) * picture[ys[seen], xs[seen]]


def with_ghosts(shot: Shot, ghosts: Sequence[Ghost], followed: Ghost | None = None, note: str = "") -> Bytes:
    """Adds each ghost, and a panel that says how it is doing. `followed` is the one whose run the picture shows."""
    picture, mario = shot.picture.copy(), Pose.read(shot.ram)
    frame, screen_x = max(shot.number - 1, 0), _number(shot.ram, memory.SCREEN_PAGE, _SCREEN_PIXEL)
    lines = [(note, WHITE)] if note else []
    for place, ghost in enumerate(ghosts):
        pose = ghost.poses[frame] if frame < len(ghost.poses) else None
        lead = pose.x - mario.x if pose and pose.area == mario.area else None
        colour = _colour(place / len(ghosts))
        if ghost is followed:
            colour, status = WHITE, "Mario"
        elif pose and lead is not None:
            ghost.draw(picture, pose, screen_x, colour)
            status = f"{abs(lead)} {'ahead' if lead >= 0 else 'behind'}"
        else:
            status = "in another area"
        lines.append((f"{ghost.name}: {ghost.verdict if shot.number >= ghost.frames else status}", colour))

    panel = blank_panel()
    for place, (line, colour) in enumerate(lines):
        write(panel, line, MARGIN, 30 + 26 * place, colour)
    return beside(picture, panel)


def _colour(share: float) -> Colour:
    """Round the wheel of hues from yellow, all of them pale enough to be read."""
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(share + 1 / 6, 0.6, 1))
    return red, green, blue
