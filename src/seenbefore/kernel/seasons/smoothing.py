"""Exponential smoothing with a damped trend or a steady drift, for the forecasts' experts."""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled

DAMPING = 0.95
# A level moves as if no error were over this many usual ones, so that one odd day leaves little trace.
_PULL, _ERROR_ROWS = 4.0, 10.0


@compiled
def levels_and_trends(series: Floats, rate: float, trend_rate: float, drift: float) -> Floats:
    """Those after each value, as two rows. NaN before the first."""
    found, level, trend, usual, count = np.empty((2, len(series))), np.nan, 0.0, 0.0, 0
    for at in range(len(series)):
        trend *= DAMPING
        level += trend + drift
        if series[at] == series[at]:
            count += 1
            level = series[at] if count == 1 else level
            error, reach = series[at] - level, _PULL * usual if count > _ERROR_ROWS and usual > 0 else np.inf
            error = min(max(error, -reach), reach)
            usual += (abs(error) - usual) / min(max(count - 1, 1), _ERROR_ROWS)
            level, trend = level + max(rate, 1 / count) * error, trend + rate * trend_rate * error
        found[0, at], found[1, at] = level, trend
    return found
