"""How far each channel's value is from what was expected, in units of the usual error.

A lane is a channel. It has three expectations: its last value, a quick level and a slow one. A step shows
against the first, and a departure that lasts against the others, which move along with the season. The slow
level is the expectation that users are shown, and the running mean of the departures from it is the shift.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined
from seenbefore.kernel.simd.elementary import clip_lanes, log, within
from seenbefore.kernel.simd.fields import BIT, COUNT, FINITE, POSITIVE, VALUE, VARIANCE, Field
from seenbefore.kernel.simd.lanes import (
    Lanes,
    absolute,
    any_lane,
    at_least,
    at_most,
    is_number,
    lanes,
    sqrt,
    store,
    where,
)
from seenbefore.kernel.simd.memory import LANES, Record, record

_QUICK_ROWS, _SHIFT_ROWS, SLOW_ROWS = 4.0, 16.0, 128.0
# A level moves as if no value were further than this many usual errors, so it does not chase an incident.
_PULL = 2.0
# The usual error is mostly that of the long run, or an incident would soon look usual. The recent part
# makes the score more sensitive in calm hours.
_LONG_RUN, _RECENT_ROWS, _RECENT_SHARE = 2000.0, 48.0, 0.3
# The smoothed residual carries over half its last value, capped at this so that a wild value soon fades.
_MOST_CARRIED = 16.0
_FARTHEST = 1e6
# A time of day may be this much calmer than usual. Steps are excused only where it is far wilder.
_LEAST_SPREAD, _WILD_SPREAD = 0.5, 3.0
_DEVIATION = math.sqrt(math.pi / 2)  # A Gaussian's standard deviation, in usual errors.
# Added to values and errors, so that nothing decays into slow subnormal numbers.
TRACE = 1e-140

# The current row of eight channels.
READINGS = record(
    given=LANES,
    value=LANES,  # Less the inputs' effect.
    seasonal=LANES,  # What the season expects. NaN without one.
    spread=LANES,  # The errors at this time of the season, in usual ones.
    is_signed=LANES,
    is_judged=Field(LANES, BIT),  # One, or zero for a value that is missing or among a channel's first.
    is_trusted=Field(LANES, BIT),  # Also zero for a value that is not known and is not being learned.
)
EXPECTATION = record(
    value=Field(LANES, FINITE),
    before=Field(LANES, FINITE),  # What it was for the current row.
    unit=Field(LANES, POSITIVE, first=TRACE),  # The usual error.
    errors=Field(LANES, VARIANCE),  # Their sum in that unit, since it was last tuned.
    long_run_error=Field(LANES, VARIANCE),
    recent_error=Field(LANES, VARIANCE),
)
DEPARTURE = record(
    smoothed_residual=Field(LANES, COUNT),  # About one for an ordinary row.
    shift=Field(LANES, FINITE, restart=0),  # In usual errors.
    latest_shift=Field(LANES, FINITE, restart=0),  # The same, over two rows.
    seasonal=Field(LANES, first=math.nan),  # At the row before.
    given=Field(LANES, VALUE),  # The last value that was judged, as it came. A stuck sensor repeats it.
    most=Field(LANES, COUNT),  # An error is learned as at most this many usual ones.
    count=Field(LANES, COUNT, "anomaly.count"),  # The values that have been learned.
    # Since the units were last tuned: the values that were judged, those trusted, and the sum of their steps.
    judged=Field(LANES, COUNT),
    trusted=Field(LANES, COUNT),
    travel=LANES,
    least_error=LANES,  # That of rounding.
    last=EXPECTATION,
    quick=EXPECTATION,
    slow=EXPECTATION,
)


@inlined
def start(departure: Record, lane: int, level: float, error: float) -> None:
    for expectation in (departure.last, departure.quick, departure.slow):
        expectation.value[lane], expectation.unit[lane] = level + TRACE, error + TRACE
        expectation.long_run_error[lane] = expectation.recent_error[lane] = error


@inlined
def resume(departure: Record, lane: int, value: float, seasonal: float) -> None:
    """After a break, the values just before it say nothing of this one."""
    departure.last.value[lane] = departure.quick.value[lane] = value + TRACE
    change = seasonal - departure.seasonal[lane]
    departure.slow.value[lane] += change if change == change else 0.0
    departure.smoothed_residual[lane], departure.seasonal[lane] = 0.0, seasonal


@inlined
def _meet(departure: Record, expectation: Record, readings: Record, error: Lanes) -> Lanes:
    """The square of an error in usual ones."""
    ratio = at_most(absolute(error) / lanes(expectation.unit), _FARTHEST)
    learned = lanes(readings.is_trusted) * at_most(ratio, lanes(departure.most))
    store(expectation.errors, lanes(expectation.errors) + learned)
    return ratio * ratio


@inlined
def _follow(level: Record, value: Lanes, change: Lanes, rate: Lanes) -> Lanes:
    """Move a level with the season and then towards the value. Returns its error."""
    expected, reach = lanes(level.value) + change, _PULL * lanes(level.unit)
    error = value - expected
    store(level.before, expected)
    store(level.value, expected + rate * within(error, reach))
    return error


@inlined
def slow_unit(departure: Record) -> Lanes:
    """The slow level's usual error, which a recent incident has not widened."""
    return at_least(lanes(departure.slow.long_run_error), lanes(departure.least_error)) + TRACE


