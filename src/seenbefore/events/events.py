"""What the tracker reports: events and visits."""

import datetime
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from seenbefore._utils.wording import counted, judged, lasting, number, word
from seenbefore.events.descriptions import ChangeMoments, contrasts, shape_features
from seenbefore.io.times.reading import Kind as TimeKind
from seenbefore.io.times.timeline import as_length
from seenbefore.io.words import Words
from seenbefore.state.memory.event_buffer import Queue, Reported

Kind = Literal["new", "return", "merge", "overdue", "rescale", "gap"]

_MOST_DESCRIBED = 3
# A change may be announced long after it was found, but its figures are from about this many blocks.
_BLOCKS_BEHIND = 3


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
    """`after - before`, in standard deviations of the regime that ended, or if it had none of the next."""

    @property
    def words(self) -> tuple[str, str] | None:
        """In a channel of words, what `before` and `after` stand for."""
        return getattr(self, "_words", None)

    def in_words(self, before: str, after: str) -> "Move":
        move = _WordedMove(*self)
        move._words = before, after
        return move


class _WordedMove(Move):
    _words: tuple[str, str]


@dataclass
class _Detail:
    """What an event says beyond its fields. Few are ever asked, so it is worked out only then."""

    timescale: int | None
    channels: Sequence[str] = ()
    moves: Any = None
    textures: Any = None
    """The shape features. Pickles know them by this name."""
    summaries: Sequence[Any] = ()
    """What each of them is a mean of."""
    rows: int = 0
    usual_time: datetime.timedelta | float | None = None
    elapsed: datetime.timedelta | float | None = None
    words: Words | None = None
    retired: tuple[int, ...] = ()
    is_scheduled: bool = False

    @cached_property
    def contrasts(self) -> list[tuple[Move, str]]:
        if self.moves is None:
            return []
        moments = [ChangeMoments(*move) for move in self.moves.tolist()]
        keys = [(summary.kind, summary.channel, summary.reach) for summary in self.summaries]
        means = zip(*self.textures[: len(keys)].tolist(), strict=True)
        spreads = [one.spread_before for one in moments], [one.spread_after for one in moments]
        sides = [shape_features(keys, *side) for side in zip(means, spreads, strict=False)]
        found = contrasts(self.channels, moments, sides, self.rows)
        return [self._contrast(self.channels[at], moments[at], remark) for at, remark in found]

    def _contrast(self, channel: str, moments: ChangeMoments, remark: str) -> tuple[Move, str]:
        move = Move(channel, moments.before, moments.after, moments.size)
        if not (vocabulary := (self.words or {}).get(channel)):
            return move, remark
        before = word(vocabulary, moments.before, moments.spread_before)
        after = word(vocabulary, moments.after, moments.spread_after)
        same = remark and "another pattern of words"
        return move.in_words(before, after), same if before == after else f"{before} to {after}"


