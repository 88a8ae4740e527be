"""Visits from a stream that comes in blocks, in bounded memory."""

import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, NamedTuple

import polars as pl

from seenbefore.cli.state_file import Key
from seenbefore.events import change_log as change_log
from seenbefore.events.change_log import ChangeLog, Identities
from seenbefore.events.events import Segment
from seenbefore.events.visits import Gap, Itinerary, Path, Span, Wholes
from seenbefore.io.row_times import plain
from seenbefore.run import Run

Owner = tuple[int, Key]  # Which file, and which key.
Visits = list[tuple[Owner, Segment]]
TimesAt = Callable[[Key, Wholes], pl.Series | None]  # The times at these places among a key's rows.

_SIZE_BYTES = 8


class LiveSegmenter:
    """Follows the events, and gives each visit when it ends."""

    def __init__(self) -> None:
        self._open: dict[Owner, Itinerary] = {}
        self._ended: Visits = []

    def add(self, file: int, runs: Mapping[Any, Run], times_at: TimesAt) -> Visits:
        ended, self._ended = self._ended, []
        return ended + [
            ((file, key), visit)
            for key, run in runs.items()
            for visit in _reaching(self._open, (file, key), run.span, run.names).follow(run.events)
        ]

    def forget(self, key: Key) -> None:
        """Its last visit goes out with the next block."""
        if (itinerary := self._open.pop((0, key), None)) is not None:
            self._ended.append(((0, key), itinerary.close()))

    def finish(self) -> Iterator[Visits]:
        yield self._ended + _closed(self._open)


class _Logged(NamedTuple):
    """One key's part of a block, at every scale."""

    span: Span
    change_log: ChangeLog
    times: pl.Series | None
    """That of each step's start, unless it lies in an earlier block."""
    earlier_times: dict[int, Any]
    gaps: list[Gap]


class _Settled(NamedTuple):
    """The same at the scale that was shown in the end, with the ids that its regimes then had."""

    span: Span
    changes: Path
    times: dict[int, Any]
    gaps: list[Gap]


class HindsightSegmenter:
    """Gives the visits that `Run.segments` would give for each whole recording.

    The scale and the ids are known only at the end, so blocks wait in `spool`. They are read from the last
    to the first to settle their ids, and what that leaves is read backwards again, which is in order.
    """

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._names: dict[Key, Mapping[int, str]] = {}

    def add(self, file: int, runs: Mapping[Any, Run], times_at: TimesAt) -> Visits:
        self._names |= {key: run.names for key, run in runs.items()}
        self._push((file, {key: _logged(key, run, times_at) for key, run in runs.items()}))
        return []

    def finish(self) -> Iterator[Visits]:
        logged_end = self._spool.seek(0, os.SEEK_END)
        endings: dict[Key, tuple[int, Identities]] = {}
        for file, block in self._backwards(logged_end, 0):
            for key in block.keys() - endings.keys():
                endings[key] = block[key].change_log.shown, Identities(block[key].change_log.ids)
            self._push((file, {key: _settled(logged, *endings[key]) for key, logged in block.items()}))
        yield from self._replay(self._backwards(self._spool.seek(0, os.SEEK_END), logged_end))

    def _replay(self, blocks: Iterator[tuple[int, dict[Key, _Settled]]]) -> Iterator[Visits]:
        itineraries: dict[Owner, Itinerary] = {}
        latest_file = 0
        for file, block in blocks:
            visits, latest_file = _closed(itineraries) if file != latest_file else [], file
            for key, (span, changes, times, gaps) in block.items():
                itinerary = _reaching(itineraries, (file, key), span, self._names[key])
                visits += [((file, key), visit) for visit in itinerary.change(changes, times.get, gaps)]
            yield visits
        yield _closed(itineraries)

    def _push(self, item: Any) -> None:
        data = pickle.dumps(item)
        self._spool.seek(0, os.SEEK_END)
        self._spool.write(data + len(data).to_bytes(_SIZE_BYTES))

    def _backwards(self, end: int, start: int) -> Iterator[Any]:
        while end > start:
            self._spool.seek(end - _SIZE_BYTES)
            size = int.from_bytes(self._spool.read(_SIZE_BYTES))
            end = self._spool.seek(end - _SIZE_BYTES - size)
            yield pickle.loads(self._spool.read(size))


def _logged(key: Key, run: Run, times_at: TimesAt) -> _Logged:
    steps = change_log.gathered(run.change_log.steps)
    places = steps["start"] - run.first_row
    earlier = {row: run.time_of(row) for row in set(steps["start"][places < 0].tolist())}
    times = times_at(key, places.clip(0)) if len(steps) else None
    return _Logged(run.span, run.change_log._replace(steps=[steps]), times, earlier, run.gaps)


def _settled(logged: _Logged, shown: int, identities: Identities) -> _Settled:
    (steps,), times = logged.change_log.steps, {}
    starts, ids = logged.change_log.path(logged.span.start, shown, identities)
    if logged.times is not None:
        is_shown = steps["scale"] == shown
        cells = map(plain, logged.times.filter(is_shown).to_list())
        times = dict(zip(steps["start"][is_shown].tolist(), cells, strict=True))
    span = logged.span._replace(regime=int(ids[0]))
    return _Settled(span, Path(starts[1:], ids[1:]), times | logged.earlier_times, logged.gaps)


def _reaching(
    itineraries: dict[Owner, Itinerary], owner: Owner, span: Span, names: Mapping[int, str]
) -> Itinerary:
    """The owner's itinerary, which now reaches the end of the span."""
    if owner not in itineraries:
        itineraries[owner] = Itinerary(span, names)
    itineraries[owner].span = span
    return itineraries[owner]


def _closed(itineraries: dict[Owner, Itinerary]) -> Visits:
    visits = [(owner, itinerary.close()) for owner, itinerary in itineraries.items()]
    itineraries.clear()
    return visits
