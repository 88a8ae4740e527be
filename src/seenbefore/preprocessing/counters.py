"""Running totals as rates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import DAY
from seenbefore._utils.wording import counted
from seenbefore.io import alignment
from seenbefore.io import rows as inputs
from seenbefore.io.channels import Channels
from seenbefore.io.keys import Positions, keyed_frame, names_in, read_by_columns
from seenbefore.io.times.keyed import Admitted, admit_by_key
from seenbefore.io.times.reading import Kind, Reading
from seenbefore.io.times.stamps import Stamps
from seenbefore.io.times.timeline import Timeline, warn_of_skipping
from seenbefore.kernel import counters as counter_kernel
from seenbefore.kernel.simd.memory import Records
from seenbefore.state import envelope
from seenbefore.state.memory import records
from seenbefore.tables.names import find, matching

_SECOND, _ROW = "second", "row"


class Rated(NamedTuple):
    values: Floats
    """Every row that was given, with rates in place of totals."""
    kept: Any
    """False for each row that had been seen before."""


@dataclass
class _Stream:
    """Where a key has got to."""

    counters: Records
    timeline: Timeline
    rows: int = 0

    def to_json(self) -> dict[str, Any]:
        counters = records.to_json(self.counters, records.counters(len(self.counters)))
        return {"counters": counters, "rows": self.rows} | self.timeline.to_json()

    @classmethod
    def from_json(cls, saved: dict[str, Any], count: int) -> Self:
        if "latest" in saved:
            counters = records.counters_from(saved["latest"], count)
        else:
            counters = records.from_json(saved["counters"], records.counters(count))
        if not 0 <= (rows := int(saved["rows"])) < 2**53:
            raise ValueError("its totals are impossible")
        return cls(counters, Timeline.from_json(saved), rows)


class Rates(envelope.Saveable):
    """Turns running totals into rates: per second where rows have times, and otherwise per row.

    A rate is the rise since the last reading, over the time between. It is missing at a first reading,
    where the total has been reset or misread, and where the clock has jumped. How the stream is split into
    calls makes no difference.

    Args:
        columns: The column or columns that hold running totals.

    Example:
        >>> import polars as pl, seenbefore as sb
        >>> meter = pl.DataFrame({"time": [0, 10, 20, 30, 50], "joules": [500, 550, 600, 20, 120]})
        >>> sb.Rates("joules").update(meter)["joules"].to_list()
        [nan, 5.0, 5.0, nan, 5.0]
    """

    def __init__(self, columns: str | Sequence[str]) -> None:
        names: Any = columns if isinstance(columns, list | tuple) else [columns]
        if not names or not all(isinstance(name, str) for name in names):
            raise InputError(f"rates need the name of one column or more, not {columns!r:.60}")
        self.columns: tuple[str, ...] = tuple(dict.fromkeys(names))
        self.per: str | None = None
        """"second" or "row". Once settled it stays, since a change of unit would pass for a new regime."""
        self._reading, self._channels = Reading(), Channels()
        self._order: tuple[str, ...] = ()
        self._streams: dict[str, _Stream] = {}

    def __repr__(self) -> str:
        return f"Rates({list(self.columns)})"

    def update(self, frame: Any, *, by: str | Sequence[str] | None = None, time: str | None = None) -> Any:
        """A frame like this one, with rates in place of the totals, less any rows that were given before.

        `by` names the column or columns of keys, each of which has totals of its own.
        """
        from seenbefore.io import frames  # Narwhals takes a while to import.

        if frames.as_frame(frame) is None:
            raise InputError(f"rates are taken of a data frame, and this is a {type(frame).__name__}")
        names = names_in(by)
        source = keyed_frame(frame, names, time)
        # Once the totals have been found, one that is absent is missing. A frame with none is a mistake.
        present = [name for name in self._channels.names if name in source.columns] or self.columns
        rows, positions = read_by_columns(source, names, time, present, self._channels._replace(names=()))
        positions = positions if names else {"": np.arange(len(source))}  # Errors then name no key.
        inputs.require_numbers(rows)
        rows, channels = alignment.accepted(rows._replace(words={}, partial=True), self._channels, True)
        rated = self.follow(rows.values, self.columns, positions, rows.stamped(self._reading))
        self._channels = channels
        result = frames.replaced(
            source, {name: rated.values[:, self.columns.index(name)] for name in present}
        )
        if skipped := int(np.count_nonzero(~rated.kept)):
            warn_of_skipping(counted(skipped, "row"))
            result = result.filter(rated.kept.tolist())
        return result.to_native()

    def restart(self, *, skip_seen: bool = False) -> None:
        """Begin a new recording, whose totals owe nothing to the last one's."""
        self._reading = self._reading.restarted()
        for stream in self._streams.values():
            stream.counters, stream.rows = records.counters(len(self.columns)), 0
            stream.timeline.restart(skip_seen)

    def forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._streams.pop(key, None)

    @property
    def has_begun(self) -> bool:
        """Whether the totals have been found. One that is absent after that is missing, and no mistake."""
        return bool(self._order or self._streams)

    def timeline(self, key: str) -> Timeline | None:
        return self._streams[key].timeline if key in self._streams else None

    def follow(
        self,
        values: Floats,
        channels: Sequence[str],
        positions: Mapping[str, Positions],
        stamps: Stamps | None,
        *,
        learn: bool = True,
    ) -> Rated:
        """As `update`, for rows that have been read. Nothing changes unless they are all accepted.

        Rows are known again by their totals, since a row that is given twice has a rate only once.
        """
        inputs.require_in_range(values, channels)
        present = [name for name in self.columns if matching(name, channels) or not self.has_begun]
        places = [channels.index(find(name, channels)) for name in present]
        counted_at = [self.columns.index(name) for name in present]
        has_times = stamps is not None and stamps.reading.kind is not Kind.NONE
        if self.per == _SECOND and not has_times and not np.isnan(values).all():
            raise InputError("the rates so far are per second, and these rows have no times that can be read")
        order = self._order_with(channels)
        admitted = admit_by_key(self.timeline, positions, stamps, self.compared(values, channels), learn)
        if has_times and self.per is None:
            self.per = _SECOND
            self._streams.clear()  # Their times were counted in rows.
        self._reading, self._order = self._reading if stamps is None else stamps.reading, order
        rated = Rated(values.copy(), np.zeros(len(values), bool))
        for key, own in admitted.items():
            totals = np.full((len(own.rows), len(self.columns)), np.nan)
            totals[:, counted_at] = values[np.ix_(own.rows, places)]
            self._replace_totals(key, own, totals, own.times if stamps is None else stamps.seconds[own.rows])
            rated.values[np.ix_(own.rows, places)], rated.kept[own.rows] = totals[:, counted_at], True
        if self.per is None and not np.isnan(rated.values[:, places]).all():
            self.per = _ROW
        return rated

    def compared(self, values: Floats, channels: Sequence[str]) -> Floats:
        found = np.full((len(values), len(order := self._order_with(channels))), np.nan)
        found[:, list(map(order.index, channels))] = values
        return found

    def _order_with(self, channels: Sequence[str]) -> tuple[str, ...]:
        """The order of a row's values for the timelines. It outlasts the channels' coming and going."""
        return tuple(dict.fromkeys((*(self._order or sorted(channels)), *channels)))

    def _replace_totals(self, key: str, own: Admitted, totals: Floats, given: Floats) -> None:
        if key not in self._streams:
            self._streams[key] = _Stream(records.counters(len(self.columns)), own.timeline)
        stream, times, is_timed = self._streams[key], own.times, self.per == _SECOND
        if not is_timed:
            given = times = np.arange(stream.rows, stream.rows + len(totals), dtype=float)
        stream.timeline, stream.rows = own.timeline, stream.rows + len(totals)
        period = float(DAY * (is_timed and self._reading.kind is Kind.TIME_OF_DAY))
        counter_kernel.follow(
            stream.counters, totals, given, times, period, is_timed and self._reading.has_clock
        )

    def write_to(self, file: BinaryIO, added: envelope.Header) -> None:
        header = {"holds": "rates", "columns": self.columns, "per": self.per, "reading": self._reading}
        streams = {key: stream.to_json() for key, stream in self._streams.items()}
        envelope.write(
            file, header | self._channels.to_json() | {"order": self._order, "streams": streams} | added, []
        )

    @classmethod
    def read_from(cls, header: envelope.Header, body: envelope.Body) -> Self:
        if header.get("holds") != "rates":
            raise InputError(f"the state holds a {header.get('holds')}, not rates")
        with envelope.refusing_damage():
            rates = cls(header["columns"])
            if header["per"] not in (None, _SECOND, _ROW):
                raise ValueError("its rates have an unknown unit")
            rates.per, rates._reading = header["per"], Reading.from_json(header["reading"])
            rates._channels = Channels.from_json(header, None)
            rates._order = tuple(dict.fromkeys(map(str, header.get("order", ()))))
            for key, saved in header["streams"].items():
                rates._streams[key] = _Stream.from_json(saved, len(rates.columns))
        return rates
