"""How a stream spells its times, and the numbers among those spellings."""

from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.base.lengths import DAY, HOUR
from seenbefore.base.limits import MAX_TIME

# From 1990 to 2100, in seconds. Smaller numbers are more often counts.
_UNIX_RANGE = (6.3e8, 4.1e9)
_UNIX_UNITS = {"unix s": 1.0, "unix ms": 1e3, "unix us": 1e6, "unix ns": 1e9}
# What makes a date in digits as long as 20240131140500. With hours alone it looks like a Unix time.
_DIGIT_UNITS = {"yyyymmdd": 1e6, "yyyymmddhhmm": 1e2, "yyyymmddhhmmss": 1.0}
PLAIN = "plain"


class Kind(StrEnum):
    NONE = "none"
    NUMBER = "number"
    LENGTH = "length"
    TIME_OF_DAY = "time of day"
    LOCAL = "local"
    """A date and time in an unknown zone."""
    UNIVERSAL = "universal"


class Reading(NamedTuple):
    """What one time cannot say by itself is settled by the first that can, and holds for the recording."""

    kind: Kind = Kind.NONE
    unit: str | None = None
    """Of times that are numbers."""
    day_first: bool | None = None

    @property
    def has_clock(self) -> bool:
        return self.kind in (Kind.LOCAL, Kind.UNIVERSAL)

    def of_kind(self, kind: Kind) -> Self:
        return self if kind is self.kind else self._replace(kind=kind)

    @classmethod
    def from_json(cls, saved: list[Any]) -> Self:
        kind, unit, day_first = saved
        if unit not in (None, PLAIN, *_UNIX_UNITS, *_DIGIT_UNITS) or day_first not in (None, True, False):
            raise ValueError("its times are spelled in an unknown way")
        return cls(Kind(kind), unit, day_first)


class Parsed(NamedTuple):
    seconds: Floats
    """NaN where there is no time. Plain numbers stand as they are."""
    offsets: Floats | float
    """What to add for the local time."""
    reading: Reading


def unread(length: int, reading: Reading) -> Parsed:
    return Parsed(np.full(length, np.nan), 0.0, reading)


def settled(seconds: Floats, offsets: Floats | float, reading: Reading, kind: Kind) -> Parsed:
    """Times of which none could be read say nothing of the stream's kind."""
    return Parsed(seconds, offsets, reading if np.isnan(seconds).all() else reading.of_kind(kind))


def of_numbers(numbers: Floats, reading: Reading) -> Parsed:
    is_time = np.abs(numbers) <= MAX_TIME
    if not is_time.any():
        return unread(len(numbers), reading)
    numbers = np.where(is_time, numbers, np.nan)
    unit = reading.unit or _unit_of(numbers[is_time.argmax()])
    reading = reading._replace(unit=unit)
    if unit in _DIGIT_UNITS:
        return Parsed(_of_digits(numbers * _DIGIT_UNITS[unit]), 0.0, reading.of_kind(Kind.LOCAL))
    divisor, kind = scaling(unit) or (1.0, Kind.NUMBER)
    return Parsed(numbers / divisor, 0.0, reading.of_kind(kind))


def scaling(unit: str | None) -> tuple[float, Kind] | None:
    """What to divide such numbers by, and what they then are. None where no division will do."""
    if unit == PLAIN:
        return 1.0, Kind.NUMBER
    return (_UNIX_UNITS[unit], Kind.UNIVERSAL) if unit in _UNIX_UNITS else None


def _unit_of(number: float) -> str:
    for unit, divisor in _UNIX_UNITS.items():
        if _UNIX_RANGE[0] <= number / divisor <= _UNIX_RANGE[1]:
            return unit
    for unit, factor in _DIGIT_UNITS.items():
        if number % 1 == 0 and np.isfinite(_of_digits(np.array([number * factor]))[0]):
            return unit
    return PLAIN


def _of_digits(digits: Floats) -> Floats:
    whole = np.where((digits >= 1900e10) & (digits < 2101e10), digits, 0).astype(np.int64)
    month, day, hour, minute, second = (whole // 100**place % 100 for place in range(4, -1, -1))
    months = (12 * (whole // 10**10 - 1970) + month - 1).astype("M8[M]")
    days = months.astype("M8[D]").astype(np.int64) + day - 1
    is_date = (month >= 1) & (month <= 12) & (days.astype("M8[D]").astype("M8[M]") == months)
    is_time = (hour <= 24) & (minute < 60) & (second <= 60)
    return np.where(is_date & is_time, days * DAY + hour * HOUR + minute * 60 + second, np.nan)


def in_seconds(times: Any) -> Floats:
    """NumPy's datetimes or timedeltas, to the microsecond."""
    kind, (unit, _) = times.dtype.kind, np.datetime_data(times.dtype)
    if kind == "m" and unit in ("Y", "M"):  # These have no one length.
        return np.full(times.shape, np.nan)
    seconds: Floats = times.astype(f"{kind}8[us]", copy=False).view(np.int64) / 1e6
    seconds[np.isnat(times)] = np.nan
    return seconds
