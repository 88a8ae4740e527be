"""One channel regressed on its own past, in each lane.

The scatter of the centred lags, latest first, is a factor (see `factor`), with one more row of slopes
for the channel itself. Each of those is on what more recent lags leave unexplained, so dropping one lag
leaves the others' slopes right.
"""

from typing import NamedTuple

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.simd import factor
from seenbefore.kernel.simd.fields import POSITIVE, VALUE, Field
from seenbefore.kernel.simd.lanes import Lanes, Mask, any_lane, at_most, lanes, store, where
from seenbefore.kernel.simd.memory import LANES, Records, record
from seenbefore.kernel.simd.spans import part

LAG = record(
    mean=Field(LANES, VALUE),
    value=Field(LANES, VALUE),
    pivot=Field(LANES, POSITIVE, first=1),
    residual=LANES,
    gain=LANES,
)


class Pace(NamedTuple):
    """How one row moves a running mean and scatter."""

    share: Lanes  # Of the way from the mean to the row.
    weight: Lanes  # Of the row's squared distance.
    keep: Lanes  # Of the scatter so far.


@inlined
def _slope(lags: Records, slopes: Records, lag: int) -> Lanes:
    return lanes(slopes[factor.row_start(len(lags)) + lag].value)


@inlined
def _explains(lags: Records, slopes: Records, lag: int, chance: Lanes) -> Mask:
    return _slope(lags, slopes, lag) * lanes(lags[lag].pivot) * _slope(lags, slopes, lag) > chance


@inlined
def predict(lags: Records, slopes: Records, chance: Lanes) -> tuple[Lanes, Lanes]:
    """The next value's distance from its mean, and its leverage, by the lags that explain over `chance`."""
    needed = len(lags)
    while needed and not any_lane(_explains(lags, slopes, needed - 1, chance)):
        needed -= 1
    for lag in range(needed):
        store(lags[lag].residual, lanes(lags[lag].value) - lanes(lags[lag].mean))
    factor.substitute(part(lags, 0, needed), slopes)
    shift, leverage = lanes(0.0), lanes(0.0)
    for lag in range(needed):
        residual = where(_explains(lags, slopes, lag, chance), lanes(lags[lag].residual), 0.0)
        shift += _slope(lags, slopes, lag) * residual
        leverage += residual * residual / lanes(lags[lag].pivot)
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
    if len(lags) and any_lane(spoiled > 0.0):
        _start_again(lags, slopes, spoiled, rounding)


@inlined
def shift(lags: Records, value: Lanes) -> None:
    for lag in range(len(lags)):
        older = lanes(lags[lag].value)
        store(lags[lag].value, value)
        value = older
