"""Whatever a caller passes as rows, as an array of floats with the channels in the tracker's order."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.base.column_names import names_time
from seenbefore.base.errors import InputError
from seenbefore.base.limits import MAX_VALUE


class Rows(NamedTuple):
    values: Floats
    channels: tuple[str, ...] | None = None
    times: Any = None
    """Anything with a length and an item for each row."""
    time_name: str = "time"
    frame: Any = None
    """The Narwhals frame that they came from."""
    partial: bool = False
    """Whether a channel that is not named counts as missing."""


def default_names(width: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(width))


def read_row(row: Any, time: Any) -> Rows:
    """One row: a number, a sequence, or a mapping of channels."""
    if hasattr(row, "keys") and hasattr(row, "items"):  # A dict, or a row of a pandas frame.
        rows = _from_mappings([row], None)
        return rows if time is None else rows._replace(times=[time])
    values = _floats(
        row if np.iterable(row) and not isinstance(row, str | bytes) else [row], flat_is_row=True
    )
    if values.ndim != 1:
        raise InputError(f"update takes one row, not shape {values.shape}; give many to update_many")
    return Rows(values[None], times=None if time is None else [time])


def read_rows(rows: Any, time: Any, channels: Sequence[str] | None) -> Rows:
    """Many rows. `time` is the name of a column, or a time for each row."""
    name = time if isinstance(time, str) else None
    if isinstance(rows, Iterator):
        rows = list(rows)
    if isinstance(rows, list | tuple) and rows and isinstance(rows[0], Mapping):
        read = _from_mappings(rows, name)
    elif isinstance(rows, np.ndarray | list | tuple | range) or (framed := _from_frame(rows, name)) is None:
        read = _from_array(rows, name)
    else:
        read = framed
    if channels is not None:
        if read.channels is not None:
            raise InputError("channels names the columns of an array, and these rows have names already")
        read = read._replace(channels=unique(channels, read.values.shape[1]))
    if time is not None and name is None:
        times = time.array if hasattr(time, "iloc") else time  # A pandas Series indexes by label.
        if not hasattr(times, "__len__") or len(times) != len(read.values):
            raise InputError(
                f"time must name a column, or hold a time for each of the {len(read.values)} rows"
            )
        read = read._replace(times=times.to_pylist() if hasattr(times, "to_pylist") else times)
    return read


def unique(names: Any, width: int) -> tuple[str, ...]:
    found = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(set(found)) != width or len(found) != width:
        raise InputError(f"{width} channels need {width} different names, not {list(found)}")
    return found


def _from_array(rows: Any, time: str | None) -> Rows:
    if time is not None:
        raise InputError(f"there is no column {time!r}, as the rows have no names")
    if isinstance(rows, Mapping):
        raise InputError(
            "update_many takes an array, a data frame or a list of dicts; give one dict to update"
        )
    values = _floats(rows)
    if values.ndim not in (1, 2):
        raise InputError(f"rows must have shape (n,) or (n, channels), not {values.shape}")
    return Rows(values[:, None] if values.ndim == 1 else values)


def _from_frame(rows: Any, time: str | None) -> Rows | None:
    from seenbefore.rows import frames  # Narwhals takes a while to import.

    return frames.read(rows, time)


def _from_mappings(rows: Sequence[Any], time: str | None) -> Rows:
    for index, row in enumerate(rows):
        if not hasattr(row, "items"):
            raise InputError(f"row {index} is not a dict, as the first is")
    keys = list(dict.fromkeys(key for row in rows for key in row.keys()))  # noqa: SIM118
    time = time or next((key for key in keys if names_time(str(key))), None)
    if time is not None:
        if time not in keys:
            raise InputError(f"there is no column {time!r}; the columns are {keys}")
        keys.remove(time)
    names = unique(keys, len(keys))
    values = _floats([[row.get(key) for key in keys] for row in rows], names)
    times = None if time is None else [row.get(time) for row in rows]
    return Rows(values, names, times, str(time or "time"), partial=True)


def _floats(cells: Any, names: Sequence[str] | None = None, flat_is_row: bool = False) -> Floats:
    """None and masked entries are missing."""
    if isinstance(cells, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(cells), np.nan, _floats(cells.data, names, flat_is_row))
    try:
        array = np.asarray(cells)
    except ValueError:
        widths = [np.size(row) for row in cells]
        odd = next((index for index, width in enumerate(widths) if width != widths[0]), 0)
        raise InputError(f"row {odd} has {widths[odd]} values, and row 0 has {widths[0]}") from None
    if array.dtype.kind in "biuf":
        return np.asarray(array, np.float64, order="C")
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


def aligned(rows: Rows, channels: tuple[str, ...], named: bool) -> Floats:
    """The values, with a column for each of a tracker's channels."""
    if not named or rows.channels is None or rows.channels == channels:
        if rows.values.shape[1] != len(channels) and len(rows.values):
            raise InputError(
                f"the tracker has {len(channels)} channels, and a row has {rows.values.shape[1]}"
            )
        return rows.values.reshape(-1, len(channels))
    unknown = [name for name in rows.channels if name not in channels]
    absent = [] if rows.partial else [name for name in channels if name not in rows.channels]
    if unknown or absent:
        fault = f"{unknown[0]!r} is not one of them" if unknown else f"{absent[0]!r} is not in these rows"
        raise InputError(f"the tracker's channels are {', '.join(map(repr, channels))}, and {fault}")
    values = np.full((len(rows.values), len(channels)), np.nan)
    values[:, [channels.index(name) for name in rows.channels]] = rows.values
    return values


def require_in_range(values: Floats, channels: Sequence[str]) -> None:
    lowest, highest = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    if max(-lowest, highest) > MAX_VALUE:
        row, column = np.argwhere(np.abs(values) > MAX_VALUE)[0]
        raise InputError(
            f"row {row}, channel {channels[column]!r}: {values[row, column]} is out of range; "
            f"values lie within ±{MAX_VALUE:g}, and a missing one is NaN"
        )
