"""The quiet period and the warm-up, which count rows or time."""

import datetime
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import seconds_in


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


def checked(name: str, length: Any) -> Period:
    if type(length) is int and length >= 0:  # Asked for each run, and so for each key of a feed's block.
        return Period(length, False)
    if isinstance(length, str | datetime.timedelta | np.timedelta64):
        return Period(seconds_in(f"the {name}", length), is_time=True)
    if not (isinstance(length, Integral) and int(length) >= 0):
        raise InputError(
            f"the {name} must be a whole number of rows, 0 or more, or a time like 10m, not {length!r}"
        )
    return Period(int(length), is_time=False)
