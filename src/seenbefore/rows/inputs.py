"""Whatever a caller passes as rows, as an array of floats with the channels in the tracker's order."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.base.column_names import names_calendar_field
from seenbefore.base.column_roles import Keys
from seenbefore.base.errors import InputError
from seenbefore.base.lengths import DAY
from seenbefore.base.limits import MAX_VALUE
from seenbefore.rows import clock
from seenbefore.rows.arrays import as_floats
from seenbefore.rows.blends import require_one_series
from seenbefore.rows.channels import Channels, Choice, Columns, choose, unique
from seenbefore.rows.dicts import Dicts
from seenbefore.times.reading import Reading
from seenbefore.times.stamps import Stamps


class Rows(NamedTuple):
    """Nothing here shares memory with what the caller passed, so a run can read it at any later time."""

    values: Floats
    channels: tuple[str, ...] | None = None
    times: Any = None
    """Anything with a length and an item for each row."""
    time_name: str = "time"
    frame: Any = None
    """The time column and index of the frame that they came from, as a Narwhals frame."""
    partial: bool = False
    """Whether a channel that is not named counts as missing."""
    choice: Choice | None = None
    stamps: Stamps | None = None
    """The times, if the caller has read them already."""
    is_dated_in_part: bool = False
    """Whether the time is only a guess at a column such as `hour`, which says nothing of order."""
    times_of_day: Floats | None = None
    """In seconds, from a column beside the time."""

    def stamped(self, reading: Reading) -> Stamps | None:
        """The times as seconds, going on from how earlier ones were read."""
        if self.stamps is not None or self.times is None:
            return self.stamps
        if self.is_dated_in_part:
            return Stamps.as_labels(self.times, reading)
        stamps = Stamps.read(self.times, reading)
        if self.times_of_day is None or not stamps.reading.has_clock:
            return stamps
        is_date = (stamps.seconds + stamps.offsets) % DAY == 0
        if not is_date[~np.isnan(stamps.seconds)].all():
            return stamps
        return stamps._replace(seconds=stamps.seconds + self.times_of_day)

    def only(self, rows: Any) -> "Rows":
        """Those at these positions."""
        frame, times = self.frame, clock.picked(self.times, rows)
        if frame is not None and len(frame):
            is_indexed = self.times is getattr(frame.to_native(), "index", None)
            frame = frame[rows] if len(rows) else frame.head(0)
            times = frame.to_native().index if is_indexed else times
        return self._replace(values=self.values[rows], times=times, frame=frame)


def default_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(width))


def read_row(row: Any, time: Any, known: Channels) -> Rows:
    """One row: a number, a sequence, or a mapping of channels."""
    if hasattr(row, "keys") and hasattr(row, "items"):  # A dict, or a row of a pandas frame.
        columns = Dicts([row])
        rows = _from_columns(columns, choose(columns.names, columns.sample, None, None, known, None), None)
        return rows if time is None else rows._replace(times=[time], is_dated_in_part=False)
    values = as_floats(
        row if np.iterable(row) and not isinstance(row, str | bytes) else [row], flat_is_row=True
    )
    if values.ndim != 1:
        raise InputError(f"update takes one row, not shape {values.shape}; give many to update_many")
    return Rows(values[None], times=None if time is None else [time])


def read_rows(
    rows: Any,
    time: Any,
    channels: Sequence[str] | None,
    known: Channels,
    keys: Keys | None = None,
    by: Sequence[str] = (),
    *,
    is_stream: bool = True,
) -> Rows:
    """Many rows. `time` is the name of a column, or a time for each row.

    A stream that blends several series within a key is refused. `by` names the keys' columns for that.
    """
    name = time if isinstance(time, str) else None
    if isinstance(rows, Iterator):
        rows = list(rows)
    # A known channel that no dict has is missing, and is no mistake.
    expected = [] if channels is None else [one for one in known.names if one in channels]
    if (columns := _columns(rows, expected)) is None:
        read = _from_array(rows, name, channels)
    else:
        choice = choose(columns.names, columns.sample, name, channels, known, keys, is_timed=columns.is_timed)
        if is_stream:
            require_one_series(columns, choice, None if name else time, keys, by)
        read = _from_columns(columns, choice, name)
    if time is None or name is not None:
        return read
    if isinstance(time, Stamps):
        return read._replace(times=time.given, stamps=time)
    if not isinstance(time, Sized) or getattr(time, "ndim", 1) == 0 or len(time) != len(read.values):
        raise InputError(f"time must name a column, or hold a time for each of the {len(read.values)} rows")
    return read._replace(times=clock.copied(time), is_dated_in_part=False, times_of_day=None)


def _from_array(rows: Any, time: str | None, channels: Sequence[str] | None) -> Rows:
    if time is not None:
        raise InputError(f"there is no column {time!r}, as the rows have no names")
    if isinstance(rows, Mapping):
        raise InputError(
            "update_many takes an array, a data frame or a list of dicts; give one dict to update"
        )
    values = as_floats(rows)
    if values.ndim not in (1, 2):
        raise InputError(f"rows must have shape (n,) or (n, channels), not {values.shape}")
    values = values[:, None] if values.ndim == 1 else values
    return Rows(values, None if channels is None else unique(channels, values.shape[1]))


def _columns(rows: Any, expected: Sequence[str] = ()) -> Columns | None:
    """None for rows whose columns have no names."""
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping):
        return Dicts(rows, expected)
    if isinstance(rows, np.ndarray | list | tuple | range):
        return None
    from seenbefore.rows import frames  # Narwhals takes a while to import.

    return None if (frame := frames.as_frame(rows)) is None else frames.FrameColumns(frame)


def _from_columns(columns: Columns, choice: Choice, asked_time: str | None) -> Rows:
    values, (times, frame) = columns.numbers(choice.channels), columns.times(choice.time)
    return Rows(
        values,
        choice.names,
        times,
        choice.time_name,
        frame,
        partial=columns.may_lack_channels,
        choice=choice,
        is_dated_in_part=asked_time is None and names_calendar_field(str(choice.time_name)),
        times_of_day=None if times is None else columns.times_of_day([*choice.channels, choice.time]),
    )


def accepted(rows: Rows, known: Channels) -> tuple[Floats, Channels]:
    """The values, checked and in order, and the channels of a tracker that has taken them."""
    values = aligned(rows, known) if known.names else rows.values
    if values.shape[1] == 0:
        raise InputError("the first row has no channels")
    names = known.names or default_names(values.shape[1])
    if not known.are_named and rows.channels is not None:
        names = known.names if _is_matched_by_name(rows, known) else rows.channels
    require_in_range(values, names)
    if known.are_named or rows.channels is None or not len(values):
        found = known._replace(names=names)
    else:
        found = Channels(names, are_named=True) if rows.choice is None else rows.choice.settle(names)
        found = found._replace(inputs=known.inputs)
    if known.inputs:
        found.require_inputs()
    return values, found


def _is_matched_by_name(rows: Rows, known: Channels) -> bool:
    """After arrays, the names x0, x1 and so on mean those channels. Others name the channels in order."""
    if rows.channels is None or not known.names:
        return False
    return known.are_named or bool(known.inputs) or set(rows.channels) <= set(known.names)


def aligned(rows: Rows, known: Channels) -> Floats:
    """The values, with a column for each of a tracker's channels."""
    channels = known.names
    if rows.channels is None or rows.channels == channels or not _is_matched_by_name(rows, known):
        if rows.values.shape[1] != len(channels) and len(rows.values):
            kinds = "channels and inputs" if known.inputs else "channels"
            raise InputError(f"the tracker has {len(channels)} {kinds}, and a row has {rows.values.shape[1]}")
        return rows.values.reshape(-1, len(channels))
    unknown = [name for name in rows.channels if name not in channels]
    absent = [] if rows.partial else [name for name in channels if name not in rows.channels]
    if unknown or absent:
        fault = f"{unknown[0]!r} is not one of them" if unknown else f"{absent[0]!r} is not in these rows"
        raise InputError(f"the tracker's channels are {', '.join(map(repr, channels))}, and {fault}")
    values = np.full((len(rows.values), len(channels)), np.nan)
    values[:, [channels.index(name) for name in rows.channels]] = rows.values
    return values


