"""A stream's times as the tracker read them, and its outages, from one run to the next."""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.lengths import DAY, HOUR
from seenbefore.events.protocols import RunLike
from seenbefore.io.times.cells import read_cell
from seenbefore.io.times.reading import Kind, Reading

_MOST_LATE_ROWS = 32
_MOST_OFFSETS = 400  # Two centuries of summer time.


class RowTime(NamedTuple):
    row: int
    time: float
    """In seconds, or NaN."""
    given: Any
    """The time as it was spelled."""


class Outage(NamedTuple):
    before: RowTime
    after: RowTime

    @property
    def length(self) -> float:
        seconds = self.after.time - self.before.time
        return seconds if seconds == seconds else self.after.row - self.before.row


class TimeLog:
    def __init__(self, start: int) -> None:
        self.reading = Reading()
        self.offsets: list[tuple[float, float]] = []
        """Each time from which the local time was so many seconds ahead."""
        self.outages: list[Outage] = []
        """The longest, in order."""
        self.outage_count = 0
        self.goes_back = False
        """Whether a recording began before the last one had ended."""
        self.first = self.last = RowTime(start - 1, math.nan, None)
        self._start, self._latest_time = start, math.nan

    def add(self, run: RunLike, most_outages: int) -> Floats:
        """Gives the time of each of the run's rows."""
        times = self._times(run)
        opening = self.moment(run.first_row, run, times)
        if run.first_row == self._start:
            self.first = opening
        found = [
            Outage(self.moment(max(gap.before, self._start), run, times), self.moment(gap.after, run, times))
            for gap in run.gaps
            if gap.after > self._start
        ]
        if run.stamps is not None and run.stamps.seconds[0] == run.origin:  # A new recording.
            self.goes_back |= opening.time < self.last.time
            found = [Outage(self.last, opening)] * (opening.time > self.last.time) + found
        elif run.origin is None and len(run) > _MOST_LATE_ROWS:  # Rows that are not learned keep no order.
            self.goes_back |= bool(times[-1] < self.last.time)
        self.goes_back |= bool(run.set_back)
        self.outage_count += len(found)
        self.outages += found
        self.fit(most_outages)
        self.last = self.moment(run.first_row + len(run) - 1, run, times)
        return times

    def fit(self, most_outages: int) -> None:
        if len(self.outages) > most_outages:
            self.outages = longest(self.outages, most_outages)

    def moment(self, row: int, run: RunLike, times: Floats) -> RowTime:
        """Of a row in the run, or of an earlier one that its events name."""
        if row >= run.first_row:
            return RowTime(row, float(times[row - run.first_row]), run.time_of(row))
        if row == self.last.row:
            return self.last
        given = run.time_of(row)
        time = read_cell(given, self.reading)[0]
        if self.reading.kind is Kind.TIME_OF_DAY:
            time += (times[0] - time) // DAY * DAY
        return RowTime(row, float(time), given)

    def recalled(self, row: int, given: Any) -> RowTime:
        """Of a row whose time was kept as it was given. A time of day does not say which day."""
        time = math.nan if self.reading.kind is Kind.TIME_OF_DAY else read_cell(given, self.reading)[0]
        return RowTime(row, float(time), given)

    def _times(self, run: RunLike) -> Floats:
        if run.stamps is None or run.stamps.is_unread:
            return np.broadcast_to(np.nan, len(run))
        self.reading, times = run.stamps.reading, run.stamps.seconds
        if self.reading.kind is Kind.UNIVERSAL:
            self._note_offsets(times, np.broadcast_to(run.stamps.offsets, len(run)))
        return self._unwound(times) if self.reading.kind is Kind.TIME_OF_DAY else times

    def _note_offsets(self, times: Floats, offsets: Floats) -> None:
        known = np.isfinite(times)
        times, offsets = times[known], offsets[known]
        turns = np.flatnonzero(np.diff(offsets, prepend=self.offsets[-1][1] if self.offsets else np.inf))
        turns = turns[: _MOST_OFFSETS - len(self.offsets)]
        self.offsets += zip(times[turns].tolist(), offsets[turns].tolist(), strict=True)

    def _unwound(self, times: Floats) -> Floats:
        """Times of day, counted on past midnight. A small step back is only a late row."""
        known, unwound = np.isfinite(times), times.copy()
        if known.any():
            days, latest = divmod(self._latest_time, DAY) if self._latest_time >= 0 else (0, times[known][0])
            steps = np.diff(times[known], prepend=latest)
            unwound[known] += DAY * (days - np.cumsum((steps + HOUR) // DAY))
            self._latest_time = unwound[known][-1]
        return unwound


def longest(outages: list[Outage], most: int) -> list[Outage]:
    """In order of their rows."""
    kept = heapq.nlargest(most, outages, key=lambda outage: outage.length)
    return sorted(kept, key=lambda outage: outage.after.row)
