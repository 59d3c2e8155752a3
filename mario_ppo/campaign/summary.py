"""Figures over seeds: the interquartile mean, with a stratified bootstrap interval (Agarwal et al., 2021)."""

from collections.abc import Sequence

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array

FEWEST_SEEDS = 10  # with fewer, a bootstrap's interval misses the true value far more often than it claims

_RESAMPLES = 2000


def interquartile_mean(stages: Sequence[Array]) -> Array:
    """The mean of the middle half of the runs, which a few lucky or failed ones do not move.

    Each stage has its seeds' figures along the last axis, and weighs the same however many they are.
    """
    values = np.concatenate(stages, axis=-1)
    weights = np.concatenate([np.full(each.shape[-1], 1 / each.shape[-1] / len(stages)) for each in stages])
    order, trimmed = np.argsort(values), len(weights) // 4 / len(weights)
    kept = np.diff(weights[order].cumsum(-1).clip(trimmed, 1 - trimmed), prepend=trimmed)
    return np.asarray(np.average(np.take_along_axis(values, order, -1), axis=-1, weights=kept))


def interval(stages: Sequence[Array]) -> list[float]:
    """The ends of the 95% interval. There are none if the seeds are too few, or too much alike to show a spread."""
    if min(map(len, stages)) < FEWEST_SEEDS:
        return []
    resampled = []
    for number, seeds in enumerate(stages):
        draws = randomness.uniform(randomness.key("bootstrap", number), np.arange(_RESAMPLES * len(seeds)))
        resampled.append(np.take(seeds, (draws * len(seeds)).astype(int)).reshape(_RESAMPLES, -1))
    low, high = np.percentile(interquartile_mean(resampled), [2.5, 97.5])
    return [] if np.isclose(low, high) else [float(low), float(high)]
