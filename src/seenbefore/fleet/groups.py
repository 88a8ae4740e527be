"""Rows grouped by key: checked once, tracked key by key on threads, and put back in the input's order."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from itertools import accumulate, pairwise, starmap
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io import alignment
from seenbefore.io.channels import Channels
from seenbefore.io.keys import Positions, numbered
from seenbefore.io.row_times import in_pieces
from seenbefore.io.rows import Rows
from seenbefore.io.times.keyed import require_order_by_key
from seenbefore.kernel import step
from seenbefore.run import UNTRACKED, Run, names_of, visit_columns
from seenbefore.state.memory import RESULTS, State
from seenbefore.tracker.predictions import checked_levels
from seenbefore.tracker.tracker import Tracker

if TYPE_CHECKING:
    from seenbefore.io.frames import Frame

# A chunk is the keys whose rows are gathered, tracked and put back together. Its cells should stay in cache.
_MOST_CELLS_A_CHUNK = 1 << 15
_LEAST_CHUNKS_A_THREAD = 8
# With fewer cells for each key the work is mostly Python's, and threads would only queue for its lock.
_LEAST_CELLS_FOR_THREADS = 100


class KeyResult(NamedTuple):
    """What one key's rows gave."""

    results: Floats
    predictions: Mapping[str, Floats]
    kept: NDArray[np.bool_] | None
    """None if no row was skipped."""
    set_back: list[int]
    names: Mapping[int, str]


class FleetRun:
    """The fields of `Run` for the rows of many keys, in the input's order.

    Rows that were already tracked have NaN scores and the regime -1. So have those of a key that has no
    tracker, because it has sent no value yet or, without a template, because of `learn=False`.
    """

    def __init__(self, rows: Rows, positions: dict[str, Positions], predicted: Iterable[str]) -> None:
        length = len(rows.values)
        self.runs: dict[str, Run] = {}
        """Each key's own run, with its events and segments."""
        self.positions = dict(positions)
        """Where the rows of each key's run stand in the input."""
        self.kept = np.ones(length, bool)
        """False for each row that was skipped."""
        self.set_back: list[int] = []
        """The rows at which a key's clock proved to have been set back."""
        self.regime: NDArray[np.int64] = np.full(length, UNTRACKED, np.int64)
        self.log_density, self.probability, self.anomaly = np.full((3, length), np.nan)
        self.predictions = {name: np.full(length, np.nan) for name in predicted}
        self._names: dict[str, Mapping[int, str]] = {}
        self._rows, self._given = rows, positions
        self.key_columns: Frame | None = None
        """Those of the input, if `by` named any."""

    def fill(self, found: Mapping[str, KeyResult]) -> None:
        """Put the results of some keys at their rows' places. Threads may do so at once, for other keys."""
        for key, (_, _, kept, set_back, names) in found.items():
            if set_back:
                self.set_back.extend(self.positions[key][set_back].tolist())
            if kept is not None:
                self.kept[self.positions[key]], self.positions[key] = kept, self.positions[key][kept]
            if names:
                self._names[key] = names
        if not found:
            return
        places = np.concatenate([self.positions[key] for key in found], dtype=np.intp)
        results = np.concatenate([one.results[:RESULTS] for one in found.values()], axis=1)
        self.log_density[places], self.regime[places] = results[step.LOG_DENSITY], results[step.REGIME]
        self.probability[places], self.anomaly[places] = (
            results[step.PROBABILITY],
            results[step.ANOMALY_SCORE],
        )
        for name, column in self.predictions.items():
            column[places] = np.concatenate([one.predictions[name] for one in found.values()])

    def __len__(self) -> int:
        return len(self.regime)

    def __repr__(self) -> str:
        return f"<FleetRun: {len(self):,} rows of {len(self.positions):,} keys>"

    @property
    def skipped(self) -> int:
        return len(self) - int(np.count_nonzero(self.kept))

    def columns(self) -> dict[str, Any]:
        """The live outputs by column name, with `name` once a regime of any of these keys has one."""
        columns: dict[str, Any] = {"log_density": self.log_density, "regime": self.regime}
        if self._names:
            names = np.full(len(self), None, object)
            for key, own in self._names.items():
                names[self.positions[key]] = names_of(self.regime[self.positions[key]], own)
            columns["name"] = names.tolist()
        return columns | {"probability": self.probability, "anomaly": self.anomaly} | self.predictions

    def to_frame(self, backend: str | None = None) -> Any:
        """As `Run.to_frame`, after the key columns, and with a row for each row given."""
        from seenbefore.io import frames

        rows = self._rows
        results = frames.aligned(self.columns(), rows.frame, rows.time_name, rows.times, backend)
        return self._after_keys(np.arange(len(self)), results)

    def segments(self, backend: str | None = None) -> Any:
        """Each key's `Run.segments` in turn, after the key columns. `start` and `end` count its rows."""
        from seenbefore.io import frames

        visits = [visit for run in self.runs.values() for visit in run.visits]
        places = [self._given[key][0] for key, run in self.runs.items() for _ in run.visits]
        columns = visit_columns(visits, has_names=bool(self._names), has_times=self._rows.times is not None)
        return self._after_keys(np.array(places, np.intp), frames.build(columns, self._rows.frame, backend))

    def _after_keys(self, places: Positions, results: "Frame") -> Any:
        """`places` are rows of the input. Keys that came in no column make one, `key`, of their text."""
        from seenbefore.io import frames

        if (keys := self.key_columns) is None:
            keys, places = (
                frames.build({"key": list(self._given)}, results),
                numbered(self._given, len(self))[places],
            )
        return frames.after_keys(keys[places, :], results).to_native()


