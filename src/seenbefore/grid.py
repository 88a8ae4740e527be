"""Uneven streams at even steps, as a logger on a timer would have written them."""

import math
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
import polars as pl

from seenbefore.base.checks import Floats
from seenbefore.base.errors import InputError
from seenbefore.base.lengths import seconds_in
from seenbefore.base.limits import MAX_GRID_CELLS, MAX_VALUE
from seenbefore.fleet import Fleet, FleetRun
from seenbefore.rows.keys import key_columns
from seenbefore.rows.words import spelled
from seenbefore.run import Run
from seenbefore.state import saving
from seenbefore.times.future import as_times
from seenbefore.times.reading import Kind

# It is there for what it makes of the times. Blocks of 15 rows are the longest that keep no textures, and
# so the cheapest.
_SCOUT: dict[str, Any] = {"remember": 0, "covariance": "diag", "lags": 0, "timescale": 15, "season": None}
_ROUNDING = 1e-6  # Of a step, so that 0.3 is on a grid of 0.1.


class Gridded(NamedTuple):
    values: Floats
    times: pl.Series
    keys: pl.Series
    source: FleetRun
    """The rows as they came."""


class _Place(NamedTuple):
    """Where a key's stream has got to."""

    time: float
    values: Floats


class Grid(saving.Saveable):
    """At each multiple of `every`, each channel's latest reading. Outages stay empty.

    A point is given once a row at or after it has come, so no split makes a difference.
    """

    def __init__(self, every: Any, max_gap: Any = "auto") -> None:
        self.every = seconds_in("every", every)
        self.scouts = Fleet(max_gap=max_gap, **_SCOUT)
        """They see the rows as they come, to skip those seen before and to find the outages."""
        self._places: dict[str, _Place] = {}

    def restart(self) -> None:
        self.scouts.restart()
        self._places.clear()

    def update(self, rows: Any, **how: Any) -> Gridded:
        """`how` is as for `Fleet.update_many`."""
        source = self.scouts.update_many(rows, **how)
        reading = self.scouts.reading
        if reading.kind is Kind.NONE and not all(np.isnan(run.values).all() for run in source.runs.values()):
            raise InputError("a grid needs times that can be read, and these rows have none")
        parts = {key: self._follow(key, run) for key, run in source.runs.items()}
        empty = np.empty((0, 2 + len(self.scouts.channels)))
        table = np.concatenate([empty, *parts.values()])
        keys = pl.Series(list(parts), dtype=pl.String).gather(
            np.arange(len(parts)).repeat(list(map(len, parts.values())))
        )
        if len(parts) > 1:  # In the order of the rows that brought the points about.
            causes = [source.positions[key][part[:, 0].astype(np.intp)] for key, part in parts.items()]
            order = np.concatenate(causes).argsort(kind="stable")
            table, keys = table[order], keys.gather(order)
        return Gridded(table[:, 2:].copy(), as_times(table[:, 1], reading.kind), keys, source)

    def _follow(self, key: str, run: Run) -> Floats:
        """For each point: the row that brought it about, its time, and its values."""
        seconds = np.full(len(run), np.nan) if run.stamps is None else run.stamps.seconds
        rows = np.flatnonzero(~np.isnan(seconds) & ~np.isnan(run.values).all(axis=1))
        if not len(rows):
            return np.empty((0, 2 + run.values.shape[1]))
        place = self._places.get(key, _Place(math.inf, np.full(run.values.shape[1], np.nan)))
        times = np.append(place.time, seconds[rows])
        # No value holds through an outage, or after the clock is set back.
        breaks = (np.diff(times) < 0) | np.isin(rows + run.first_row, [gap.after for gap in run.gaps])
        held = _held(np.vstack([place.values, run.values[rows]]), np.append(True, breaks))
        self._places[key] = _Place(times.item(-1), held[-1].copy())
        causes, points, is_reached = self._points(times, breaks, held.shape[1])
        return np.column_stack([rows[causes], points * self.every, held[causes + is_reached]])

    def _points(self, times: Floats, breaks: Any, width: int) -> tuple[Any, Floats, Any]:
        """The points after each time and up to the next: which step, their numbers, and if they end it."""
        places = times / self.every
        slack = np.maximum(_ROUNDING, 4 * np.spacing(np.abs(places[1:])))
        last, on_or_after = np.floor(places[1:] + slack), np.ceil(places[1:] - slack)
        before = np.append(np.floor(places[0] + slack[0]), last[:-1])
        first = np.where(breaks, on_or_after, before + 1)
        counts = np.maximum(last - first + 1, 0)
        if counts.sum() * (width + 2) > MAX_GRID_CELLS:
            raise InputError(f"the grid would have {counts.sum():,.0f} rows at once; give it a longer step")
        causes = np.arange(len(counts)).repeat(counts.astype(np.intp))
        points = first[causes] + (np.arange(len(causes)) - (counts.cumsum() - counts)[causes])
        return causes, points, points >= on_or_after[causes]

    def write_to(self, file: BinaryIO, added: saving.Header) -> None:
        places = {
            key: [time, np.where(np.isnan(values), np.array(None), values).tolist()]
            for key, (time, values) in self._places.items()
        }
        header = {"holds": "grid", "every": self.every, "places": places, **added}
        saving.write(file, header, [self.scouts.to_bytes()])

    @classmethod
    def read_from(cls, header: saving.Header, body: saving.Body) -> Self:
        with saving.refusing_damage():
            grid = cls(header["every"])
            grid.scouts = Fleet.from_bytes(body.read(body.left))
            for key, (time, saved) in header["places"].items():
                values = np.array(saved, float).reshape(len(grid.scouts.channels))
                if not math.isfinite(time) or (np.abs(values) > MAX_VALUE).any():
                    raise ValueError("its grid is impossible")
                grid._places[key] = _Place(float(time), values)
        return grid


