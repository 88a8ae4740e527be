"""The one recursion that forecasts from the seasonal history need."""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled


@compiled
def smoothed(table: Floats, span: float) -> Floats:
    """Each row's running mean over about `span` values. NaN counts for nothing, and gives NaN at first."""
    result, keep = np.empty(table.shape), 1 - 1 / max(span, 1.0)
    for row in range(table.shape[0]):
        mean, weight = np.nan, 0.0
        for column in range(table.shape[1]):
            value, weight = table[row, column], keep * weight
            if value == value:
                mean = mean + (value - mean) / (weight + 1) if weight else value
                weight += 1
            result[row, column] = mean
    return result
