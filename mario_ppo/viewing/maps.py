"""Maps of where episodes went and how they ended, drawn on a level's panorama."""

import collections
import functools
import io
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mario_ppo.base.batch import Array
from mario_ppo.base.files import write_atomically
from mario_ppo.emulator import Backend
from mario_ppo.emulator.interface import SCREEN_HEIGHT
from mario_ppo.evaluation.scoring import Played, Score
from mario_ppo.game.stages import Stage
from mario_ppo.viewing.panorama import Area, panorama

MOST_LEVELS = 32
CLEARED = "cleared"
Level = TypeVar("Level")

_WIDEST, _NARROWEST = 1792, 768  # pixels of a row; a longer area goes on in the next
_BAND, _BAR, _GAP, _LINE = 64, 16, 12, 26  # pixels: the strip of bars below a row, one bar, a margin, a line of text
_SPOT_WIDTH, _NAMED_SPOTS = 64, 8
_PAPER, _INK, _FAINT, _GREEN = "#ffffff", "#1c1c20", "#9a9aa4", "#35c94a"
_COLOURS = "#ff2d2d #ffe119 #f032e6 #3fe0f0 #ff9a1f #a05cff #ffb3cf #ffffff #9a6324 #469990 #808000 #000075 #a9a9a9"


class Ending(NamedTuple):
    label: str
    """The cause, or else the outcome."""

    area: int
    """0 stands for the first."""

    x: int
    y: int


