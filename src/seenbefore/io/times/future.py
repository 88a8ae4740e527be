"""The times of the rows to come, which keep to the stream's own days, hours and zone."""

import datetime
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.lengths import DAY, HOUR, MONTH, WEEK
from seenbefore.io.times.cells import read_cell
from seenbefore.io.times.holidays import are_holidays
from seenbefore.io.times.reading import EARLIEST, LATEST, Kind
from seenbefore.io.times.timeline import Timeline

if TYPE_CHECKING:
    import polars as pl

_FINEST, _WEEKS = HOUR / 4, 8  # The weekly timetable's slots, and how far back it looks.
# A slot is closed if it had rows in under this part of the weeks. Unless the open ones had rows this often,
# the stream is merely irregular.
_CLOSED, _REGULAR = 0.3, 0.85
_MOST_CANDIDATES = 1 << 21


class Schedule(NamedTuple):
    seconds: Floats
    """NaN if the stream has not had two different times."""
    offsets: Floats
    step: float


def schedule(timeline: Timeline, steps: int, latest: Any, earlier: Floats, holidays: str | None) -> Schedule:
    """`latest` is the last row's time as it was given. `earlier` has any local times known of rows."""
    last, step, ahead = timeline.settled_time, timeline.step, np.arange(1, steps + 1)
    if timeline.reading.kind is Kind.TIME_OF_DAY or math.isnan(step):
        return Schedule(np.full(steps, np.nan), np.zeros(steps), np.nan)
    offset = read_cell(latest, timeline.reading)[1]
    if not timeline.tells_season(last):
        offset, latest = offset + timeline.clock["shift"], None
    if not timeline.reading.has_clock:
        return Schedule(last + step * ahead, np.full(steps, offset), step)
    # Clock times are to the microsecond, and the difference of two has lost its last digits.
    step, zone, local = round(step, 6) or step, _Zone(latest, offset), last + offset
    step = round(step / DAY) * DAY if step > DAY - 2 * HOUR and _off_by(step, DAY) <= HOUR else step
    earlier = earlier if len(earlier) else timeline.recent_times + offset
    earlier = np.unique(np.append(earlier[earlier <= local], local))
    if (months := round(step / MONTH)) and abs(step - months * MONTH) < 3 * DAY:
        return Schedule(*zone.from_local(_by_months(earlier[-12:], months * ahead)), step)
    table = _Timetable.of(earlier, step, holidays)
    # Long steps go by the wall clock, unless the stamps are round only in UTC.
    is_local = table.step > HOUR and (local % min(table.step, DAY) == 0 or last % min(table.step, DAY) != 0)
    count = (
        steps if table.is_open is None else min(math.ceil(1.2 * steps + WEEK / table.step), _MOST_CANDIDATES)
    )
    while True:
        coming = table.step * np.arange(1, count + 1)
        seconds, offsets = zone.from_local(local + coming) if is_local else zone.from_universal(last + coming)
        if len(kept := np.flatnonzero(table.admits(seconds + offsets))[:steps]) == steps:
            return Schedule(seconds[kept], offsets[kept], table.step)
        count, table = (4 * count, table) if count < _MOST_CANDIDATES else (steps, _Timetable(step))


def _off_by(length: float, unit: float) -> float:
    return abs(length - round(length / unit) * unit)


class _Zone(NamedTuple):
    latest: Any
    offset: float

    def _offsets(self, seconds: Floats) -> Floats:
        zone = self.latest.tzinfo if isinstance(self.latest, datetime.datetime) else None
        if zone is None or isinstance(zone, datetime.timezone):
            return np.full(len(seconds), self.offset)
        slots, places = np.unique(seconds.clip(EARLIEST, LATEST) // _FINEST, return_inverse=True)
        found = (datetime.datetime.fromtimestamp(slot * _FINEST, zone).utcoffset() for slot in slots.tolist())
        return np.array([one.total_seconds() if one else 0.0 for one in found])[places]

    def from_universal(self, seconds: Floats) -> tuple[Floats, Floats]:
        return seconds, self._offsets(seconds)

    def from_local(self, local: Floats) -> tuple[Floats, Floats]:
        return self.from_universal(local - self._offsets(local - self._offsets(local - self.offset)))


class _Timetable(NamedTuple):
    """The slots of a week in which a stream has rows."""

    step: float
    is_open: NDArray[np.bool_] | None = None
    origin: float = 0.0
    """The middle of slot zero."""
    closed_on: str | None = None
    """The place whose holidays have no rows."""

    @classmethod
    def of(cls, times: Floats, step: float, holidays: str | None) -> "_Timetable":
        unit = (
            DAY if DAY < step < WEEK and step % DAY == 0 else step
        )  # As for Mondays, Wednesdays and Fridays.
        length = max(unit, _FINEST)
        if WEEK % length or length >= WEEK:
            return cls(step)
        origin, period = times[-1] if unit >= _FINEST else (length - unit) / 2, int(WEEK // length)
        seen = np.unique(np.round((times - origin) / length)).astype(np.int64)
        slots = np.arange(max(seen[0], seen[-1] + 1 - _WEEKS * period), seen[-1] + 1)
        # Under two weeks show only the hours of the day.
        period = period if len(slots) > 1.6 * period else int(DAY // length) * (DAY % length == 0)
        if period < 2 or len(slots) < 1.6 * period:
            return cls(step)
        has_rows, is_holiday = np.isin(slots, seen), are_holidays(holidays, origin + slots * length)
        weeks = np.bincount(slots[~is_holiday] % period, minlength=period)
        filled = np.bincount(slots[~is_holiday] % period, has_rows[~is_holiday], period)
        is_open = filled >= _CLOSED * weeks
        if not filled.any() or filled[is_open].sum() < _REGULAR * weeks[is_open].sum():
            return cls(step)
        every = np.arange(max(seen[0], seen[-1] - 400 * int(DAY // length)), seen[-1])
        due = every[is_open[every % period] & are_holidays(holidays, origin + every * length)]
        is_closed = len(due) > 0 and np.isin(due, seen).mean() < 0.5
        if is_open.all() and not is_closed:
            return cls(step)
        return cls(unit, is_open, origin, holidays if is_closed else None)

    def admits(self, times: Floats) -> NDArray[np.bool_]:
        if self.is_open is None:
            return np.ones(len(times), bool)
        slots = np.round((times - self.origin) / max(self.step, _FINEST)).astype(np.int64)
        return self.is_open[slots % len(self.is_open)] & ~are_holidays(self.closed_on, times)


def _by_months(times: Floats, ahead: Any) -> Floats:
    """The same day of later months, as far as they have it, or their first or last days or weekdays."""
    days = (times // DAY).astype(np.int64).astype("M8[D]")
    months = np.append(days.astype("M8[M]"), days[-1].astype("M8[M]") + ahead)
    firsts, lasts = months.astype("M8[D]"), (months + 1).astype("M8[D]") - 1
    usual = np.minimum(firsts + (days - firsts[: len(days)]).max(), lasts)
    rules = (lasts, usual, np.busday_offset(lasts, 0, "backward"), np.busday_offset(firsts, 0, "forward"))
    otherwise = np.minimum(firsts + (days[-1] - firsts[len(days) - 1]), lasts)
    found = next((rule for rule in rules if (rule[: len(days)] == days).all()), otherwise)
    return np.asarray(found[len(days) :].astype(np.int64) * DAY + times[-1] % DAY)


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
