"""A stream's strongest anomalies. Rows that score high close together are one incident."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seenbefore.events.explanations import Explanation
from seenbefore.report.protocols import RunLike

NOTABLE = 3.0
"""The least anomaly that is marked: one row in a thousand."""
_MOST_KEPT = 60
_NEAR_ROWS = 10


class Incident(NamedTuple):
    score: float
    """That of its strongest row, which `row`, `regime` and `explanation` are of too."""
    row: int
    regime: int
    explanation: Explanation
    first: int
    last: int
    is_change: bool = False
    """Whether a lasting change of regime accounts for it."""


class _Change(NamedTuple):
    row: int
    reach: int
    """How far off that row may be."""
    ends_blip: bool
    """Whether it ends a visit so short that the two changes are just a spike."""


class Incidents:
    def __init__(self) -> None:
        self.notable_rows = 0
        self._kept: list[Incident] = []  # In order. The last may go on into the next run.
        self._latest_change: list[_Change] = []

    def add(self, run: RunLike) -> None:
        notable = np.flatnonzero(run.anomaly >= NOTABLE)
        self.notable_rows += len(notable)
        if len(notable):
            self._extend(_incidents(run, notable))
        changes = self._latest_change
        for event in run.events:
            if event.is_change:
                ends_blip = bool(changes) and event.start - changes[-1].row <= _NEAR_ROWS
                changes.append(_Change(event.start, max(_NEAR_ROWS, event.timescale or 0), ends_blip))
        self._mark(changes)
        self._latest_change = changes[-1:]
        if len(self._kept) > _MOST_KEPT:
            self._kept = sorted(_ranked(self._kept[:-1])[: _MOST_KEPT - 1], key=_row) + self._kept[-1:]

    def strongest(self) -> list[Incident]:
        return _ranked(self._kept)

    def _extend(self, found: list[Incident]) -> None:
        if self._kept and found[0].first - self._kept[-1].last <= _NEAR_ROWS:
            earlier = self._kept.pop()
            stronger = max(earlier, found[0], key=lambda incident: incident.score)
            found[0] = stronger._replace(first=earlier.first, last=found[0].last)
        self._kept += found

    def _mark(self, changes: Sequence[_Change]) -> None:
        rows = list(map(_row, self._kept))
        for row, reach, ends_blip in changes:
            for at in range(bisect_left(rows, row - reach), bisect_right(rows, row + reach)):
                self._kept[at] = self._kept[at]._replace(is_change=not ends_blip)


def _row(incident: Incident) -> int:
    return incident.row


def _ranked(incidents: Sequence[Incident]) -> list[Incident]:
    return sorted(incidents, key=lambda incident: (-incident.score, incident.row))


def _incidents(run: RunLike, notable: np.ndarray) -> list[Incident]:
    explained = {one.row: one for one in run.explanations if one.kind == "odd"}
    found = []
    for places in np.split(notable, np.flatnonzero(np.diff(notable) > _NEAR_ROWS) + 1):
        peak = places[run.anomaly[places].argmax()]
        row, first, last = (run.first_row + int(place) for place in (peak, places[0], places[-1]))
        found.append(
            Incident(float(run.anomaly[peak]), row, int(run.regime[peak]), explained[row], first, last)
        )
    return found
