"""From changes to visits. Runs, the command's tables and the pictures all piece them together here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seenbefore.events.events import Event, Segment

Wholes = NDArray[np.int64]


class Span(NamedTuple):
    """A stretch of rows, and the regime that the tracker was in just before them."""

    regime: int
    start: int
    end: int
    start_time: Any
    last_time: Any


class Path(NamedTuple):
    """Visits, each of which lasts until the next."""

    starts: Wholes
    regimes: Wholes

    def joined(self) -> "Path":
        """Without visits that end before the first begins, and with neighbours of one regime made one."""
        starts = np.maximum(self.starts, self.starts[0])
        lasts = np.append(starts[:-1] < starts[1:], True)
        starts, regimes = starts[lasts], self.regimes[lasts]
        differs = np.append(True, regimes[:-1] != regimes[1:])
        return Path(starts[differs], regimes[differs])

    def durations(self, end: int) -> Wholes:
        return np.diff(self.starts, append=end)

    def at(self, rows: Any) -> Wholes:
        return np.asarray(self.regimes[self.starts.searchsorted(rows, side="right") - 1])

    def thinned(self, most: int) -> tuple["Path", int]:
        """At most `most` visits, and the row from which they are exact. Earlier rows are sampled evenly."""
        exact = self.starts[-max(most // 4, 1) :]
        rows = np.linspace(self.starts[0], exact[0], most - len(exact), endpoint=False).astype(np.int64)
        rows = np.append(rows, exact)
        return Path(rows, self.at(rows)).joined(), int(exact[0])


class Gap(NamedTuple):
    """The rows with values on either side of an outage. Those between belong to no visit."""

    before: int
    after: int
    before_time: Any
    after_time: Any


def gaps_among(events: Iterable[Event]) -> list[Gap]:
    return [
        Gap(one.start, one.detected, one.start_time, one.detected_time) for one in events if one.kind == "gap"
    ]


class _Opening(NamedTuple):
    regime: int
    row: int
    time: Any
    is_seen: bool
    """Whether the visit is known to begin there."""


class VisitBuilder:
    """One recording's visits, each given out when it ends. Only the open one is kept."""

    def __init__(self, span: Span, names: Mapping[int, str]) -> None:
        self.span = span
        """The latest rows."""
        self._names = names
        self._open = _Opening(span.regime, span.start, span.start_time, False)

    def change(self, changes: Path, time_of: Callable[[int], Any], gaps: Sequence[Gap] = ()) -> list[Segment]:
        """The visits that these changes and gaps end."""
        ended, done = [], 0
        for gap in gaps:
            end = max(done, int(changes.starts.searchsorted(gap.before, side="right")))
            ended += self._change(Path(changes.starts[done:end], changes.regimes[done:end]), time_of)
            ended, done = ended + self._interrupt(gap), end
        return ended + self._change(Path(changes.starts[done:], changes.regimes[done:]), time_of)

    def _interrupt(self, gap: Gap) -> list[Segment]:
        """The open visit has no rows if the run began during the outage."""
        visit = self._until(gap.before + 1, gap.before_time, False)
        self._open = _Opening(visit.regime, gap.after, gap.after_time, False)
        return [visit] if visit.duration > 0 else []

    def _change(self, changes: Path, time_of: Callable[[int], Any]) -> list[Segment]:
        held = self._open
        path = Path(np.append(held.row, changes.starts), np.append(held.regime, changes.regimes)).joined()
        (_, first), *later = zip(path.starts.tolist(), path.regimes.tolist(), strict=True)
        if first != held.regime:  # A change is dated before it.
            self._open = held._replace(regime=first, is_seen=False)
        turns = ((row, regime) for row, regime in later if not self._continues(regime))
        return [self._turn(_Opening(regime, row, time_of(row), True)) for row, regime in turns]

    def _continues(self, regime: int) -> bool:
        """Regimes that share a name share a visit, which has the id of the first."""
        name = self._names.get(regime)
        return name is not None and name == self._names.get(self._open.regime)

    def follow(self, events: Iterable[Event]) -> list[Segment]:
        """The visits that these events end, each under the id that it then had."""
        ended = []
        for event in events:
            held = self._open
            if event.is_change:
                change = Path(np.array([event.start]), np.array([event.regime]))
                ended += self.change(change, {event.start: event.start_time}.get)
            elif event.kind == "gap":
                ended += self._interrupt(*gaps_among([event]))
            elif event.kind == "merge" and held.regime == event.previous:
                self._open = held._replace(regime=event.regime)
            elif event.kind == "rescale" and held.regime != event.regime:
                visit = self._turn(_Opening(event.regime, event.detected, event.detected_time, False))
                ended += [visit] if visit.duration else []
        return ended

    def close(self) -> Segment:
        """The open visit, as far as the latest rows."""
        return self._until(self.span.end, self.span.last_time, False)

    def _turn(self, opening: _Opening) -> Segment:
        visit, self._open = self._until(opening.row, opening.time, opening.is_seen), opening
        return visit

    def _until(self, end: int, end_time: Any, is_seen: bool) -> Segment:
        regime, start, start_time, began = self._open
        name = self._names.get(regime)
        return Segment(regime, name, start, end, end - start, began and is_seen, start_time, end_time)