@inlined
def _shift(departure: Record, readings: Record, error: Lanes) -> None:
    """What follows a season and cannot be negative, as traffic does, falls by ratios and not by amounts."""
    unit, expected = slow_unit(departure) * lanes(readings.spread), lanes(departure.slow.before)
    is_ratio = is_number(lanes(readings.seasonal)) & (lanes(readings.is_signed) == 0.0) & (error < 0.0)
    if any_lane(is_ratio):
        ratio = at_least((lanes(readings.value) + unit) / (expected + unit), 1 / _FARTHEST)
        error = where(is_ratio & ~(lanes(readings.value) < 0.0), (expected + unit) * log(ratio), error)
    size, is_judged = within(error / unit, _FARTHEST) + TRACE, lanes(readings.is_judged)
    latest, shift = lanes(departure.latest_shift), lanes(departure.shift)
    latest = where(is_judged > 0.0, 0.5 * (size + within(latest, _MOST_CARRIED / 2)), latest)
    shift += is_judged * (1 / _SHIFT_ROWS) * (size - shift)
    store(departure.latest_shift, latest)
    # It is over as soon as the latest values are back.
    store(departure.shift, clip_lanes(shift, at_most(latest, 0.0) - 1.0, at_least(latest, 0.0) + 1.0))


@inlined
def spread_of(seasonal_spread: Lanes) -> Lanes:
    return where(is_number(seasonal_spread), at_least(seasonal_spread, _LEAST_SPREAD), 1.0)


@inlined
def step(departure: Record, readings: Record, row: Record) -> None:
    """Set the smoothed residual and the shift, and move on. Without learning, the slow level stays."""
    value, last = lanes(readings.value) + TRACE, lanes(departure.last.value)
    is_judged, trust = lanes(readings.is_judged), lanes(readings.is_trusted)
    seasonal = lanes(readings.seasonal)
    change, has_season = seasonal - lanes(departure.seasonal), is_number(seasonal)
    # A season that has just begun to help sets the slow level, which then takes a whole season to move.
    start = where(has_season & ~is_number(change), seasonal - lanes(departure.slow.value), 0.0)
    change = where(is_number(change), change, 0.0)
    rows = where(has_season, max(SLOW_ROWS, row.season_rows), SLOW_ROWS)
    rate = trust * float(row.learning) / at_most(lanes(departure.count) + 1.0, rows)
    quick = _follow(departure.quick, value, change, trust * (1 / _QUICK_ROWS))
    slow = _follow(departure.slow, value, change + start, rate)
    _shift(departure, readings, slow)
    squares = (
        _meet(departure, departure.last, readings, value - last)
        + _meet(departure, departure.quick, readings, quick)
        + _meet(departure, departure.slow, readings, slow)
    )
    residual = sqrt(squares * (1 / 3)) / at_least(lanes(readings.spread) * (1 / _WILD_SPREAD), 1.0)
    residual = 0.5 * (residual + at_most(lanes(departure.smoothed_residual), _MOST_CARRIED))
    store(departure.smoothed_residual, where(is_judged > 0.0, residual, lanes(departure.smoothed_residual)))
    store(departure.last.value, where(is_judged > 0.0, value, last))
    store(departure.seasonal, seasonal)
    store(departure.judged, lanes(departure.judged) + is_judged)
    store(departure.trusted, lanes(departure.trusted) + trust)
    given = where(is_judged > 0.0, lanes(readings.given), lanes(departure.given))
    store(departure.travel, lanes(departure.travel) + absolute(given - lanes(departure.given)))
    store(departure.given, given)


@inlined
def tune(departure: Record, learning: bool) -> None:
    """Take the latest errors into the units. None is under the error of rounding, so a flicker is near."""
    fresh, least = lanes(departure.trusted), lanes(departure.least_error) + TRACE
    share, taught = 1.0 / at_least(lanes(departure.count) + fresh, 1.0), 1.0 if learning else 0.0
    slowly, quickly = at_least(share, 1 / _LONG_RUN) * taught, at_least(share, 1 / _RECENT_ROWS)
    for expectation in (departure.last, departure.quick, departure.slow):
        errors = lanes(expectation.errors) * lanes(expectation.unit) + fresh * TRACE
        long_run, recent = lanes(expectation.long_run_error), lanes(expectation.recent_error)
        long_run += slowly * (errors - fresh * long_run)
        recent += quickly * (errors - fresh * recent)
        store(expectation.long_run_error, long_run)
        store(expectation.recent_error, recent)
        store(expectation.unit, at_least(long_run + _RECENT_SHARE * (recent - long_run), least))
        store(expectation.errors, 0.0)
    store(departure.count, lanes(departure.count) + fresh * taught)
    for sums in (departure.judged, departure.trusted, departure.travel):
        store(sums, 0.0)


@inlined
def of_slow_level(departure: Record, readings: Record, lane: int) -> tuple[float, float]:
    """What was expected of the current value, and the standard deviation about that."""
    unit = max(departure.slow.long_run_error[lane], departure.least_error[lane]) + TRACE
    return departure.slow.before[lane], _DEVIATION * unit * readings.spread[lane]


@inlined
def of_quick_level(departure: Record, lane: int) -> tuple[float, float]:
    return departure.quick.before[lane], _DEVIATION * departure.quick.unit[lane]


@inlined
def shown(departure: Record, readings: Record, is_ordinary: bool) -> tuple[Lanes, Lanes]:
    """The figures of the slow level, or for an ordinary row those of a quick one that is twice as narrow."""
    slow, quick = slow_unit(departure) * lanes(readings.spread), lanes(departure.quick.unit)
    is_quick = (2.0 if is_ordinary else np.inf) * quick < slow
    level = where(is_quick, lanes(departure.quick.before), lanes(departure.slow.before))
    return level, _DEVIATION * where(is_quick, quick, slow)
