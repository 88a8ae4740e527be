"""What is kept of one stream for its pictures."""

import heapq
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.base.errors import InputError
from seenbefore.events import Event, survivors
from seenbefore.report.envelope import Envelope
from seenbefore.report.history import Hindsight, History
from seenbefore.report.subjects import RunLike
from seenbefore.rows.clock import plain

NOTABLE = 3.0
"""The least anomaly that is marked: one row in a thousand."""
MOST_NUMBERS = 280_000  # Three megabytes of the page.
MOST_EVENTS = 2000
_MOST_BUCKETS = 32_768
_MOST_PEAKS = 1000
_INCIDENT_ROWS = 10


class Peak(NamedTuple):
    anomaly: float
    row: int
    regime: int
    time: Any
    values: Floats


def buckets_within(numbers: int, channels: int) -> int:
    """Each bucket has a position, a highest anomaly, and a low and a high for each channel."""
    return min(_MOST_BUCKETS, numbers // (2 * channels + 2))


class Recording:
    def __init__(self, run: RunLike) -> None:
        self.channels, self.start = run.channels, run.first_row
        capacity = buckets_within(MOST_NUMBERS, len(run.channels))
        self.values, self.anomaly = Envelope(len(run.channels), capacity), Envelope(1, capacity)
        self.history = History(run.first_row, run.trail)
        self.events: deque[Event] = deque(maxlen=MOST_EVENTS)
        self.event_count = 0
        self._rescaled_at = run.first_row
        self.last_time: Any = None
        self.notable_rows = 0
        self._peaks: list[Peak] = []  # A heap, the weakest first.

    @property
    def end(self) -> int:
        return self.history.end

    def add(self, run: RunLike) -> None:
        if run.first_row != self.end:
            raise InputError(
                f"runs must follow each other: the last ended before row {self.end:,}, "
                f"and this begins at row {run.first_row:,}"
            )
        self.values.add(run.values, run.times)
        self.anomaly.add(run.anomaly[:, None])
        self.history.add(run.trail, run.first_row + len(run))
        self.events.extend(run.events)
        self.event_count += len(run.events)
        rescales = [event.detected for event in run.events if event.kind == "rescale"]
        self._rescaled_at = max([self._rescaled_at, *rescales])
        self.last_time = run.span.last_time
        self._add_peaks(run)

    def _add_peaks(self, run: RunLike) -> None:
        notable = np.flatnonzero(run.anomaly >= NOTABLE)
        self.notable_rows += len(notable)
        for at in notable[np.argsort(run.anomaly[notable], kind="stable")[-_MOST_PEAKS:]].tolist():
            time = None if run.times is None else plain(run.times[at])
            peak = Peak(
                float(run.anomaly[at]), run.first_row + at, int(run.regime[at]), time, run.values[at].copy()
            )
            (heapq.heappush if len(self._peaks) < _MOST_PEAKS else heapq.heappushpop)(self._peaks, peak)
        if survivor := survivors(run.events):
            self._peaks = [
                peak._replace(regime=survivor.get(peak.regime, peak.regime)) for peak in self._peaks
            ]

    def strongest(self, most: int, hindsight: Hindsight) -> list[Peak]:
        """The highest anomalies first. One row stands for its neighbours, so no incident fills the list."""
        found: list[Peak] = []
        for peak in sorted(self._peaks, key=lambda peak: (-peak.anomaly, peak.row)):
            if len(found) < most and all(abs(peak.row - other.row) > _INCIDENT_ROWS for other in found):
                found.append(peak)
        # Where the shading is sampled the live regime is a better answer, unless it was another scale's.
        return [
            peak
            if hindsight.is_thinned and peak.row >= self._rescaled_at
            else peak._replace(regime=int(hindsight.stripes.at(peak.row)))
            for peak in found
        ]
