"""What the tracker reports: events, and the visits that they mark out."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from seenbefore.state.memory.outbox import Queue

Kind = Literal["new", "return", "merge", "overdue", "rescale"]


class Move(NamedTuple):
    """How one channel's mean differs across a change.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5], 200) + np.random.default_rng(0).normal(size=600)
        >>> (move,) = sb.Tracker().update_many(watts, channels=["watts"]).events[0].channels
        >>> move.channel, round(move.before), move.after > 60
        ('watts', 5, True)
    """

    channel: str
    before: float
    after: float
    size: float
    """`after - before`, in standard deviations of the regime that ended."""


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened, reported once. Rows count from 0 over the tracker's life.

    A `"new"` or `"return"` is a change from `previous` to `regime`, which began at row `start`. In a
    `"merge"`, the id `previous` is retired in favour of `regime`. An `"overdue"` visit to `regime` began
    at `start`. Each was confirmed at row `detected`. Events are equal when these five fields are.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5], 200) + np.random.default_rng(0).normal(size=600)
        >>> event = sb.Tracker().update_many(watts).events[-1]
        >>> event.kind, event.previous, event.regime, event.start, event.last_seen
        ('return', 1, 0, 400, 199)
    """

    kind: Kind
    regime: int
    previous: int
    start: int
    detected: int
    name: str | None = field(default=None, compare=False, repr=False)
    previous_name: str | None = field(default=None, compare=False, repr=False)
    start_time: Any = field(default=None, compare=False, repr=False)
    detected_time: Any = field(default=None, compare=False, repr=False)
    visits: int | None = field(default=None, compare=False, repr=False)
    """For a return, how many visits came before this one."""
    last_seen: int | None = field(default=None, compare=False, repr=False)
    """For a return, the last row of the visit before."""
    last_seen_time: Any = field(default=None, compare=False, repr=False)
    nearest: int | None = field(default=None, compare=False, repr=False)
    """For a new regime, the known one most like it."""
    usual_duration: float | None = field(default=None, compare=False, repr=False)
    """The mean number of rows in the regime's complete visits, if it has had any."""
    _moves: Any = field(default=None, compare=False, repr=False)

    @property
    def is_change(self) -> bool:
        return self.kind in ("new", "return")

    @property
    def channels(self) -> tuple[Move, ...]:
        """For a change, every channel, the one that moved furthest first."""
        if self._moves is None:
            return ()
        names, moves = self._moves
        named = (
            Move(name, b, a, (a - b) / (s or 1))
            for name, (b, a, s, _) in zip(names, moves.tolist(), strict=True)
        )
        return tuple(sorted(named, key=lambda move: -abs(move.size)))


class EventBatch(NamedTuple):
    """Events as the kernel wrote them, with what is needed to read them later."""

    queue: Queue
    channels: Sequence[str]
    names: Sequence[str]

    def read(self, time_of: Callable[[int], Any]) -> Iterable[Event]:
        for event in self.queue.read():
            is_new, returned = event.kind == "new", event.kind == "return"
            yield Event(
                *(event.kind, event.regime, event.previous, event.start, event.detected),
                name=None if event.name is None else self.names[event.name],
                previous_name=None if event.previous_name is None else self.names[event.previous_name],
                start_time=time_of(event.start),
                detected_time=time_of(event.detected),
                visits=event.visits if returned else None,
                last_seen=event.last_seen if returned else None,
                last_seen_time=time_of(event.last_seen) if returned else None,
                nearest=event.nearest if is_new else None,
                usual_duration=None if math.isnan(event.usual_duration) else event.usual_duration,
                _moves=(self.channels, event.moves) if returned or is_new else None,
            )


class Segment(NamedTuple):
    """One visit, as known in hindsight.

    Example:
        >>> import numpy as np, seenbefore as sb
        >>> watts = np.repeat([5, 120, 5], 200) + np.random.default_rng(0).normal(size=600)
        >>> for visit in sb.Tracker().update_many(watts).visits:
        ...     print(visit.regime, visit.start, visit.end, visit.complete)
        0 0 200 False
        1 200 400 True
        0 400 600 False
    """

    regime: int
    name: str | None
    start: int
    end: int
    """The first row after it."""
    duration: int
    complete: bool
    """Whether both its start and its end were seen."""
    start_time: Any
    end_time: Any
    """The time of row `end`, or of the last row if the visit had not ended."""


class Span(NamedTuple):
    """A stretch of rows, and the regime that the tracker was in just before them."""

    regime: int
    start: int
    end: int
    start_time: Any
    last_time: Any


def survivors(events: Sequence[Event]) -> dict[int, int]:
    """Each retired id, with the id that stands for it after all the merges."""
    found: dict[int, int] = {}
    for event in reversed(events):
        if event.kind == "merge":
            found[event.previous] = found.get(event.regime, event.regime)
    return found


def segments(span: Span, events: Sequence[Event], names: Mapping[int, str]) -> list[Segment]:
    """The visits in a span, given the events detected in it."""
    if span.end == span.start:
        return []
    survivor = survivors(events)
    # Each opening is (regime, row, time, whether the visit is known to begin there).
    openings = [(survivor.get(span.regime, span.regime), span.start, span.start_time, False)]
    for event in events:
        regime = survivor.get(event.regime, event.regime)
        if event.is_change and regime != openings[-1][0]:
            if event.start <= span.start:
                openings[:] = [(regime, span.start, span.start_time, False)]
            else:
                openings.append((regime, event.start, event.start_time, True))
    closings = [*openings[1:], (span.regime, span.end, span.last_time, False)]
    return [
        Segment(regime, names.get(regime), start, end, end - start, began and ended, start_time, end_time)
        for (regime, start, start_time, began), (_, end, end_time, ended) in zip(
            openings, closings, strict=True
        )
    ]


def visits(
    span: Span, changes: Sequence[tuple[int, int]], time_of: Callable[[int], Any], names: Mapping[int, str]
) -> list[Segment]:
    return segments(
        span, [Event("new", id, 0, start, start, start_time=time_of(start)) for start, id in changes], names
    )
