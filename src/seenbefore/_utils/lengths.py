"""Lengths of time, which are spelled one way everywhere."""

import datetime
import re
from typing import Any

import numpy as np

from seenbefore._utils.checks import is_number
from seenbefore._utils.errors import InputError

HOUR, DAY = 3600, 86_400
WEEK, MONTH, YEAR = 7 * DAY, 365.25 * DAY / 12, 365.25 * DAY
UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|us|[wdhms]) ?")


def seconds_in(name: str, length: Any) -> float:
    """A length above zero: text such as `90s`, `10m` or `1h30m`, a timedelta, or a number, taken as it is."""
    found = length
    if isinstance(length, datetime.timedelta):
        found = length.total_seconds()
    elif isinstance(length, np.timedelta64):
        found = None if np.datetime_data(length.dtype)[0] in "YM" else length / np.timedelta64(1, "s")
    elif isinstance(length, str) and not _PART.sub("", length):
        found = sum(float(count) * UNITS[unit] for count, unit in _PART.findall(length))
    if not (is_number(found) and found > 0):
        raise InputError(f"{name} must be a length of time above zero, like 90s, 10m or 1d, not {length!r}")
    return float(found)


def spelled(seconds: float) -> str:
    """Text that `seconds_in` reads back exactly."""
    unit = next((unit for unit in "dhm" if seconds % UNITS[unit] == 0), "s")
    return np.format_float_positional(seconds / UNITS[unit], trim="-") + unit


def to_sunday(local_time: Any) -> Any:
    """The seconds until the same time on that week's Sunday. Day 3 of 1970 was one."""
    return (3 - local_time // DAY) % 7 * DAY
