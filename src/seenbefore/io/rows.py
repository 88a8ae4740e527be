"""Whatever a caller passes as rows, as an array of floats with the channels in the tracker's order."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.lengths import DAY
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.io import row_times
from seenbefore.io.arrays import Dicts, as_floats
from seenbefore.io.blends import require_one_series
from seenbefore.io.cells import MISSING, CellKind
from seenbefore.io.channels import Channels, Choice, Columns, choose, unique
from seenbefore.io.column_names import names_calendar_field
from seenbefore.io.column_roles import Keys
from seenbefore.io.times.reading import Reading
from seenbefore.io.times.stamps import Stamps
from seenbefore.io.words import Vocabulary, Words, are_words, coded, is_open

_SAMPLED = 100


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
    """Whether it is usual for a channel to be absent, as it is from a dict."""
    choice: Choice | None = None
    stamps: Stamps | None = None
    """The times, if the caller has read them already."""
    is_dated_in_part: bool = False
    """Whether the time is only a guess at a column such as `hour`, which says nothing of order."""
    times_of_day: Floats | None = None
    """In seconds, from a column beside the time."""
    words: Words = {}  # noqa: RUF012
    """What the values stand for, in the channels that hold words."""
    is_relayed: bool = False
    """Whether a table has read them, and has told its user what there was to say."""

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
        frame, times = self.frame, row_times.picked(self.times, rows)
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
        choice = choose(columns.names, columns.sample, None, None, known, None)
        rows = _from_columns(columns, choice, None, known, _worded(choice, known, are_asked=False))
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
    if isinstance(rows, Rows):
        read = rows
    elif (columns := columns_of(rows)) is None:
        read = _from_array(rows, name, channels)
    else:
        choice = choose(columns.names, columns.sample, name, channels, known, keys, is_timed=columns.is_timed)
        worded = _worded(choice, known, are_asked=channels is not None)
        if is_stream:
            named = [one for one in worded if columns.sample(one, _SAMPLED).kind is not CellKind.NUMBER]
            require_one_series(columns, choice, None if name else time, keys, by, named)
        read = _from_columns(columns, choice, name, known, worded)
    if time is None or name is not None:
        return read
    if isinstance(time, Stamps):
        return read._replace(times=time.given, stamps=time)
    if not isinstance(time, Sized) or getattr(time, "ndim", 1) == 0 or len(time) != len(read.values):
        raise InputError(f"time must name a column, or hold a time for each of the {len(read.values)} rows")
    return read._replace(times=row_times.copied(time), is_dated_in_part=False, times_of_day=None)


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


def columns_of(rows: Any) -> Columns | None:
    """None for rows whose columns have no names."""
    if isinstance(rows, Columns):
        return rows
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping):
        return Dicts(rows)
    if isinstance(rows, np.ndarray | list | tuple | range):
        return None
    from seenbefore.io import frames  # Narwhals takes a while to import.

    return None if (frame := frames.as_frame(rows)) is None else frames.FrameColumns(frame)


def _worded(choice: Choice, known: Channels, *, are_asked: bool) -> list[Any]:
    """The channels that may hold words: those that have, and new ones that the caller named."""
    return [
        column
        for column, name in zip(choice.channels, choice.names, strict=True)
        if name in known.words or (are_asked and name not in known.names and name not in known.inputs)
    ]


def _read_words(columns: Columns, name: Any, vocabulary: Vocabulary) -> tuple[Floats, Vocabulary] | None:
    """A column's codes, and the vocabulary with its new words. None if it holds numbers instead."""
    if is_open(vocabulary) and columns.sample(name, _SAMPLED).kind in (CellKind.NUMBER, CellKind.TIME):
        return None
    cells = ["" if cell is None else str(cell).strip() for cell in columns.cells(name)]
    distinct = [cell for cell in dict.fromkeys(cells) if cell.lower() not in MISSING]
    if is_open(vocabulary) and not are_words(distinct):
        return None
    codes, vocabulary, problems = coded(distinct, vocabulary)
    for cell, problem in problems.items():
        raise InputError(f"row {cells.index(cell)}, column {str(name)!r}: {problem}")
    return np.array([codes.get(cell, np.nan) for cell in cells], np.float64), vocabulary


def _values(columns: Columns, choice: Choice, known: Channels, worded: Sequence[Any]) -> tuple[Floats, Words]:
    read = {name: _read_words(columns, name, known.words.get(str(name), ())) for name in worded}
    as_words = {name: found for name, found in read.items() if found is not None}
    try:
        values = columns.numbers([name for name in choice.channels if name not in as_words])
    except InputError:
        for name in choice.channels:
            is_new = name not in worded and str(name) not in (*known.names, *known.inputs)
            if is_new and columns.sample(name, _SAMPLED).kind is CellKind.TEXT:
                raise InputError(
                    f"column {str(name)!r} holds text, not numbers; to track its words, name it among the "
                    f"channels, as in update_many(rows, channels={list(choice.names)}); to leave it out, "
                    "name only the others"
                ) from None
        raise
    for name, (codes, _) in as_words.items():
        values = np.insert(values, choice.channels.index(name), codes, axis=1)
    return values, {str(name): vocabulary for name, (_, vocabulary) in as_words.items()}


def _from_columns(
    columns: Columns, choice: Choice, asked_time: str | None, known: Channels, worded: Sequence[Any]
) -> Rows:
    values, vocabularies = _values(columns, choice, known, worded)
    times, frame = columns.times(choice.time)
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
        words=vocabularies,
    )


def relayed(values: Floats, channels: Sequence[str], vocabularies: Words, left_out: Sequence[str]) -> Rows:
    """A table's rows, in a form that a tracker takes as it does a frame."""
    choice = Choice(list(channels), None, list(left_out), [])
    return Rows(values, tuple(channels), choice=choice, words=vocabularies, is_relayed=True)


def require_numbers(rows: Rows) -> None:
    for name, vocabulary in rows.words.items():
        if vocabulary:
            raise InputError(f"column {name!r} holds words like {vocabulary[0]!r}, which is not a number")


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
        wanted = names if hasattr(given, "columns") or isinstance(columns_of(given), Dicts) else None
        if is_row:
            rows = read_row(given, None, known)
        else:  # Against no known channels, so that each of those wanted must be there.
            rows = read_rows(given, None, wanted, Channels(), is_stream=False)
        require_numbers(rows)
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
