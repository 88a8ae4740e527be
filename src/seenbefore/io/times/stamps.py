"""The times of many rows, read once, and the refusal of rows whose order is wrong."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io.cells import quoted
from seenbefore.io.times.columns import read_column
from seenbefore.io.times.reading import Kind, Reading, unread

# Late rows are ordinary, so a verdict takes this many steps back, or this many rows.
_TELLING_FALLS, _TELLING_ROWS = 3, 12
_ROWS_A_FALL = 16
_FAR = 32  # Rows. Jitter does not reach this far.


class Stamps(NamedTuple):
    given: Any
    """As the caller spelled them, with an item for each row. None if nothing will show them."""
    seconds: Floats
    offsets: Floats | float
    reading: Reading
    extent: Literal["whole", "part", "unchecked"] = "whole"
    """Whether these are all the caller's rows, a block of a file, or rows that nothing may refuse."""
    opens: bool = True
    """Whether they begin a call, a file or a feed."""
    are_new: bool = False
    """Whether the rows already tracked have been taken out."""

    @classmethod
    def read(cls, given: Any, reading: Reading) -> Self:
        return cls(given, *read_column(given, reading))

    @classmethod
    def as_labels(cls, given: Any, reading: Reading) -> Self:
        """Times that are only to be shown."""
        return cls(given, *unread(len(given), reading))

    @property
    def is_unread(self) -> bool:
        return self.reading.kind is Kind.NONE and len(self.seconds) > 0

    def at(self, rows: Any, given: Any) -> Self:
        offsets = self.offsets[rows] if isinstance(self.offsets, np.ndarray) else self.offsets
        return self._replace(given=given, seconds=self.seconds[rows], offsets=offsets)

    def require_order(self, learn: bool, rows: Any = slice(None), keys: Any = None) -> None:
        """`rows` brings each key's rows together, and `keys` numbers them in that order."""
        if self.extent == "unchecked":
            return
        fault, is_file = _disorder(self.seconds[rows], keys), self.extent == "part"
        if fault == "newest first":
            remedy = "give --reverse to read the file from its end" if is_file else "reverse the rows"
            raise InputError(f"the times run newest first; {remedy}")
        if fault == "shuffled" and learn and self.reading.kind is not Kind.TIME_OF_DAY:
            raise InputError("the rows are shuffled: their times are in no order; sort them by time first")


def require_oldest_first(name: str, times: Any, keys: Any) -> bool:
    """Refuse a table's column if it mostly falls within each key. True if it showed any order."""
    ways = [read_column(times, Reading(day_first=way)).seconds for way in (True, False)]
    counts = [int(np.isfinite(seconds).sum()) for seconds in ways]
    # A few stray cells must not hide the order of the rest.
    least = max(times.count() / 2, *counts)
    trends = [_trend(seconds, keys) for seconds, count in zip(ways, counts, strict=True) if count >= least]
    if trends and max(trends) < 0:
        raise InputError(
            f"column {quoted(name)} runs newest first; give --reverse to read the file from its end"
        )
    if trends and min(trends) < 0:
        raise InputError(
            f"the dates in column {quoted(name)} may have the day or the month first, and one way they "
            "run newest first; write them like 2024-01-31, or give --reverse if they do run newest first"
        )
    return any(trends)


def _trend(seconds: Floats, keys: Any) -> int:
    """Rises less falls, from each row to the next of its key. Shuffled rows are the tracker's to refuse."""
    rows = np.argsort(keys, kind="stable")
    rows = rows[~np.isnan(seconds[rows])]
    rises, falls = _steps_by_sign(seconds[rows], keys[rows])
    return 1 if _disorder(seconds[rows], keys[rows]) == "shuffled" else rises - falls


def _steps_by_sign(times: Floats, keys: Any = None, lag: int = 1) -> tuple[int, int]:
    """How many times rise and fall over `lag` rows of one key. Each key's rows must be together."""
    steps = times[lag:] - times[:-lag]
    if keys is not None:
        steps = steps[keys[lag:] == keys[:-lag]]
    return int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))


def _disorder(times: Floats, keys: Any = None) -> Literal["newest first", "shuffled"] | None:
    """About half the steps of shuffled rows fall, whether to the next row or to one far off."""
    if not (times[1:] < times[:-1]).any():
        return None
    rises, falls = _steps_by_sign(times, keys)
    if falls >= _TELLING_FALLS and falls > 3 * rises:
        return "newest first"
    rows_a_key = len(times) // (1 if keys is None else 1 + int(np.count_nonzero(keys[1:] != keys[:-1])))
    far_rises, far_falls = _steps_by_sign(times, keys, max(1, min(_FAR, rows_a_key // 3)))
    if rises + falls < _TELLING_ROWS or 3 * falls <= rises or 3 * far_falls <= far_rises:
        return None
    if far_falls > 9 * far_rises:
        return "newest first"
    # Where most rows share a stamp, a few faults of the clock can make up half the steps that move.
    return "shuffled" if _ROWS_A_FALL * falls > len(times) else None
