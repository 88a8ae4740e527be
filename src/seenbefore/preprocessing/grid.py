"""Uneven streams at even steps, as a logger on a timer would have written them."""

from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import seconds_in
from seenbefore._utils.limits import MAX_GRID_CELLS, MAX_VALUE
from seenbefore.io import alignment
from seenbefore.io.channels import Channels
from seenbefore.io.keys import key_columns, names_in, read_keyed
from seenbefore.io.time_warnings import warn_of_times
from seenbefore.io.times.future import as_times
from seenbefore.io.times.keyed import Admitted, admit_by_key
from seenbefore.io.times.numbers import require_unit_for_grid
from seenbefore.io.times.reading import Kind, Reading
from seenbefore.io.times.timeline import Timeline
from seenbefore.io.words import codes_by_channel, spelled
from seenbefore.kernel import grid as grid_kernel
from seenbefore.kernel.simd.memory import Records
from seenbefore.state import envelope
from seenbefore.state.memory import records
from seenbefore.state.options import Options, checked

_RUNS = 3  # Of points, that a row can bring about.


class Gridded(NamedTuple):
    values: Floats
    """With a column for each of the grid's `columns`."""
    times: pl.Series
    keys: pl.Series
    skipped: int
    """The rows given that had been seen before."""


class _Stream(NamedTuple):
    """Where a key has got to."""

    timeline: Timeline
    record: Records
    held: Floats
    """Each channel's latest reading. Channels that have joined since are left off the end."""

    def widened(self, width: int) -> Floats:
        return np.append(self.held, np.full(width - len(self.held), np.nan))


class Grid(envelope.Saveable):
    """At each multiple of `every`, each channel's latest reading. Outages stay empty.

    A point is given once a row at or after it has come. Once a key has repeated a stamp, it takes a row after
    it, or `finish`. So a split makes no difference, unless it parts the first rows that share a stamp.
    """

    def __init__(self, every: Any, max_gap: Any = "auto", time_unit: str = "auto") -> None:
        options = checked(Options(0, "auto", "auto", "auto", "auto", max_gap, time_unit=time_unit))
        self.every, self.max_gap = seconds_in("every", every), options.max_gap
        self.reading, self.channels = Reading.of_unit(options.time_unit), Channels()
        self.blank = records.grid_stream(self.max_gap)
        self._streams: dict[str, _Stream] = {}

    @property
    def columns(self) -> tuple[str, ...]:
        return self.channels.names

    def timeline(self, key: str) -> Timeline | None:
        return self._streams[key].timeline if key in self._streams else None

    def restart(self, *, skip_seen: bool = False) -> None:
        self.reading = self.reading.restarted()
        for key, (timeline, _, _) in self._streams.items():
            timeline.restart(skip_seen)
            self._streams[key] = _Stream(timeline, self.blank.copy(), np.empty(0))

    def forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._streams.pop(key, None)

    def update(
        self,
        rows: Any,
        *,
        by: Any,
        time: Any = None,
        channels: Sequence[str] | None = None,
        learn: bool = True,
    ) -> Gridded:
        """The arguments are as for `Fleet.update_many`. A refusal changes nothing."""
        read, positions = read_keyed(rows, by, time, channels, self.channels)
        read = read._replace(stamps=(stamps := read.stamped(self.reading)), partial=True)
        accepted, known = alignment.accepted(read, self.channels, True)
        values = accepted.values
        reading = self.reading if stamps is None else stamps.reading
        is_empty = np.asarray(np.isnan(values).all(axis=1))
        if (stamps is None or reading.kind is Kind.NONE) and not is_empty.all():
            raise InputError("a grid needs times that can be read, and these rows have none")
        positions = {
            key: at for key, at in positions.items() if key in self._streams or not is_empty[at].all()
        }
        admitted = admit_by_key(self.timeline, positions, stamps, values, learn)
        given = np.full(len(values), np.nan) if stamps is None else stamps.seconds
        streams, parts, room = {}, {}, MAX_GRID_CELLS // (values.shape[1] + 2)
        for key, own in admitted.items():
            streams[key], parts[key] = self._follow(key, own, given[own.rows], values[own.rows], room)
            room -= len(parts[key])
        are_first = not self.columns
        self._streams |= streams
        if len(values):
            self.reading, self.channels = reading, known
        skipped = sum(len(positions[key]) - len(own.rows) for key, own in admitted.items())
        set_back = sorted(row for own in admitted.values() for row in own.set_back)
        warn_of_times(read, skipped, set_back, are_first=are_first)
        return self._gathered(parts, skipped)

    def finish(self) -> Gridded:
        """The points that wait for more rows at their stamp, when the input has ended."""
        parts = {}
        for key, stream in self._streams.items():
            if not np.isnan(point := records.take_waiting(stream.record)):
                parts[key] = np.append([0, point], stream.widened(len(self.columns)))[None]
        return self._gathered(parts, 0)

    def _follow(
        self, key: str, own: Admitted, given: Floats, values: Floats, room: int
    ) -> tuple[_Stream, Floats]:
        """The key's new stream, and for each point the row that brought it about, its place and values."""
        stream = self._streams.get(key, _Stream(own.timeline, self.blank, np.empty(0)))
        record, held = stream.record.copy(), np.vstack([stream.widened(values.shape[1]), values])
        require_unit_for_grid(np.append(records.last_stamp(record), given), own.timeline.reading, self.every)
        records.set_clock(record, own.timeline.reading.has_clock)
        firsts, counts = np.zeros((2, len(values), _RUNS))
        grid_kernel.follow(record, self.every, given, own.times, held, firsts, counts)
        if not counts.sum() <= room:
            raise InputError(f"the grid would have {counts.sum():,.0f} rows at once; give it a longer step")
        lengths = counts.ravel().astype(np.intp)
        runs = np.arange(len(lengths)).repeat(lengths)
        points = firsts.ravel()[runs] + (np.arange(len(runs)) - (lengths.cumsum() - lengths)[runs])
        rows, kinds = np.divmod(runs, _RUNS)
        table = np.column_stack([own.rows[rows], points, held[rows + (kinds == grid_kernel.OWN)]])
        return _Stream(own.timeline, record, held[-1].copy()), table

    def _gathered(self, parts: dict[str, Floats], skipped: int) -> Gridded:
        """In the order of the rows that brought the points about."""
        table = np.concatenate([np.empty((0, 2 + len(self.columns))), *parts.values()])
        order = table[:, 0].argsort(kind="stable")
        owners = np.arange(len(parts)).repeat(list(map(len, parts.values())))[order]
        times = as_times(table[order, 1] * self.every, self.reading.kind)
        return Gridded(
            table[order, 2:], times, pl.Series(list(parts), dtype=pl.String).gather(owners), skipped
        )

    def write_to(self, file: BinaryIO, added: envelope.Header) -> None:
        streams = {
            key: {"record": records.to_json(record, self.blank), "held": records.listed(held)}
            | timeline.to_json()
            for key, (timeline, record, held) in self._streams.items()
        }
        header = {"holds": "grid", "every": self.every, "max_gap": self.max_gap, "reading": self.reading}
        envelope.write(file, header | self.channels.to_json() | {"streams": streams} | added, [])

    @classmethod
    def read_from(cls, header: envelope.Header, body: envelope.Body) -> Self:
        with envelope.refusing_damage():
            grid = cls(header["every"], header["max_gap"])
            grid.reading = Reading.from_json(header["reading"])
            grid.channels = Channels.from_json(header, None)
            for key, saved in header["streams"].items():
                record = records.from_json(saved["record"], grid.blank)
                grid.resume(key, Timeline.from_json(saved), record, saved["held"])
        return grid

    def resume(self, key: str, timeline: Timeline, record: Records, held: Any) -> None:
        """Go on from where a saved key had got to."""
        stream = self._streams[key] = _Stream(timeline, record, np.array(held, float))
        if stream.held.ndim != 1 or (np.abs(stream.widened(len(self.columns))) > MAX_VALUE).any():
            raise ValueError("its grid is impossible")