class Spot(NamedTuple):
    """Failures with one cause, close together."""

    members: list[int]
    """Their places in the list of endings, from left to right."""

    @property
    def typical(self) -> int:
        return self.members[len(self.members) // 2]


def hot_spots(endings: Sequence[Ending]) -> list[Spot]:
    """The commonest first. Each failure is in one."""
    kinds = collections.defaultdict(list)
    for index in sorted(range(len(endings)), key=lambda index: endings[index].x):
        if endings[index].label != CLEARED:
            kinds[endings[index].label, endings[index].area].append(index)
    spots = []
    for members in kinds.values():
        while members:
            xs = np.array([endings[index].x for index in members])
            counts = np.searchsorted(xs, xs + _SPOT_WIDTH) - np.arange(len(xs))
            densest = slice(counts.argmax(), counts.argmax() + counts.max())
            spots.append(Spot(members[densest]))
            del members[densest]
    return sorted(spots, key=lambda spot: -len(spot.members))


@functools.cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _on_picture(x: Array | int, y: Array | int) -> tuple[Array, Array]:
    """The middle of a small Mario, kept in sight if he is above or below the screen."""
    return np.add(x, 8), np.clip(np.subtract(y, 256 - 24), 6, SCREEN_HEIGHT - 8)


class _Drawing:
    def __init__(self, areas: Sequence[Area], endings: Sequence[Ending], paths: Sequence[Array]) -> None:
        self._paths = paths
        self._endings = [each._replace(area=each.area or areas[0].number) for each in endings]
        self._spots = hot_spots(self._endings)[:_NAMED_SPOTS]
        self._counts = collections.Counter(each.label for each in endings)
        failures = (label for label, _ in self._counts.most_common() if label != CLEARED)
        self._colours = dict(zip(failures, itertools.cycle(_COLOURS.split()))) | {CLEARED: _GREEN}
        self._bars = collections.defaultdict[tuple[int, int], list[str]](list)
        for each in self._endings:
            if each.label != CLEARED:
                self._bars[each.area, (each.x + 8) // _BAR * _BAR].append(each.label)

    def legend(self, title: str, width: int) -> Image.Image:
        entries = [(f"{label} {count}", self._colours[label]) for label, count in self._counts.most_common()]
        image = Image.new("RGB", (width, _LINE * (len(entries) + 1)), _PAPER)
        pen, y = ImageDraw.Draw(image), _LINE // 2
        pen.text((0, y), title, _INK, font(20), "lm")
        x = pen.textlength(title, font(20)) + 2 * _GAP
        for text, colour in entries:
            if x + (length := 3 * _GAP + pen.textlength(text, font(18))) > width:
                x, y = 0, y + _LINE
            pen.ellipse((x, y - 6, x + 12, y + 6), colour, _INK)
            pen.text((x + 18, y), text, _INK, font(18), "lm")
            x += length
        return image.crop((0, 0, width, y + _LINE // 2))

    def piece(self, area: Area) -> Image.Image:
        """A stretch of the level, and below it a bar for the failures in each block's width."""
        image = Image.new("RGB", (area.picture.shape[1], SCREEN_HEIGHT + _BAND), _PAPER)
        image.paste(Image.fromarray(area.picture))
        pen = ImageDraw.Draw(image, "RGBA")
        self._draw_paths(pen, area)
        self._draw_bars(pen, area)
        for each in self._endings:
            if area.holds(each.area, each.x + 8):
                x, y = map(int, _on_picture(each.x - area.left, each.y))
                pen.ellipse((x - 5, y - 5, x + 5, y + 5), self._colours[each.label], "black")
        self._name_spots(pen, area)
        return image

    def _draw_paths(self, pen: ImageDraw.ImageDraw, area: Area) -> None:
        white = 255, 255, 255, max(round(255 / math.sqrt(len(self._paths) or 1)), 40)
        for path in self._paths:
            areas, xs, ys = path.T
            leaps = np.flatnonzero((np.diff(areas) != 0) | (np.abs(np.diff(xs)) > 128)) + 1  # pipes and mazes
            points = np.stack(_on_picture(xs - area.left, ys), axis=1)
            for stretch, numbers in zip(np.split(points, leaps), np.split(areas, leaps), strict=True):
                if numbers[0] == area.number:
                    pen.line(stretch.ravel().tolist(), white, 2 if len(self._paths) < 4 else 1)

    def _draw_bars(self, pen: ImageDraw.ImageDraw, area: Area) -> None:
        floor, most = SCREEN_HEIGHT + _BAND - 20, max(map(len, self._bars.values()), default=1)
        width = area.picture.shape[1]
        pen.line((0, floor, width, floor), _FAINT)
        for x in range(-area.left % 256, width - 32, 256):
            pen.line((x, floor, x, floor + 8), _FAINT)
            pen.text((x + 4, floor + 2), f"x={area.left + x}", _INK, font(14))
        for (number, x), labels in self._bars.items():
            bottom, left = float(floor), x - area.left
            for label, count in collections.Counter(labels).most_common() if area.holds(number, x) else ():
                top = bottom - count / most * (floor - SCREEN_HEIGHT - 4)
                pen.rectangle((left, top - 1, left + _BAR - 1, bottom), self._colours[label], _INK)
                bottom = top

    def _name_spots(self, pen: ImageDraw.ImageDraw, area: Area) -> None:
        taken: list[tuple[float, float, int]] = []
        for spot in self._spots:
            if not area.holds((typical := self._endings[spot.typical]).area, typical.x + 8):
                continue
            text, (x, y) = f"{typical.label} {len(spot.members)}", _on_picture(typical.x - area.left, typical.y)
            half = pen.textlength(text, font(16)) / 2 + 5
            middle = min(max(float(x), half), area.picture.shape[1] - half)
            row = next(
                row
                for row in itertools.count()
                if not any(row == other and abs(middle - at) < half + room for at, room, other in taken)
            )
            taken.append((middle, half, row))
            top, colour = 4 + 24 * row, self._colours[typical.label]
            pen.line((int(x), top + 20, int(x), int(y) - 5), colour)
            pen.rounded_rectangle((middle - half, top, middle + half, top + 21), 4, _INK, colour)
            pen.text((middle, top + 11), text, _PAPER, font(16), "mm")


def _rows(areas: Sequence[Area], width: int) -> Iterator[list[Area]]:
    """The areas as text is set: one after another, and cut only if longer than a row."""
    row: list[Area] = []
    for area in areas:
        for first in range(0, area.picture.shape[1], width):
            piece = Area(area.number, area.left + first, area.picture[:, first : first + width])
            if sum(each.picture.shape[1] + _GAP for each in row) + piece.picture.shape[1] > width:
                yield row
                row = []
            row.append(piece)
    yield row


def stacked(images: Sequence[Image.Image], margin: int = 0) -> Image.Image:
    size = max(each.width for each in images), sum(each.height + margin for each in images)
    whole, top = Image.new("RGB", (size[0] + 2 * margin, size[1] + margin), _PAPER), margin
    for image in images:
        whole.paste(image, (margin, top))
        top += image.height + margin
    return whole


def level_map(areas: Sequence[Area], title: str, endings: Sequence[Ending], paths: Sequence[Array] = ()) -> Image.Image:
    """Each of the `paths` has rows of area, x and y."""
    length, drawing = sum(area.picture.shape[1] + _GAP for area in areas), _Drawing(areas, endings, paths)
    width = max(math.ceil(length / math.ceil(length / _WIDEST) / _BAR + 1) * _BAR, _NARROWEST)
    images = [drawing.legend(title, width)]
    for row in _rows(areas, width):
        images.append(image := Image.new("RGB", (width, SCREEN_HEIGHT + _BAND), _PAPER))
        left = 0
        for piece in map(drawing.piece, row):
            image.paste(piece, (left, 0))
            left += piece.width + _GAP
    return stacked(images, _GAP // 2)


def encoded(image: Image.Image, kind: str = "png") -> bytes:
    content = io.BytesIO()
    image.save(content, kind, compress_level=2, quality=95)  # the first is for PNG, the second for PDF
    return content.getvalue()


def hardest(endings: Mapping[Level, Sequence[Ending]], count: int) -> list[Level]:
    """Those with the most failures, in the order given."""
    worst = sorted(endings, key=lambda level: -sum(each.label != CLEARED for each in endings[level]))[:count]
    return [level for level in endings if level in worst]


def by_level(scores: Sequence[Score]) -> dict[Stage, list[Played]]:
    """The episodes of scores that were traced."""
    levels = collections.defaultdict(list)
    for played in (each for score in scores for each in score.played):
        assert played.trace
        levels[played.trace.replay.stage].append(played)
    return levels


def ending_of(played: Played) -> Ending:
    assert played.trace
    return Ending(played.cause or played.outcome, *played.trace.path[-1].tolist())


def write_map(path: Path, scores: Sequence[Score], backend: Backend) -> None:
    levels, modes = by_level(scores), ", ".join(dict.fromkeys(score.mode for score in scores))
    endings, images = {stage: list(map(ending_of, played)) for stage, played in levels.items()}, []
    for stage in hardest(endings, MOST_LEVELS):
        count, paths = len(levels[stage]), [played.trace.path for played in levels[stage] if played.trace]
        title = f"{stage.title}: {count} episode{'s' * (count > 1)} ({modes})"
        images.append(level_map(panorama(stage, backend), title, endings[stage], paths))
    write_atomically(path, encoded(stacked(images), path.suffix.lower()[1:]))