def read_inputs(given: Any, names: tuple[str, ...], steps: int) -> Floats:
    """The inputs of the rows to come: a row for each, or one row for all."""
    if not names and given is not None:
        raise InputError(
            "this tracker has no inputs; name them when it is made, as in Tracker(inputs=['load'])"
        )
    if not names:
        return np.empty((steps, 0))
    if given is None:
        raise InputError(f"a forecast needs the inputs to come; give {list(names)} in inputs=")
    known = Channels(names, are_named=True)
    if isinstance(given, Mapping):
        if absent := [name for name in names if name not in given]:
            raise InputError(f"inputs= lacks {absent[0]!r}")
        columns = [np.ravel(as_floats(given[name])) for name in names]
    else:
        is_row = np.isscalar(given) or (
            len(names) > 1 and np.ndim(given) == 1 and np.isscalar(next(iter(given), 0))
        )
        # A frame or dicts may have other columns too.
        wanted = names if hasattr(given, "columns") or isinstance(_columns(given), Dicts) else None
        rows = (
            read_row(given, None, known) if is_row else read_rows(given, None, wanted, known, is_stream=False)
        )
        if rows.values.shape[1] != len(names):
            raise InputError(f"inputs= has {rows.values.shape[1]} columns, and the inputs are {list(names)}")
        columns = list(rows.values.T)
    for name, column in zip(names, columns, strict=True):
        if len(column) not in (1, steps):
            raise InputError(
                f"{name!r} needs one value, or one for each of {steps:,} steps, not {len(column):,}"
            )
    values = np.column_stack([np.broadcast_to(column, steps) for column in columns])
    require_in_range(values, names)
    return values


def require_in_range(values: Floats, channels: Sequence[str]) -> None:
    lowest, highest = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    if max(-lowest, highest) > MAX_VALUE:
        row, column = np.argwhere(np.abs(values) > MAX_VALUE)[0]
        raise InputError(
            f"row {row}, channel {channels[column]!r}: {values[row, column]} is out of range; "
            f"values lie within ±{MAX_VALUE:g}, and a missing one is NaN"
        )