@dataclass(frozen=True, slots=True)
class Event:
    """Something that happened, reported once. Rows count from 0 over the tracker's life.

    A `"new"` or `"return"` is a change from `previous` to `regime`, which began at row `start`. In a
    `"merge"`, the id `previous` is retired in favour of `regime`. An `"overdue"` visit to `regime` began
    at `start`. In a `"rescale"` the labels move to another `timescale`, and the id `previous` gives way to
    `regime`, which may be the same, and the ids in `retired` end. A `"gap"` is an outage after row `start`.
    Each was confirmed at row `detected`. Events are equal when these five fields are.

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
    """For a return, the last row of the visit before. A taught regime may have had none."""
    last_seen_time: Any = field(default=None, compare=False, repr=False)
    nearest: int | None = field(default=None, compare=False, repr=False)
    """For a new regime, the known one most like it."""
    usual_duration: float | None = field(default=None, compare=False, repr=False)
    """The mean number of rows in the regime's complete visits, if it has had any."""
    # Pickles hold the fields by position, so what is new goes in here.
    _detail: Any = field(default=None, compare=False, repr=False)

    @property
    def is_change(self) -> bool:
        return self.kind in ("new", "return")

    @property
    def timescale(self) -> int | None:
        """The rows in a block of the scale that it came from, or moved to. None for one with no regimes."""
        return self._detail.timescale if isinstance(self._detail, _Detail) else None

    @property
    def retired(self) -> tuple[int, ...]:
        """The ids that a merge or a rescale has ended. None of them is ever used again."""
        if self.kind == "merge":
            return (self.previous,)
        return self._detail.retired if isinstance(self._detail, _Detail) else ()

    @property
    def is_scheduled(self) -> bool:
        """Whether the stream was keeping to its seasons, so that its regimes come and go by the clock."""
        return isinstance(self._detail, _Detail) and self._detail.is_scheduled

    @property
    def usual_time(self) -> datetime.timedelta | float | None:
        """`usual_duration` as a length of time, where rows have times."""
        return self._detail.usual_time if isinstance(self._detail, _Detail) else None

    @property
    def elapsed(self) -> datetime.timedelta | float | None:
        """Where rows have times, the length of a gap, or of an overdue visit so far."""
        return self._detail.elapsed if isinstance(self._detail, _Detail) else None

    @property
    def channels(self) -> tuple[Move, ...]:
        """For a change, every channel, the one that changed most first."""
        return tuple(move for move, _ in self._contrasts())

    @property
    def descriptions(self) -> dict[str, str]:
        """For a change, what happened to each channel that is worth a remark, in the order of `channels`."""
        return {move.channel: words for move, words in self._contrasts() if words}

    @property
    def description(self) -> str:
        """What happened, in a few words for a person."""
        if self.kind == "merge":
            return "the two proved to be one regime"
        if self.kind == "gap":
            empty = counted(self.detected - self.start - 1, "row")
            return f"no values for {empty if self.elapsed is None else lasting(self.elapsed)}"
        if self.kind == "overdue" and self.elapsed is not None:
            return f"{lasting(self.elapsed)} so far, usually {lasting(self.usual_time or 0.0)}"
        if self.kind == "overdue":
            return f"{self.detected - self.start + 1:,} rows so far, usually {self.usual_duration or 0:,.0f}"
        if self.kind == "rescale":
            ids = ", ".join(map(str, self.retired))
            retirement = f"; retires regime{'s' * (len(self.retired) > 1)} {ids}" if ids else ""
            return f"now {judged(self.timescale)}{retirement}"
        described = list(self.descriptions.items())[:_MOST_DESCRIBED]
        return "; ".join(f"{channel}: {words}" for channel, words in described) or "a slight change"

    def _contrasts(self) -> list[tuple[Move, str]]:
        if isinstance(self._detail, tuple):  # Pickled by version 0.1.0.
            moves = [Move(name, *move.item()) for name, move in zip(*self._detail, strict=True)]
            first, *rest = sorted(moves, key=lambda move: -abs(move.size))
            return [
                (first, f"{number(first.before)} to {number(first.after)}"),
                *((move, "") for move in rest),
            ]
        return [] if self._detail is None else self._detail.contrasts


class EventBatch(NamedTuple):
    """Events as the kernel wrote them, with what is needed to read them later."""

    queue: Queue
    channels: Sequence[str]
    names: Sequence[str]
    time_kind: TimeKind
    words: Words | None = None

    def read(self, time_of: Callable[[int], Any]) -> Iterable[Event]:
        for event in self.queue.read():
            is_new, returned = event.kind == "new", event.kind == "return"
            detail = _Detail(event.scale.size or None, usual_time=as_length(event.usual_time, self.time_kind))
            detail.retired, detail.is_scheduled = event.retired, bool(event.is_scheduled)
            if event.kind in ("gap", "overdue"):
                detail.elapsed = as_length(event.elapsed, self.time_kind)
            if returned or is_new:
                detail.channels, detail.moves = self.channels, event.moves
                detail.textures = event.shape_features
                detail.summaries = event.scale.summaries[len(self.channels) :]
                detail.rows, detail.words = _rows_behind(event), self.words
            yield Event(
                *(event.kind, event.regime, event.previous, event.start, event.detected),
                name=None if event.name is None else self.names[event.name],
                previous_name=None if event.previous_name is None else self.names[event.previous_name],
                start_time=time_of(event.start),
                detected_time=time_of(event.detected),
                visits=event.visits if returned else None,
                last_seen=event.last_seen if returned and event.last_seen >= 0 else None,
                last_seen_time=time_of(event.last_seen) if returned else None,
                nearest=event.nearest if is_new else None,
                usual_duration=None if math.isnan(event.usual_duration) else event.usual_duration,
                _detail=detail,
            )


def _rows_behind(event: Reported) -> int:
    """About how many rows the figures of the regime that began are from."""
    rows = min(event.detected - event.start + 1, _BLOCKS_BEHIND * event.scale.size)
    # A visit that was not timed began with the recording.
    earlier = event.last_seen + 1 if math.isnan(event.usual_duration) else event.usual_duration
    return max(1, round(rows + event.visits * earlier))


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
    """The time of row `end`, or of its last row if the visit had not ended or a gap cut it short."""
