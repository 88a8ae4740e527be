"""The loops of the forecasts: exponential smoothing, and robust means. They are compiled on first use."""

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled

DAMPING = 0.95
# A level moves as if no error were over this many usual ones, so that one odd day leaves little trace.
# This many such errors in a row are a new level.
_PULL, _ERROR_ROWS, _LASTING = 4.0, 10.0, 4
# A value this many mean distances from the rest keeps a quarter of its weight.
_DOUBTFUL = 2.0


@compiled
def levels_and_trends(series: Floats, rate: float, trend_rate: float, drift: float) -> Floats:
    """Those after each value, as two rows. NaN before the first."""
    found, level, trend, usual, count = np.empty((2, len(series))), np.nan, 0.0, 0.0, 0
    beyond = 0  # The errors in a row that were out of reach, with their sign.
    for at in range(len(series)):
        trend *= DAMPING
        level += trend + drift
        if series[at] == series[at]:
            count += 1
            level = series[at] if count == 1 else level
            error, reach = series[at] - level, _PULL * usual if count > _ERROR_ROWS and usual > 0 else np.inf
            beyond = (max(beyond, 0) + 1) * (error > reach) + (min(beyond, 0) - 1) * (error < -reach)
            if abs(beyond) == _LASTING:
                level, error, beyond = series[at], 0.0, 0
            error = min(max(error, -reach), reach)
            usual += (abs(error) - usual) / min(max(count - 1, 1), _ERROR_ROWS)
            level, trend = level + max(rate, 1 / count) * error, trend + rate * trend_rate * error
        found[0, at], found[1, at] = level, trend
    return found


@compiled
def smoothed(table: Floats, span: float) -> Floats:
    """Each column's running mean over about `span` values. NaN counts for nothing, and at first gives 0."""
    result, keep = np.empty(table.shape), 1 - 1 / max(span, 1.0)
    means, weights = np.zeros(table.shape[1]), np.zeros(table.shape[1])
    for row in range(len(table)):
        for column in range(table.shape[1]):
            value = table[row, column]
            weights[column] = keep * weights[column] + (value == value)
            means[column] += (value - means[column]) / weights[column] if value == value else 0.0
            result[row, column] = means[column]
    return result


@compiled
def doubting(table: Floats, weights: Floats, rounds: int) -> Floats:
    """Each row's weights, less for a value that is far from the others. They add up to one or zero."""
    trusted = weights.copy()
    for row in range(len(table)):
        values, given, own = table[row], weights[row], trusted[row]
        for done in range(rounds + 1):
            total = mean = distance = 0.0
            for at in range(len(own)):
                total, mean = total + own[at], mean + own[at] * values[at]
            if not total > 1e-300 or done == rounds:
                own *= 1 / total if total > 1e-300 else 0.0
                break
            for at in range(len(own)):
                distance += own[at] * abs(values[at] - mean / total)
            scale = 1 / (_DOUBTFUL * distance / total + 1e-9)
            for at in range(len(own)):
                own[at] = given[at] / (1 + ((values[at] - mean / total) * scale) ** 2) ** 2
    return trusted
