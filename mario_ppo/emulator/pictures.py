"""What a policy is shown, made from whole pictures: those of nes-py, or of any other emulator."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mario_ppo.emulator import native_is_built
from mario_ppo.emulator.interface import SCREEN_HEIGHT, SCREEN_WIDTH, Bytes, Indices, Sampling

_MOST_SCROLL = 16  # pixels
_COMPARED = SCREEN_WIDTH - _MOST_SCROLL  # the columns further right may just have come into view
_SCROLL_LINE_PITCH = 8  # the scrolling is measured on every eighth line
_TEAR_COST = 8  # the differences that a line's own scrolling must save


def moved(earlier: Bytes, now: Bytes) -> Bytes:
    """255 where `now` differs from `earlier`, and 0 elsewhere."""
    differs = np.stack([now[:, :_COMPARED] != earlier[:, s : s + _COMPARED] for s in range(_MOST_SCROLL + 1)])
    counts = differs.sum(axis=2)
    usual = int(counts[:, ::_SCROLL_LINE_PITCH].sum(axis=1).argmin())
    # A picture holds parts of two passes of the beam, which may have scrolled by a little more or less.
    scrolls = np.clip([usual, usual - 1, usual + 1], 0, _MOST_SCROLL)
    costs = counts[scrolls] + np.array([[0], [_TEAR_COST], [_TEAR_COST]])
    marks = np.zeros_like(now)
    marks[:, :_COMPARED] = 255 * differs[scrolls[costs.argmin(axis=0)], np.arange(len(now))]
    return marks


def _colours_centre(lines: Bytes, sampling: Sampling) -> Indices | None:
    found = np.argwhere(np.isin(lines, sampling.colours))[:, ::-1]
    return np.asarray((found.sum(0) + len(found) // 2) // len(found)) if len(found) else None


def _shapes_centre(lines: Bytes, sampling: Sampling) -> Indices | None:
    found = []
    for number, shape in enumerate(sampling.shapes):
        patches = sliding_window_view(lines, shape.pixels.shape)
        y, x = np.nonzero(patches[..., 1, 0] != patches[..., 1, 1])
        fits = (patches[y, x] == patches[y, x, 1][:, shape.pixels // 2]) | (shape.pixels == 0)
        found += [(y[i] + 1, x[i], number) for i in np.flatnonzero(fits.all(axis=(1, 2)))]
    if not found:
        return None
    top, left, number = min(found)
    return np.add((left, top), sampling.shapes[number].centre)


def _centre(now: Bytes, earlier: Bytes, sampling: Sampling, top: int) -> Indices:
    """The pictures' lines begin at `top`."""
    for find, lines in (_colours_centre, now), (_shapes_centre, now), (_colours_centre, earlier):
        if (centre := find(lines, sampling)) is not None:
            return centre
    return np.subtract(sampling.centre, (0, top))


def _sample(lines: Bytes, sampling: Sampling, centre: Indices) -> Indices:
    x, y = np.moveaxis(sampling.offsets + centre, -1, 0)
    inside = (x >= 0) & (x < SCREEN_WIDTH) & (y >= 0) & (y < len(lines))
    return np.asarray(((lines[y * inside, x * inside] * inside).sum(-1) + 2) // 4)


class PlainScreens:
    """In NumPy alone. It is the reference that the C must match."""

    def __init__(self, count: int) -> None:
        self._earlier = np.zeros((count, SCREEN_HEIGHT, SCREEN_WIDTH), np.uint8)

    def colours(self, consoles: Indices) -> Bytes:
        raise NotImplementedError

    def shaded(self, consoles: Indices, shades: bytes, top: int, bottom: int, cell: int) -> Bytes:
        rows = (bottom - top) // cell
        full = np.frombuffer(shades, np.uint8).take(self.colours(consoles)[:, top : top + rows * cell])
        strips = full.reshape(len(consoles), rows, cell, SCREEN_WIDTH).sum(2, dtype=np.uint16)
        sums = sum(strips[..., column::cell] for column in range(cell))
        return np.asarray((sums + cell * cell // 2) // (cell * cell), np.uint8)

    def sampled(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        pictures = np.empty((len(consoles), *sampling.offsets.shape[:2]), np.uint8)
        for picture, lines in zip(pictures, self.colours(consoles)[:, top:bottom], strict=True):
            picture[:] = _sample(np.frombuffer(shades, np.uint8)[lines], sampling, _centre(lines, lines, sampling, top))
        return pictures

    def remember(self, consoles: Indices) -> None:
        self._earlier[consoles] = self.colours(consoles)

    def sampled_with_motion(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        pictures = np.empty((len(consoles), 2, *sampling.offsets.shape[:2]), np.uint8)
        for index, lines in enumerate(self.colours(consoles)[:, top:bottom]):
            both = lines, self._earlier[consoles[index], top:bottom]
            (now, earlier), centre = np.frombuffer(shades, np.uint8).take(both), _centre(*both, sampling, top)
            pictures[index] = [_sample(each, sampling, centre) for each in (now, moved(earlier, now))]
        return pictures


class GivenScreens(PlainScreens):
    """Screens that show whatever `source` gives. It is asked only when a picture is needed."""

    def __init__(self, count: int, source: Callable[[Indices], Bytes]) -> None:
        super().__init__(count)
        self._source, self._in_c = source, native_is_built()

    def colours(self, consoles: Indices) -> Bytes:
        return self._source(consoles)

    def sampled_with_motion(self, consoles: Indices, shades: bytes, top: int, bottom: int, sampling: Sampling) -> Bytes:
        if not self._in_c:
            return super().sampled_with_motion(consoles, shades, top, bottom, sampling)
        from mario_ppo.emulator import _core

        pictures = np.empty((len(consoles), 2, *sampling.offsets.shape[:2]), np.uint8)
        request = shades, top, bottom, *sampling.for_core, self._earlier[consoles], pictures
        _core.sample_pictures(np.ascontiguousarray(self.colours(consoles)), *request)
        return pictures
