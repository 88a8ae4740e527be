"""Running totals as rates."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.base.errors import InputError
from seenbefore.base.lengths import DAY
from seenbefore.base.limits import MAX_VALUE
from seenbefore.rows import inputs, joining
from seenbefore.rows.channels import Channels
from seenbefore.rows.keyed import keyed_frame, read_by_columns
from seenbefore.rows.keys import Positions
from seenbefore.state import saving
from seenbefore.tables.names import find
from seenbefore.times.order import Admission, Order
from seenbefore.times.reading import Kind, Reading
from seenbefore.times.stamps import Stamps
from seenbefore.times.timeline import Timeline, warn_of_skipping
from seenbefore.wording import counted

_SECOND, _ROW = "second", "row"


class Rated(NamedTuple):
    values: Floats
    """Every row that was given, with rates in place of totals."""
    kept: Any
    """False for each row that had been seen before."""
    seconds: Floats
    """At which to track each row."""


@dataclass
class _Stream:
    """Where a key has got to."""

    latest: Floats
    """For each counter: its last total but one, its last total, and the moment of that."""
    order: Order = field(default_factory=Order)
    rows: int = 0

    def to_json(self) -> dict[str, Any]:
        latest = np.where(np.isnan(self.latest), np.array(None), self.latest).tolist()
        return {"latest": latest, "rows": self.rows} | Timeline(order=self.order).to_json()

    @classmethod
    def from_json(cls, saved: dict[str, Any], counters: int) -> Self:
        latest, rows = np.array(saved["latest"], float).reshape(counters, 3), int(saved["rows"])
        if (np.abs(latest) > MAX_VALUE).any() or not 0 <= rows < 2**53:
            raise ValueError("its totals are impossible")
        return cls(latest, Timeline.from_json(saved).order, rows)


class Rates(saving.Saveable):
    """Turns running totals into rates: per second where rows have times, and otherwise per row.

    A rate is the rise since the last reading, over the time between. It is missing at a first reading, and
    where the total has been reset. How the stream is split into calls makes no difference.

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
        self._streams: dict[str, _Stream] = {}

    def __repr__(self) -> str:
        return f"Rates({list(self.columns)})"

    def update(self, frame: Any, *, by: str | Sequence[str] | None = None, time: str | None = None) -> Any:
        """A frame like this one, with rates in place of the totals, less any rows that were given before.

        `by` names the column or columns of keys, each of which has totals of its own.
        """
        from seenbefore.rows import frames  # Narwhals takes a while to import.

        if frames.as_frame(frame) is None:
            raise InputError(f"rates are taken of a data frame, and this is a {type(frame).__name__}")
        names: list[Any] = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
        source = keyed_frame(frame, names, time)
        rows, positions = read_by_columns(
            source, names, time, self.columns, self._channels._replace(names=())
        )
        positions = positions if names else {"": np.arange(len(source))}  # Errors then name no key.
        inputs.require_numbers(rows)
        rows, channels = joining.accepted(rows._replace(words={}), self._channels, True)
        rated = self.follow(rows.values, self.columns, positions, rows.stamped(self._reading))
        self._channels = channels
        result = frames.replaced(source, dict(zip(self.columns, rated.values.T, strict=True)))
        if skipped := int(np.count_nonzero(~rated.kept)):
            warn_of_skipping(counted(skipped, "row"))
            result = result.filter(rated.kept.tolist())
        return result.to_native()

    def restart(self) -> None:
        """Begin a new recording, whose totals owe nothing to the last one's."""
        self._reading = Reading(self._reading.kind)
        self._streams.clear()

    def forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._streams.pop(key, None)

    def timeline(self, key: str) -> Timeline | None:
        return Timeline(self._reading, self._streams[key].order) if key in self._streams else None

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
        places = [list(channels).index(find(name, channels)) for name in self.columns]
        has_times = stamps is not None and stamps.reading.kind is not Kind.NONE
        if self.per == _SECOND and not has_times and not np.isnan(values).all():
            raise InputError("the rates so far are per second, and these rows have no times that can be read")
        # By name, since another file may have the same channels in another order.
        admissions = self._admit(values[:, np.argsort(list(channels))], positions, stamps, learn)
        if has_times and self.per is None:
            self.per = _SECOND
            self._streams.clear()  # Their moments were counted in rows.
        self._reading = self._reading if stamps is None else stamps.reading
        given = np.full(len(values), np.nan) if stamps is None else stamps.seconds
        rated = Rated(values.copy(), np.ones(len(values), bool), given.copy())
        for key, rows in positions.items():
            stream = self._streams.setdefault(key, _Stream(np.full((len(places), 3), np.nan)))
            if (admission := admissions.get(key)) is not None:
                stream.order, rated.seconds[rows] = admission.order, admission.times
                rated.kept[rows] = True if admission.seen is None else ~admission.seen
                rows = rows[rated.kept[rows]]
            moments = self._moments(stream, given[rows], rated.seconds[rows])
            for place, latest in zip(places, stream.latest, strict=True):
                rated.values[rows, place] = _rates(values[rows, place], moments, latest, self._goes_round)
        if self.per is None and not np.isnan(rated.values[:, places]).all():
            self.per = _ROW
        return rated

    @property
    def _goes_round(self) -> bool:
        return self.per == _SECOND and self._reading.kind is Kind.TIME_OF_DAY

    def _admit(
        self, values: Floats, positions: Mapping[str, Positions], stamps: Stamps | None, learn: bool
    ) -> dict[str, Admission]:
        if stamps is None or not positions:
            return {}
        keys = np.arange(len(positions)).repeat([len(rows) for rows in positions.values()])
        stamps.require_order(learn, np.concatenate(list(positions.values())), keys)
        admissions = {}
        for key, rows in positions.items() if learn else ():
            order = self._streams[key].order if key in self._streams else Order()
            try:
                admissions[key] = stamps.at(rows, None).admitted(order, np.ascontiguousarray(values[rows]))
            except InputError as error:
                raise InputError(f"key {key!r}: {error}" if key else str(error)) from None
        return admissions

    def _moments(self, stream: _Stream, given: Floats, tracked: Floats) -> Floats:
        """When each total was read. A late one has no moment, since it would look like a reset."""
        stream.rows += len(given)
        if self.per == _SECOND:
            return np.where(given == tracked, given, np.nan)
        return np.arange(stream.rows - len(given), stream.rows, dtype=float)

    def write_to(self, file: BinaryIO, added: saving.Header) -> None:
        header = {"holds": "rates", "columns": self.columns, "per": self.per, "reading": self._reading}
        streams = {key: stream.to_json() for key, stream in self._streams.items()}
        saving.write(file, header | self._channels.to_json() | {"streams": streams} | added, [])

    @classmethod
    def read_from(cls, header: saving.Header, body: saving.Body) -> Self:
        if header.get("holds") != "rates":
            raise InputError(f"the state holds a {header.get('holds')}, not rates")
        with saving.refusing_damage():
            rates = cls(header["columns"])
            if header["per"] not in (None, _SECOND, _ROW):
                raise ValueError("its rates have an unknown unit")
            rates.per, rates._reading = header["per"], Reading.from_json(header["reading"])
            rates._channels = Channels.from_json(header, None)
            for key, saved in header["streams"].items():
                rates._streams[key] = _Stream.from_json(saved, len(rates.columns))
        return rates


def _rates(totals: Floats, moments: Floats, latest: Floats, goes_round: bool) -> Floats:
    """One counter's rates. It goes on from `latest`, and leaves there where it has got to."""
    rows = np.flatnonzero(~np.isnan(totals) & ~np.isnan(moments))
    rows = rows[np.diff(moments[rows], prepend=latest[2]) != 0]  # A repeated stamp's rise goes to the next.
    readings, times = np.append(latest[:2], totals[rows]), np.append(latest[2], moments[rows])
    latest[:] = *readings[-2:], times[-1]
    earlier, last, now = readings[:-2], readings[1:-1], readings[2:]
    steps = np.diff(times) % DAY if goes_round else np.diff(times)
    # A total that falls and at once regains its height was more likely misread than reset.
    is_sure = (now >= last) & ~((last < earlier) & (now >= earlier)) & (now - last < MAX_VALUE * steps)
    rates = np.full(len(totals), np.nan)
    rates[rows[is_sure]] = (now - last)[is_sure] / steps[is_sure]
    return rates
