"""A channel's forecast as a table: its mean, and then its quantiles at fixed levels."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seenbefore._utils.checks import Floats

_NORMAL = NormalDist()
_SCORES = np.linspace(-3.75, 3.75, 31)
LEVELS = np.array(list(map(_NORMAL.cdf, _SCORES)))
SHARES = np.gradient(LEVELS) / np.gradient(LEVELS).sum()
"""The probability that lies about each level."""
_LEAST_REPEATS, _LEAST_CAP = 5, 20


def at_levels(table: Floats, levels: ArrayLike) -> Floats:
    """(level, ...) from (mean then `LEVELS`, ...). Between two of those it is Gaussian."""
    scores = list(map(_NORMAL.inv_cdf, np.ravel(levels).tolist()))
    places = np.interp(scores, _SCORES, np.arange(len(_SCORES)))
    below = np.minimum(places.astype(int), len(_SCORES) - 2)
    parts = (places - below).reshape(-1, *[1] * (table.ndim - 1))
    return np.asarray(table[1 + below] + parts * (table[2 + below] - table[1 + below]))


def of_outcomes(values: Floats, weights: Floats) -> Floats:
    order = values.argsort()
    below = (weights[order].cumsum() - weights[order] / 2) / weights.sum()
    return np.append(np.average(values, weights=weights), np.interp(LEVELS, below, values[order]))


class Support(NamedTuple):
    """What each channel's values have kept to."""

    lowest: Floats
    highest: Floats
    is_whole: NDArray[np.bool_]

    def respected(self, quantiles: Floats) -> Floats:
        """The channels are the last axis."""
        quantiles = np.clip(quantiles, self.lowest, self.highest)
        return np.where(self.is_whole, np.round(quantiles), quantiles)


def cap(highest: float, values: Floats, is_whole: bool) -> float:
    """A channel is capped if its highest value is 100% or has often come. In a small count that is chance."""
    is_small_count = is_whole and highest < _LEAST_CAP
    has_repeated = np.count_nonzero(values == highest) >= _LEAST_REPEATS
    return highest if (highest in (1, 100) or has_repeated) and not is_small_count else np.inf


def is_flag(values: Floats, rows: int) -> bool:
    """From a sample of so many rows, none above 1: whether a Poisson count would often have been 2 by now."""
    zeros, ones = np.count_nonzero(values == 0), np.count_nonzero(values == 1)
    # Such a count has ones² / (2 zeros) twos.
    has_many_ones = ones >= _LEAST_REPEATS and rows * ones**2 >= _LEAST_REPEATS * 2 * zeros * len(values)
    return bool(has_many_ones and zeros + ones == len(values))
