"""What has moved between two pictures, once the scrolling of the screen is taken out. core/motion.c does the same."""

import numpy as np

from mario_ppo.emulator.interface import SCREEN_WIDTH, Bytes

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
