"""The quiet period and the warm-up, each in rows or in time."""

import datetime
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.defaults import ALERT_WARM_UP_ROWS
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import DAY, seconds_in
from seenbefore.events.protocols import RunLike
from seenbefore.io.times.reading import Kind

# Slow streams, such as daily ones, are warm after this long, if they have had these rows.
_WARM_SECONDS, _WARM_ROWS = 28 * DAY, 50


class Moment(NamedTuple):
    row: int
    time: float | None
    """In seconds, if the row has a time."""


class Period(NamedTuple):
    length: float
    is_time: bool

    def spans(self, start: Moment, now: Moment) -> bool:
        if not self.is_time:
            return now.row <= start.row + self.length
        return start.time is not None and now.time is not None and abs(now.time - start.time) <= self.length


def checked_period(name: str, length: Any) -> Period:
    if type(length) is int and length >= 0:  # Asked for each run, and so for each key of a feed's block.
        return Period(length, False)
    if isinstance(length, str | datetime.timedelta | np.timedelta64):
        return Period(seconds_in(f"the {name}", length), is_time=True)
    if not (isinstance(length, Integral) and int(length) >= 0):
        raise InputError(
            f"the {name} must be a whole number of rows, 0 or more, or a time like 10m, not {length!r}"
        )
    return Period(int(length), is_time=False)


def seconds_of(run: RunLike, are_needed: bool) -> Floats:
    if run.stamps is not None and not run.stamps.is_unread:
        return run.stamps.seconds
    if are_needed and not np.isnan(run.values).all():
        raise InputError(
            "the alerts' quiet period or warm-up is a length of time, and the rows have no times"
        )
    return np.broadcast_to(np.nan, len(run))


def first_warm_row(run: RunLike, seconds: Floats, warm_up: Period | None) -> int:
    """The run's end if it has none. `warm_up` is None for "auto"."""
    end = run.first_row + len(run)
    if warm_up is None:
        has_clock = run.stamps is not None and run.stamps.reading.kind is not Kind.NUMBER
        if run.first_row >= ALERT_WARM_UP_ROWS or not has_clock or run.origin is None:
            return ALERT_WARM_UP_ROWS
        aged = first_warm_row(run, seconds, Period(_WARM_SECONDS, is_time=True))
        return min(max(aged, _WARM_ROWS), ALERT_WARM_UP_ROWS)
    if not warm_up.is_time:
        return int(warm_up.length)
    if run.origin is None:  # It has learned no time: these rows have none, or are only being scored.
        return end if np.isnan(seconds).all() else 0
    is_warm = np.abs(seconds - run.origin) >= warm_up.length
    return run.first_row + int(is_warm.argmax()) if is_warm.any() else end
