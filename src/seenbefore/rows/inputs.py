"""Whatever a caller passes as rows, as an array of floats with the channels in the tracker's order."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.base.column_names import names_calendar_field
from seenbefore.base.column_roles import Keys, Sample
from seenbefore.base.errors import InputError
from seenbefore.base.lengths import DAY
from seenbefore.base.limits import MAX_VALUE
from seenbefore.rows import clock
from seenbefore.rows.channels import Channels, Choice, choose, sample_of, unique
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
        return (
            stamps._replace(seconds=stamps.seconds + self.times_of_day)
            if is_date[~np.isnan(stamps.seconds)].all()
            else stamps
        )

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
        rows = _from_mappings([row], None, None, known, None)
        return rows if time is None else rows._replace(times=[time], is_dated_in_part=False)
    values = _floats(
        row if np.iterable(row) and not isinstance(row, str | bytes) else [row], flat_is_row=True
    )
    if values.ndim != 1:
        raise InputError(f"update takes one row, not shape {values.shape}; give many to update_many")
    return Rows(values[None], times=None if time is None else [time])


def read_rows(
    rows: Any, time: Any, channels: Sequence[str] | None, known: Channels, keys: Keys | None = None
) -> Rows:
    """Many rows. `time` is the name of a column, or a time for each row."""
    name = time if isinstance(time, str) else None
    if isinstance(rows, Iterator):
        rows = list(rows)
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping):
        read = _from_mappings(rows, name, channels, known, keys)
    elif isinstance(rows, np.ndarray | list | tuple | range):
        read = _from_array(rows, name, channels)
    else:
        read = _from_frame(rows, name, channels, known, keys) or _from_array(rows, name, channels)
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
    values = _floats(rows)
    if values.ndim not in (1, 2):
        raise InputError(f"rows must have shape (n,) or (n, channels), not {values.shape}")
    values = values[:, None] if values.ndim == 1 else values
    return Rows(values, None if channels is None else unique(channels, values.shape[1]))


def _from_frame(
    rows: Any, time: str | None, channels: Sequence[str] | None, known: Channels, keys: Keys | None
) -> Rows | None:
    from seenbefore.rows import frames  # Narwhals takes a while to import.

    if (frame := frames.as_frame(rows)) is None:
        return None
    sample, is_timed = partial(frames.sample, frame), frames.has_clock_index(frame)
    choice = choose(frame.columns, sample, time, channels, known, keys, is_timed=is_timed)
    values, (own, times) = frames.numbers(frame, choice.channels), frames.times_apart(frame, choice.time)
    read = Rows(values, choice.names, times, choice.time_name, own, choice=choice)
    beside = None if times is None else frames.clock_beside(frame, [*choice.channels, choice.time])
    return read._replace(is_dated_in_part=_is_part_of_date(choice, time), times_of_day=beside)


def _is_part_of_date(choice: Choice, asked: str | None) -> bool:
    return asked is None and names_calendar_field(str(choice.time_name))


def _from_mappings(
    rows: Sequence[Any], time: str | None, channels: Sequence[str] | None, known: Channels, keys: Keys | None
) -> Rows:
    for index, row in enumerate(rows):
        if not hasattr(row, "items"):
            raise InputError(f"row {index} is not a dict, as the first is")

    def sample(key: Any, length: int) -> Sample:
        return sample_of(islice((row[key] for row in rows if row.get(key) is not None), length))

    columns = list(dict.fromkeys(key for row in rows for key in row.keys()))  # noqa: SIM118
    if channels is not None:  # A known channel that no dict has is missing, and is no mistake.
        columns += [name for name in known.names if name in channels and name not in map(str, columns)]
    choice = choose(columns, sample, time, channels, known, keys)
    values = _floats([[row.get(key) for key in choice.channels] for row in rows], choice.names)
    times = None if choice.time is None else [row.get(choice.time) for row in rows]
    read = Rows(values, choice.names, times, str(choice.time_name), partial=True, choice=choice)
    return read._replace(is_dated_in_part=True) if _is_part_of_date(choice, time) else read


def _unmasked(cells: Any) -> Any:
    """NumPy drops the masks of arrays that it finds in a sequence."""
    if isinstance(cells, np.ma.MaskedArray):
        data = cells.data.astype(np.float64 if cells.dtype.kind in "biuf" else object)
        return np.where(np.ma.getmaskarray(cells), np.nan, data)
    if isinstance(cells, Sequence) and any(
        issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, cells))
    ):
        return list(map(_unmasked, cells))
    return cells


def _floats(cells: Any, names: Sequence[str] | None = None, flat_is_row: bool = False) -> Floats:
    """A new array, in which None and masked entries are NaN."""
    cells = _unmasked(cells)
    try:
        array = np.asarray(cells)
    except ValueError:
        widths = [np.size(row) for row in cells]
        odd = next((index for index, width in enumerate(widths) if width != widths[0]), 0)
        raise InputError(f"row {odd} has {widths[odd]} values, and row 0 has {widths[0]}") from None
    if array.dtype.kind in "biuf":
        return np.array(array, np.float64, order="C")
    if array.dtype.kind not in "OUS":
        raise InputError(f"rows must hold real numbers, not {array.dtype}")
    objects, values = np.array(cells, object), np.empty(array.shape)
    for place, cell in np.ndenumerate(objects):
        try:
            if isinstance(cell, str | bytes):
                raise TypeError
            values[place] = np.nan if cell is None or type(cell).__name__ == "NAType" else float(cell)
        except (TypeError, ValueError, OverflowError):
            row, column, *_ = (0, *place, 0) if flat_is_row else (*place, 0, 0)
            channel = repr(names[column]) if names else column
            raise InputError(f"row {row}, channel {channel}: {cell!r:.60} is not a number") from None
    return values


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
        columns = [np.ravel(_floats(given[name])) for name in names]
    else:
        is_row = np.isscalar(given) or (
            len(names) > 1 and np.ndim(given) == 1 and np.isscalar(next(iter(given), 0))
        )
        rows = (
            read_row(given, None, known) if is_row else read_rows(given, None, _if_named(given, names), known)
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


def _if_named(rows: Any, names: tuple[str, ...]) -> tuple[str, ...] | None:
    """The columns to take from a frame or from dicts, which may have others too."""
    has_dicts = isinstance(rows, list | tuple) and len(rows) > 0 and isinstance(rows[0], Mapping)
    return names if has_dicts or hasattr(rows, "columns") else None


def require_in_range(values: Floats, channels: Sequence[str]) -> None:
    lowest, highest = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    if max(-lowest, highest) > MAX_VALUE:
        row, column = np.argwhere(np.abs(values) > MAX_VALUE)[0]
        raise InputError(
            f"row {row}, channel {channels[column]!r}: {values[row, column]} is out of range; "
            f"values lie within ±{MAX_VALUE:g}, and a missing one is NaN"
        )
