"""The times of the rows to come, which go on at the stream's usual step."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.lengths import DAY
from seenbefore.io.times.cells import read_cell
from seenbefore.io.times.reading import EARLIEST, LATEST, Kind
from seenbefore.io.times.timeline import Timeline

if TYPE_CHECKING:
    import polars as pl

_MONTH = 365.25 * DAY / 12


class Schedule(NamedTuple):
    seconds: Floats
    """NaN if the stream has not had two different times."""
    offset: float
    step: float


def schedule(timeline: Timeline, steps: int, latest: Any) -> Schedule:
    """`latest` is the last row's time as it was given, which has the zone's offset."""
    last, step, has_clock = timeline.settled_time, timeline.step, timeline.reading.has_clock
    if timeline.reading.kind is Kind.TIME_OF_DAY or math.isnan(step):
        return Schedule(np.full(steps, np.nan), 0.0, np.nan)
    offset, ahead = read_cell(latest, timeline.reading)[1], np.arange(1, steps + 1)
    if not timeline.tells_season(last):
        offset += timeline.clock["shift"]
    # Clock times are to the microsecond, and the difference of two has lost its last digits.
    step = (round(step, 6) or step) if has_clock else step
    months = round(step / _MONTH)
    if has_clock and months and abs(step - months * _MONTH) < 2 * DAY:
        times = timeline.recent_times
        last_two = np.append(times[times < last][-1:], last) + offset
        return Schedule(_by_months(last_two, months * ahead) - offset, offset, step)
    return Schedule(last + step * ahead, offset, step)


def _by_months(last_two: Floats, months: Any) -> Floats:
    """The same day of later months, or their last days if the stream keeps to those."""
    starts = (last_two // DAY).astype(np.int64).astype("M8[D]").astype("M8[M]")

    def in_seconds(month: Any) -> Floats:
        return np.asarray(month.astype("M8[D]").astype(np.int64) * float(DAY))

    from_end = last_two - in_seconds(starts + 1)
    if (from_end >= -DAY).all():
        return np.asarray(in_seconds(starts[-1] + months + 1) + from_end[-1])
    return np.asarray(in_seconds(starts[-1] + months) + last_two[-1] - in_seconds(starts[-1]))


def as_times(seconds: NDArray[Any], kind: Kind) -> "pl.Series":
    """Times that are NaN or outside the calendar are null."""
    import polars as pl

    if kind in (Kind.NUMBER, Kind.NONE):
        return pl.Series(seconds)
    seconds = np.where((seconds >= EARLIEST) & (seconds < LATEST), seconds, np.nan)
    microseconds = pl.Series(np.round(seconds * 1e6), nan_to_null=True).cast(pl.Int64)
    if kind in (Kind.LOCAL, Kind.UNIVERSAL):
        return microseconds.cast(pl.Datetime("us", "UTC" if kind is Kind.UNIVERSAL else None))
    if kind is Kind.TIME_OF_DAY and not ((seconds < 0) | (seconds >= DAY)).any():
        return (microseconds * 1000).cast(pl.Time)
    return microseconds.cast(pl.Duration("us"))
