"""Figures over seeds: the interquartile mean, with a stratified bootstrap interval (Agarwal et al., 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array

_RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def interquartile_mean(values: Array) -> Array:
    """The mean of the middle half, along the last axis. A few lucky or failed runs do not move it."""
    count = values.shape[-1]
    return np.asarray(np.sort(values)[..., count // 4 : count - count // 4].mean(-1))


def estimate(stages: Sequence[Sequence[float]]) -> Estimate:
    """Each of `stages` holds one figure for each seed. The interval has a 95% chance of covering the true value."""
    resampled = []
    for number, seeds in enumerate(stages):
        draws = randomness.uniform(randomness.key("bootstrap", number), np.arange(_RESAMPLES * len(seeds)))
        resampled.append(np.take(seeds, (draws * len(seeds)).astype(int)).reshape(_RESAMPLES, -1))
    low, high = np.percentile(interquartile_mean(np.concatenate(resampled, axis=1)), [2.5, 97.5])
    return Estimate(float(interquartile_mean(np.concatenate(stages))), float(low), float(high))