def _held(values: Floats, breaks: Any) -> Floats:
    """Each missing value is replaced by the one before, but never across a break."""
    is_known = ~np.isnan(values) | breaks[:, None]
    latest = np.maximum.accumulate(np.where(is_known, np.arange(len(values))[:, None], 0))
    return np.take_along_axis(values, latest, 0)


def on_grid(
    frame: Any,
    every: Any,
    *,
    by: str | Sequence[str] | None = None,
    time: str | None = None,
    channels: Sequence[str] | None = None,
    max_gap: Any = "auto",
) -> Any:
    """A frame of the same kind, with each channel's latest reading at every multiple of `every`.

    Its columns are the time, the key `by` as text, and the channels. Outages get no rows.

    Example:
        >>> import polars as pl, seenbefore as sb
        >>> logged = pl.DataFrame({"time": [0, 25, 40], "watts": [5, 120, 6]})
        >>> sb.on_grid(logged, 10)["watts"].to_list()
        [5.0, 5.0, 5.0, 120.0, 6.0]
    """
    from seenbefore.rows import frames  # Narwhals takes a while to import.

    if (source := frames.as_frame(frame)) is None:
        raise InputError(f"on_grid takes a data frame, and this is a {type(frame).__name__}")
    grid, keys = Grid(every, max_gap), np.zeros(len(source), np.int8) if by is None else by
    found = grid.update(source.to_native(), by=keys, time=time, channels=channels)
    names = [] if by is None else [by] if isinstance(by, str) else by
    columns: dict[str, Any] = {
        name: part.to_numpy() for name, part in zip(names, key_columns(found.keys, len(names)), strict=True)
    }
    columns |= dict(zip(grid.scouts.channels, found.values.T, strict=True))
    columns |= {name: spelled(columns[name], words) for name, words in grid.scouts.words.items()}
    times = found.times.alias(grid.scouts.time_column or "time")
    return frames.with_times(times, columns, source.implementation.value).to_native()
