"""A long stream as the lowest and highest value in each bucket of rows, so that no spike is lost."""

from typing import Any

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.rows.clock import plain


class Envelope:
    """At most `capacity` buckets of `size` rows each. The size doubles whenever they would not do."""

    def __init__(self, width: int, capacity: int) -> None:
        self.rows, self.size = 0, 1
        self.times: list[Any] = []
        """The time of each bucket's first row."""
        self._low, self._high = np.full((2, capacity, width), np.nan)

    def add(self, values: Floats, times: Any = None) -> None:
        while self.rows + len(values) > self.size * len(self._low):
            self._halve()
        openings = np.arange(-self.rows % self.size, len(values), self.size)
        starts = np.union1d(openings, 0)
        buckets = slice(self.rows // self.size, self.rows // self.size + len(starts))
        for extreme, kept in ((np.fmin, self._low), (np.fmax, self._high)):
            kept[buckets] = extreme(kept[buckets], extreme.reduceat(values, starts))
        self.times += [None if times is None else plain(times[row]) for row in openings.tolist()]
        self.rows += len(values)

    def _halve(self) -> None:
        low, high = self.extremes(2)
        self._low[:] = self._high[:] = np.nan
        self._low[: len(low)], self._high[: len(high)] = low, high
        self.size, self.times = 2 * self.size, self.times[::2]

    def extremes(self, group: int = 1) -> tuple[Floats, Floats]:
        """The lows and highs of each `group` buckets, by column. NaN where every value was missing."""
        used = len(self.times)
        starts = np.arange(0, used, group)
        return np.fmin.reduceat(self._low[:used], starts), np.fmax.reduceat(self._high[:used], starts)
