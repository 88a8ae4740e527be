"""One time at once, for `update` and for lists. It gives to the bit what a column of such times would."""

import datetime
import math
import re
from functools import lru_cache
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.lengths import HOUR
from seenbefore._utils.limits import MAX_TIME
from seenbefore.io.times.numbers import of_numbers, of_usual_number
from seenbefore.io.times.reading import EARLIEST, LATEST, Kind, Parsed, Reading, in_seconds

Cell = tuple[float, float, Reading]  # The fields of `Parsed`, for one time.

_EPOCH = datetime.datetime(1970, 1, 1)
_UNIVERSAL_EPOCH = _EPOCH.replace(tzinfo=datetime.UTC)
_ISO = re.compile(
    r"[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:Z|[-+]\d\d:?\d\d)?)?", re.ASCII
)
_DATED = re.compile(r"(.*\d),? (\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d{1,6})?))?(?: ?([ap])m)?", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d{1,18}(?:\.\d+)?", re.ASCII)
_MAY_BE_TIME = re.compile(r"[^a-z]|[a-z]{3}|[hq][1-4].?[0-9]{4}", re.IGNORECASE)


class Label(NamedTuple):
    """A time that is only to be shown."""

    given: Any


def read_cell(time: Any, reading: Reading) -> Cell:
    kind = type(time)
    if kind is int or kind is float:
        return _of_number(time, reading)
    if kind is datetime.datetime:
        return _of_datetime(time, reading)
    if isinstance(time, str):
        return _of_text(time, reading)
    if kind is np.datetime64 and type(item := time.item()) is datetime.datetime:
        return _of_datetime(item, reading)
    return _of_other(time, reading)


def _first(parsed: Parsed) -> Cell:
    return parsed.seconds.item(), np.asarray(parsed.offsets).item(), parsed.reading


def _of_number(number: Any, reading: Reading) -> Cell:
    if not -MAX_TIME <= number <= MAX_TIME:
        return math.nan, 0.0, reading
    if usual := of_usual_number(number, reading):
        return usual[0], 0.0, reading.of_kind(usual[1])
    return _first(of_numbers(np.array([float(number)]), reading))


def _of_datetime(time: datetime.datetime, reading: Reading) -> Cell:
    if (offset := time.utcoffset()) is None:
        cell = (time - _EPOCH).total_seconds(), 0.0, reading.of_kind(Kind.LOCAL)
    else:
        seconds = (time - _UNIVERSAL_EPOCH).total_seconds()
        cell = seconds, offset.total_seconds(), reading.of_kind(Kind.UNIVERSAL)
    return cell if EARLIEST <= cell[0] < LATEST else (math.nan, 0.0, reading)


def _of_other(time: Any, reading: Reading) -> Cell:
    if isinstance(time, np.datetime64 | np.timedelta64):
        kind = Kind.LOCAL if isinstance(time, np.datetime64) else Kind.LENGTH
        seconds = in_seconds(np.array([time])).item()
        return seconds, 0.0, reading if math.isnan(seconds) else reading.of_kind(kind)
    if isinstance(time, np.ndarray) and time.size == 1:
        return read_cell(None if np.ma.is_masked(time) else time.flat[0], reading)
    if hasattr(time, "to_pydatetime"):  # Of pandas, whose missing time is unequal to itself.
        is_time = time == time and datetime.MINYEAR <= time.year <= datetime.MAXYEAR
        return _of_datetime(time.to_pydatetime(False), reading) if is_time else (math.nan, 0.0, reading)
    if isinstance(time, datetime.datetime):
        return _of_datetime(time, reading)
    if isinstance(time, datetime.date):
        return _of_datetime(datetime.datetime.combine(time, datetime.time()), reading)
    if hasattr(time, "to_timedelta64"):  # Of pandas, which may be longer than any of Python's.
        return _of_other(time.to_timedelta64(), reading)
    if isinstance(time, datetime.timedelta):
        return time.total_seconds(), 0.0, reading.of_kind(Kind.LENGTH)
    if isinstance(time, datetime.time):
        moment = datetime.datetime.combine(_EPOCH, time, None)
        return (moment - _EPOCH).total_seconds(), 0.0, reading.of_kind(Kind.TIME_OF_DAY)
    if isinstance(time, Number) and not isinstance(time, bool | complex):
        return _of_number(float(time), reading)  # type: ignore[arg-type]
    is_missing = time is None or isinstance(time, Label)
    return (math.nan, 0.0, reading) if is_missing else _of_text(str(time), reading)


def _of_text(text: str, reading: Reading) -> Cell:
    """The usual spellings have short ways, since a call to Polars takes as long as a thousand rows."""
    if _ISO.fullmatch(text):
        try:
            return _of_datetime(datetime.datetime.fromisoformat(text), reading)
        except ValueError:
            return _by_polars(text, reading)
    if _NUMBER.fullmatch(text):
        return _of_number(float(text), reading)
    if (dated := _DATED.fullmatch(text)) and int(dated[2]) <= (12 if dated[5] else 23):
        date, hour, minute, second, half = dated.groups("0")
        midnight, _, reading = _by_polars(f"{date} 00:00", reading)
        hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half in "pP")
        microseconds = round(float(second.replace(",", ".")) * 1e6)
        return ((midnight + hours * HOUR + int(minute) * 60) * 1e6 + microseconds) / 1e6, 0.0, reading
    return _by_polars(text, reading) if _MAY_BE_TIME.match(text) else (math.nan, 0.0, reading)


@lru_cache(maxsize=256)
def _by_polars(text: str, reading: Reading) -> Cell:
    from seenbefore.io.times.text import read_text

    return _first(read_text([text], reading))
