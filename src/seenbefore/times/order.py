"""Which rows a tracker has already seen, judged a row at a time so that no split makes a difference."""

import math
from collections import deque
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self
from zlib import crc32

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.times.reading import Kind
from seenbefore.times.summer import repeated_hour

_RECENT = 32  # A row may come this many rows late.
_OPENING = 4  # Among a recording's first rows, one older than all the others is merely late.


class Admission(NamedTuple):
    order: "Order"
    """As it is once the rows have been tracked."""
    times: Floats
    """At which to track each row. A late one counts as coming with the latest."""
    seen: Any
    """A mask of the rows to skip, or None for none."""
    compared: int = 0
    """The skipped rows that had the time of a recent row."""
    matched: int = 0
    """Those that had its values too."""


@dataclass(slots=True)
class Order:
    """The latest rows learned, each as its time and a checksum of its values."""

    recent: deque[tuple[float, int]] = field(default_factory=lambda: deque(maxlen=_RECENT))
    first: tuple[float, int] | None = None
    latest: float = -math.inf
    ties: int = 0
    """The rows that had the latest time."""
    ties_ahead: int = 0
    """While rows are being given again, how many of those are still to come. Otherwise zero."""
    repeated_hour: float | None = None

    def copy(self) -> Self:
        return replace(self, recent=self.recent.copy())

    def take(self, time: float, values: Any, kind: Kind) -> float | None:
        """The time at which to track a row, or None if it is to be skipped."""
        row = time, crc32(values)
        if time <= self.latest:
            self._forget_expired()
            if self._begins_again(row, kind):
                self.recent.clear()
                self.latest = -math.inf
        if time > self.latest:
            self.latest, self.ties, self.ties_ahead, self.first = time, 1, 0, self.first or row
        elif self.ties_ahead or (time < self.latest and self._was_seen(row)):
            self.ties_ahead = (self.ties_ahead or self.ties) - (time == self.latest)
            return None
        else:
            self.ties += time == self.latest
        self.recent.append(row)
        return self.latest

    def _forget_expired(self) -> None:
        """So one stamp from the far future does no lasting harm."""
        if (latest := max(self.recent)[0]) < self.latest:
            self.latest, self.ties = latest, sum(time == latest for time, _ in self.recent)

    def _begins_again(self, row: tuple[float, int], kind: Kind) -> bool:
        """Whether the clocks have gone back, or a count has gone back to its start with other values."""
        if self.ties_ahead or row[0] == self.latest or row in self.recent:
            return False
        if kind is Kind.LOCAL:
            hour = repeated_hour(self.latest, row[0])
            if hour in (None, self.repeated_hour):
                return False
            self.repeated_hour = hour
            return True
        return (
            kind is not Kind.UNIVERSAL
            and self.first is not None
            and self.first[0] == row[0]
            and self.first != row
        )

    def _has_distinct_times(self) -> bool:
        return len(dict(self.recent)) == len(self.recent)

    def _was_seen(self, row: tuple[float, int]) -> bool:
        """Of a row before the latest. Among the recent ones it may instead be late."""
        if row[0] < min(self.recent)[0]:
            return len(self.recent) >= _OPENING
        return row in self.recent or (row[0] in dict(self.recent) and self._has_distinct_times())

    def admit(self, times: Floats, values: Floats, kind: Kind, *, opens_file: bool = False) -> Admission:
        """What `take` would give for each row that has a time. This order is left as it is.

        A file that opens with the very row that the last one closed with overlaps it by that row.
        """
        order, is_missing = self.copy(), np.isnan(times)
        rows = np.flatnonzero(~is_missing) if is_missing.any() else range(len(times))
        known = times if isinstance(rows, range) else times[rows]
        falls = (np.flatnonzero(known[1:] < known[:-1]) + 1).tolist()
        if not len(known) or (known[0] > self.latest and not falls):
            order._extend(known, rows, values)
            return Admission(order, times, None)
        if opens_file and (known[0], crc32(values[rows[0]])) in self.recent and self._has_distinct_times():
            order.ties_ahead = order.ties
        times, seen, compared, matched = times.copy(), np.zeros(len(times), bool), 0, 0
        for start, end in pairwise([0, *falls, len(known)]):
            while start < end and known[start] <= order.latest:
                row, time = rows[start], known.item(start)
                start += 1
                if (taken := order.take(time, values[row], kind)) is not None:
                    times[row] = taken
                    continue
                compared += time in dict(order.recent)
                matched += (time, crc32(values[row])) in order.recent
                older = start + int(known[start:end].searchsorted(min(order.recent)[0]))
                seen[row] = seen[rows[start:older]] = True
                start = older
            order._extend(known[start:end], rows[start:end], values)
        return Admission(order, times, seen if seen.any() else None, compared, matched)

    def _extend(self, times: Floats, rows: Any, values: Floats) -> None:
        """Take rows that are in order, and all after the latest."""
        if len(times):
            self.first = self.first or (times.item(0), crc32(values[rows[0]]))
            checksums = (crc32(values[row]) for row in rows[-_RECENT:])
            self.recent.extend(zip(times[-_RECENT:].tolist(), checksums, strict=True))
            self.latest, self.ties_ahead = times.item(-1), 0
            self.ties = len(times) - int(times.searchsorted(self.latest))

    def to_json(self) -> dict[str, Any]:
        counts = {"ties": self.ties, "ties_ahead": self.ties_ahead, "repeated_hour": self.repeated_hour}
        return {"first": self.first, "recent": list(self.recent), "latest": self.latest} | counts

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        first, *recent = ((float(time), int(sum)) for time, sum in (saved["first"], *saved["recent"]))
        latest, ties, ahead = float(saved["latest"]), int(saved["ties"]), int(saved["ties_ahead"])
        times = [first[0], latest, *(time for time, _ in recent)]
        if not (recent and np.isfinite(times).all() and max(recent)[0] <= latest and 0 <= ahead <= ties):
            raise ValueError("its latest times are impossible")
        hour = None if saved["repeated_hour"] is None else float(saved["repeated_hour"])
        return cls(deque(recent, _RECENT), first, latest, ties, ahead, hour)
