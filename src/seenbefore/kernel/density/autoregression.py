"""One channel regressed on its own past, in each lane.

The scatter of the centred lags, latest first, is a factor (see `factor`), with one more row of slopes
for the channel itself. Each of those is on what more recent lags leave unexplained, so dropping one lag
leaves the others' slopes right.
"""

from typing import NamedTuple

from seenbefore.base.compiling import inlined, outlined
from seenbefore.kernel.simd import factor
from seenbefore.kernel.simd.lanes import Lanes, at_most, lanes, largest, store, where
from seenbefore.kernel.simd.memory import LANES, Records, array_of, record

LAGS = array_of("lags", record(mean=LANES, value=LANES, pivot=LANES, residual=LANES, gain=LANES))


class Pace(NamedTuple):
    """How one row moves a running mean and scatter."""

    share: Lanes  # Of the way from the mean to the row.
    weight: Lanes  # Of the row's squared distance.
    keep: Lanes  # Of the scatter so far.


@inlined
def predict(lags: Records, slopes: Records, chance: Lanes) -> tuple[Lanes, Lanes]:
    """The next value's distance from its mean, and its leverage, by the lags that explain over `chance`."""
    for lag in range(len(lags)):
        store(lags[lag].residual, lanes(lags[lag].value) - lanes(lags[lag].mean))
    factor.substitute(lags, slopes)
    shift, leverage = lanes(0.0), lanes(0.0)
    for lag in range(len(lags)):
        slope, pivot = lanes(slopes[factor.row_start(len(lags)) + lag].value), lanes(lags[lag].pivot)
        residual = where(slope * pivot * slope < chance, 0.0, lanes(lags[lag].residual))
        shift += slope * residual
        leverage += residual * residual / pivot
    # Lags far beyond any that it has learned from say nothing, and their products could overflow.
    return where(leverage < factor.FARTHEST, shift, 0.0), at_most(leverage, factor.FARTHEST)


@outlined
def _start_again(lags: Records, slopes: Records, spoiled: Lanes, rounding: float) -> None:
    """Give the spoiled lanes lags that explain nothing yet, and are as wide as the latest ones."""
    scatter = lanes(rounding)
    for lag in range(len(lags)):
        distance = lanes(lags[lag].value) - lanes(lags[lag].mean)
        scatter += distance * distance
    for lag in range(len(lags)):
        store(lags[lag].pivot, where(spoiled > 0.0, scatter, lanes(lags[lag].pivot)))
    factor.clear_slopes(slopes, spoiled > 0.0)


@inlined
def learn(lags: Records, slopes: Records, distance: Lanes, pace: Pace, rounding: float) -> None:
    """Learn from a value at `distance` from its mean. Rounding keeps the pivots of a constant above zero."""
    for lag in range(len(lags)):
        # A weight of zero is not enough to keep an overflow out of a lane that learns nothing.
        residual = where(pace.share > 0.0, lanes(lags[lag].value) - lanes(lags[lag].mean), 0.0)
        store(lags[lag].residual, residual)
        store(lags[lag].mean, lanes(lags[lag].mean) + pace.share * residual)
        store(lags[lag].pivot, lanes(lags[lag].pivot) + pace.weight * rounding)
    spoiled = factor.absorb(lags, slopes, pace.weight, pace.keep)
    factor.absorb_row(lags, slopes, len(lags), distance)
    if len(lags) and largest(spoiled) > 0:
        _start_again(lags, slopes, spoiled, rounding)


@inlined
def shift(lags: Records, value: Lanes) -> None:
    for lag in range(len(lags)):
        older = lanes(lags[lag].value)
        store(lags[lag].value, value)
        value = older
