"""A long stream as the lowest and highest values in each bucket of rows, so that no spike is lost."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.events.protocols import RunLike
from seenbefore.events.visits import Wholes

BAND_SPREADS = 2
BAND_WORDS = f"expected ± {BAND_SPREADS} standard deviations"
_BUCKETS_A_PIECE = 256
_LEAST_PIECES = 8


class Buckets(NamedTuple):
    """Each field has an item for each bucket. Extremes are NaN where every value was missing."""

    rows: Wholes
    """Its first."""
    times: Floats
    """That row's."""
    anomaly: Floats
    low: Floats
    high: Floats
    expected_low: Floats
    expected_high: Floats

    def joined(self, size: int, origin: int, breaks: Sequence[int]) -> "Buckets":
        """A bucket for each `size` rows from `origin`. Another begins at each of the `breaks`."""
        is_first = np.diff((self.rows - origin) // size, prepend=-1) > 0
        firsts = np.flatnonzero(is_first | np.isin(self.rows, breaks) if breaks else is_first)
        extremes = zip((np.fmax, np.fmin, np.fmax, np.fmin, np.fmax), self[2:], strict=True)
        reduced = (extreme.reduceat(field, firsts) for extreme, field in extremes)
        return Buckets(self.rows[firsts], self.times[firsts], *reduced)


class Downsampler:
    """At most `capacity` buckets of `size` rows, and one more for each break. The size doubles as needed."""

    def __init__(self, start: int) -> None:
        self.size = 1
        self._start = self._end = start
        self._pieces: list[Buckets] = []

    def add(self, rows: Buckets, capacity: int, breaks: Sequence[int]) -> None:
        """`rows` has a bucket for each row."""
        self._end += len(rows.rows)
        self.fit(capacity, breaks)
        self._pieces.append(rows.joined(self.size, self._start, breaks))
        # Joining at every call would copy all the buckets for each row of a live feed.
        if len(self._pieces) > max(_LEAST_PIECES, capacity // _BUCKETS_A_PIECE):
            self._pieces = [self.buckets(self.size, breaks)]

    def widen(self, channels: int) -> None:
        """Add so many, which have been missing until now."""

        def padded(field: Floats) -> Floats:
            return np.pad(field, ((0, 0), (0, channels)), constant_values=np.nan)

        self._pieces = [Buckets(*piece[:3], *map(padded, piece[3:])) for piece in self._pieces]

    def fit(self, capacity: int, breaks: Sequence[int]) -> None:
        size = self.size
        while self._end - self._start > self.size * capacity:
            self.size *= 2
        if self.size > size and self._pieces:
            self._pieces = [self.buckets(self.size, breaks)]

    def size_within(self, capacity: int) -> int:
        return self.size * -(-(self._end - self._start) // (self.size * capacity))

    def buckets(self, size: int, breaks: Sequence[int]) -> Buckets:
        """`size` is a multiple of the downsampler's own."""
        whole = Buckets(*map(np.concatenate, zip(*self._pieces, strict=True)))
        return whole.joined(size, self._start, breaks)


def of_rows(run: RunLike, times: Floats) -> Buckets:
    """A bucket for each row."""
    rows, reach = np.arange(run.first_row, run.first_row + len(run)), BAND_SPREADS * run.spread
    return Buckets(
        rows, times, run.anomaly, run.values, run.values, run.expected - reach, run.expected + reach
    )