class Groups:
    """Making one checks all that concerns the rows alone, so that no tracker has to."""

    def __init__(
        self,
        rows: Rows,
        positions: dict[str, Positions],
        known: Channels,
        learn: bool,
        quantiles: ArrayLike | None,
    ) -> None:
        self._given = rows
        rows, self.channels = alignment.accepted(rows, known, learn)
        self.values, self._words, self.stamps, self.positions = (
            rows.values,
            rows.words,
            rows.stamps,
            positions,
        )
        require_order_by_key(positions, self.stamps, learn)
        self.levels = checked_levels(quantiles)

    def opening_state(self, start: Tracker) -> State:
        """That in which a new key meets its first row."""
        stream = copy(start).stream
        stream.options.require_times(self.stamps is not None)
        state = stream.set_channels(self.channels)
        return state if self.stamps is None else stream.set_clock(state, self.stamps.reading)

    def track(self, track_key: Callable[[str, Rows], KeyResult | None], threads: int) -> FleetRun:
        """`track_key` is given each key and its rows, and may leave them untracked."""
        run = FleetRun(self._given, self.positions, self._predicted())

        def track_chunk(keys: Sequence[str]) -> None:
            found = zip(keys, map(track_key, keys, self._rows(keys)), strict=True)
            run.fill({key: result for key, result in found if result is not None})

        threads = threads if self.values.size >= _LEAST_CELLS_FOR_THREADS * len(self.positions) else 1
        if len(chunks := self._chunks(threads)) == 1 or threads == 1:
            list(map(track_chunk, chunks))
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(track_chunk, chunks))
        run.set_back.sort()
        return run

    def _predicted(self) -> tuple[str, ...]:
        """The names of the predictions, which are wanted even if no key has a tracker."""
        if self.levels is None:
            return ()
        from seenbefore.forecast import distribution

        channels = self.channels.tracked
        return tuple(
            distribution.named(np.empty((1 + len(self.levels), len(channels), 0)), channels, self.levels)
        )

    def _chunks(self, threads: int) -> list[list[str]]:
        most = _MOST_CELLS_A_CHUNK // self.values.shape[1]
        if threads > 1:
            most = min(most, len(self.values) // (threads * _LEAST_CHUNKS_A_THREAD))
        chunks: list[list[str]] = []
        room = 0
        for key, rows in self.positions.items():
            if len(rows) > room:
                chunks.append([])
                room = most
            chunks[-1].append(key)
            room -= len(rows)
        return chunks

    def _rows(self, chunk: Sequence[str]) -> Iterator[Rows]:
        positions = [self.positions[key] for key in chunk]
        places, channels = np.concatenate(positions, dtype=np.intp), self.channels.tracked
        values = self.values.take(places, 0)
        spans = list(starmap(slice, pairwise(accumulate(map(len, positions), initial=0))))
        if self.stamps is None:
            yield from (Rows(values[span], channels, words=self._words) for span in spans)
            return
        stamps = self.stamps.at(places, None)._replace(extent="unchecked")
        for span, times in zip(spans, in_pieces(self.stamps.given, places, spans), strict=True):
            yield Rows(values[span], channels, times, stamps=stamps.at(span, times), words=self._words)


def checked_threads(threads: int | None) -> int:
    """By default, one for each core."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not (isinstance(threads, Integral) and threads >= 1):
        raise InputError(f"threads must be a whole number, 1 or more, not {threads!r}")
    return threads
