"""Where a fault began. The kernel notes it only once it has lasted, which may be many runs later."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.events.explanations import Explanation
from seenbefore.events.protocols import RunLike
from seenbefore.io.row_times import decode_time, encode_time


@dataclass
class Onsets:
    end: int = 0
    """The first row that has not been followed."""
    latest: Floats = field(default_factory=lambda: np.empty(0))
    """Each channel's last value that was not missing."""
    rows: NDArray[np.int64] = field(default_factory=lambda: np.empty((2, 0), np.int64))
    """By channel: the row after that value, and the first row of its repeats."""
    times: dict[int, Any] = field(default_factory=dict)
    """Those of `rows`."""

    def begin(self, run: RunLike) -> None:
        """A channel starts afresh if it has just joined, or if the run does not follow the last."""
        kept = len(self.latest) if run.first_row == self.end and len(self.latest) <= len(run.channels) else 0
        if fresh := len(run.channels) - kept:
            self.end, self.latest = run.first_row, np.append(self.latest[:kept], np.full(fresh, np.nan))
            self.rows = np.hstack([self.rows[:, :kept], np.full((2, fresh), self.end)])

    def follow(self, run: RunLike, end: int) -> None:
        """Take in the run's rows before `end`."""
        if end <= self.end:
            return
        rows = run.values[self.end - run.first_row : end - run.first_row]
        before, last = [self.latest.tolist(), *rows[-2:].tolist()][-2:]
        if all(abs(one - other) > 0 for one, other in zip(before, last, strict=True)):  # As nearly always.
            self.end, self.latest, self.times = end, np.array(last), {end - 1: run.time_of(end - 1)}
            self.rows[0], self.rows[1] = end, end - 1
            return
        # By channel, from the last row back to the value that was carried over.
        values = np.concatenate([rows[::-1].T, self.latest[:, None]], axis=1)
        is_there = values == values
        back = is_there.argmax(axis=1)
        self.latest = values[np.arange(len(values)), back]
        is_same = values == self.latest[:, None]
        is_repeat = is_same & np.logical_and.accumulate(is_same == is_there, axis=1)
        is_carried = np.array([back == len(rows), is_repeat[:, -1]]) | np.isnan(self.latest)
        found = [end - back, self.end - 1 + is_repeat[:, ::-1].argmax(axis=1)]
        self.rows = np.where(is_carried, self.rows, found)
        self.times = {
            row: self.times.get(row) if row < self.end else run.time_of(row)
            for row in sorted(set(self.rows.ravel().tolist()) - {end})
        }
        self.end = end

    def first_row(self, run: RunLike, fault: Explanation) -> int:
        """A run's faults must come in order."""
        self.follow(run, fault.row + 1)
        return min(int(self.rows[int(fault.kind == "stuck"), run.channels.index(fault.channel)]), fault.row)

    def to_json(self) -> dict[str, Any]:
        return {
            "end": self.end,
            "latest": [None if math.isnan(value) else value for value in self.latest.tolist()],
            "rows": self.rows.tolist(),
            "times": [[row, encode_time(time)] for row, time in self.times.items()],
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        latest, rows = np.array(saved["latest"], float), np.array(saved["rows"], np.int64)
        if rows.shape != (2, latest.size) or latest.ndim != 1 or (rows < 0).any():
            raise ValueError("its alerts are impossible")
        times = {int(row): decode_time(time) for row, time in saved["times"]}
        return cls(int(saved["end"]), latest, rows, times)
