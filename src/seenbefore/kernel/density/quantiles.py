"""Quantiles of a mixture of Student-t distributions."""

import math

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.base.compiling import compiled, inlined

_NEGLIGIBLE_WEIGHT = 1e-12
_TOLERANCE = 1e-9
_MOST_STEPS = 400


@inlined
def _lower_tail(t: float, degrees: float) -> float:
    """P(T < t), by Hill's transformation to a normal (CACM algorithm 395)."""
    y = (degrees - 0.5) * math.log1p(t * t / degrees)
    b = 48 * (degrees - 0.5) ** 2
    z = (((((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3) / b + 1) * math.sqrt(y)
    return 0.5 * math.erfc(-math.copysign(z, t) / math.sqrt(2))


@inlined
def _lower_quantile(weights: Floats, degrees: Floats, means: Floats, scales: Floats, level: float) -> float:
    """Secant steps on the logarithm of the tail, bisecting whenever one leaves the bracket."""
    leader = weights.argmax()
    x, step = means[leader], scales[leader]
    if step == 0:  # A channel that has not varied.
        return float(x)
    low, high, previous, previous_error = -np.inf, np.inf, np.nan, np.nan
    for _ in range(_MOST_STEPS):
        below = 1e-300
        for index in range(len(weights)):
            if weights[index] > _NEGLIGIBLE_WEIGHT:
                below += weights[index] * _lower_tail((x - means[index]) / scales[index], degrees[index])
        error = math.log(below / level)
        if abs(error) < _TOLERANCE:
            break
        low, high = (low, x) if error > 0 else (x, high)
        guess = x - error * (x - previous) / (error - previous_error)
        if math.isinf(high - low):
            step *= 2
            guess = guess if low < guess < high and abs(guess - x) < step else x - math.copysign(step, error)
        elif not low < guess < high or abs(error) > 0.5 * abs(previous_error):
            guess = 0.5 * (low + high)
        if guess == x:
            break
        previous, previous_error, x = x, error, guess
    return float(x)


@compiled
def mixture_quantiles(
    weights: Floats, degrees: Floats, means: Floats, scales: Floats, level: float
) -> Floats:
    """Weights and degrees are (row, component); means and scales are (row, channel, component)."""
    # An upper quantile is the mirror image's lower one, where the tail has its full precision.
    sign = 1.0 if level <= 0.5 else -1.0
    result, mirrored = np.empty(means.shape[:2]), np.empty(means.shape[2])
    for row in range(means.shape[0]):
        for channel in range(means.shape[1]):
            for index in range(len(mirrored)):
                mirrored[index] = sign * means[row, channel, index]
            tail = min(level, 1 - level)
            found = _lower_quantile(weights[row], degrees[row], mirrored, scales[row, channel], tail)
            result[row, channel] = sign * found
    return result
