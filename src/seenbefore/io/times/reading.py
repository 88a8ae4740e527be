"""How a stream spells its times."""

from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np

from seenbefore._utils.checks import Floats

UNIX_UNITS = {"unix s": 1.0, "unix ms": 1e3, "unix us": 1e6, "unix ns": 1e9}
# What makes a date in digits as long as 20240131140500. With hours alone it looks like a Unix time.
DIGIT_UNITS = {"yyyymm": 1e8, "yyyymmdd": 1e6, "yyyymmddhhmm": 1e2, "yyyymmddhhmmss": 1.0}
EXCEL, PLAIN = "excel", "plain"
# The years 1 to 9999, less a day at each end for the zones. Python has no other datetimes.
EARLIEST, LATEST = -62_135_510_400.0, 253_402_214_400.0
# By the names that `time_unit` has for them.
UNITS = {unit.removeprefix("unix "): unit for unit in (*UNIX_UNITS, EXCEL, *DIGIT_UNITS, PLAIN)}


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
    is_stated: bool = False
    """Whether the user gave the unit. The other fields serve to check one that was guessed."""
    first: float | None = None
    reach: float | None = None
    """No plain number has been above this. None where they are known to be no clock's."""
    doubts: tuple[float, ...] = ()
    """The latest numbers that speak against the unit, while they are too few to change it."""

    @property
    def has_clock(self) -> bool:
        return self.kind in (Kind.LOCAL, Kind.UNIVERSAL)

    def of_kind(self, kind: Kind) -> Self:
        return self if kind is self.kind else self._replace(kind=kind)

    def restarted(self) -> Self:
        """For the next recording, which may spell its times in another way, unless the user has said how."""
        return type(self)(self.kind, self.unit if self.is_stated else None, is_stated=self.is_stated)

    @classmethod
    def of_unit(cls, time_unit: str) -> Self:
        """Before any row, under the option of that name."""
        return cls() if time_unit == "auto" else cls(unit=UNITS[time_unit], is_stated=True)

    @classmethod
    def from_json(cls, saved: list[Any]) -> Self:
        kind, unit, day_first, is_stated, first, reach, doubts = cls(*saved)
        if unit not in (None, *UNITS.values()) or day_first not in (None, True, False):
            raise ValueError("its times are spelled in an unknown way")
        first, reach = (None if number is None else float(number) for number in (first, reach))
        return cls(Kind(kind), unit, day_first, bool(is_stated), first, reach, tuple(map(float, doubts)))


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


def in_seconds(times: Any) -> Floats:
    """NumPy's datetimes or timedeltas, to the microsecond. Those that no calendar has room for are NaN."""
    kind, (unit, _) = times.dtype.kind, np.datetime_data(times.dtype)
    if kind == "m" and unit in ("Y", "M"):  # These have no one length.
        return np.full(times.shape, np.nan)
    seconds: Floats = times.astype(f"{kind}8[us]", copy=False).view(np.int64) / 1e6
    # Whole seconds cannot overflow, as microseconds can.
    rough = seconds if unit in ("us", "ns") else times.astype(f"{kind}8[s]").view(np.int64)
    seconds[np.isnat(times) | (rough < EARLIEST) | (rough >= LATEST)] = np.nan
    return seconds