def on_grid(
    frame: Any,
    every: Any,
    *,
    by: str | Sequence[str] | None = None,
    time: str | None = None,
    channels: Sequence[str] | None = None,
    max_gap: Any = "auto",
    time_unit: str = "auto",
) -> Any:
    """A frame of the same kind, with each channel's latest reading at every multiple of `every`.

    Its columns are the time, the key `by` as text, and the channels. Outages get no rows.

    Example:
        >>> import polars as pl, seenbefore as sb
        >>> logged = pl.DataFrame({"time": [0, 25, 40], "watts": [5, 120, 6]})
        >>> sb.on_grid(logged, 10)["watts"].to_list()
        [5.0, 5.0, 5.0, 120.0, 6.0]
    """
    from seenbefore.io import frames  # Narwhals takes a while to import.

    if (source := frames.as_frame(frame)) is None:
        raise InputError(f"on_grid takes a data frame, and this is a {type(frame).__name__}")
    grid, keys = Grid(every, max_gap, time_unit), np.zeros(len(source), np.int8) if by is None else by
    found, last = grid.update(source.to_native(), by=keys, time=time, channels=channels), grid.finish()
    names = names_in(by)
    parts = key_columns(found.keys.append(last.keys), len(names))
    columns: dict[str, Any] = {name: part.to_numpy() for name, part in zip(names, parts, strict=True)}
    columns |= dict(zip(grid.columns, np.vstack([found.values, last.values]).T, strict=True))
    words = codes_by_channel(grid.channels.words)
    columns |= {name: spelled(columns[name], codes) for name, codes in words.items()}
    times = found.times.append(last.times).alias(grid.channels.time or "time")
    return frames.with_times(times, columns, source.implementation.value).to_native()
