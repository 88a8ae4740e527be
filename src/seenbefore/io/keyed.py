"""Rows that have keys, in columns of their own or beside them."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore.io.channels import Channels
from seenbefore.io.keys import Positions, group, group_by_columns, numbered
from seenbefore.io.rows import Rows, read_rows

if TYPE_CHECKING:
    from seenbefore.io.frames import Frame


def read_keyed(
    rows: Any, by: Any, time: Any, channels: Sequence[str] | None, known: Channels
) -> tuple[Rows, dict[str, Positions]]:
    """The rows, and where each key's are. `by` names columns, or holds a key for each row."""
    if names := _key_names(rows, by):
        return read_by_columns(keyed_frame(rows, names, time), names, time, channels, known)
    positions = group(by) if hasattr(by, "__len__") else {}
    read = read_rows(rows, time, channels, known, partial(numbered, positions))
    if not (hasattr(by, "__len__") and len(by) == len(read.values)):
        raise InputError(f"by must name a column, or hold a key for each of the {len(read.values)} rows")
    return read, positions


def read_by_columns(
    frame: "Frame", by: Sequence[Any], time: Any, channels: Sequence[str] | None, known: Channels
) -> tuple[Rows, dict[str, Positions]]:
    """With no column, all the rows have one key."""
    columns = [frame.get_column(name).to_native() for name in by]
    positions = group_by_columns(columns or [np.zeros(len(frame), np.int8)])
    keys = partial(numbered, positions) if by else None
    return read_rows(frame.drop(by).to_native(), time, channels, known, keys, by), positions


def keyed_frame(data: Any, by: Sequence[Any], time: Any) -> "Frame":
    frame = _as_frame(data)
    if frame is None:
        raise InputError(f"columns can be named only in a data frame, and this is a {type(data).__name__}")
    for name in by:
        if name not in frame.columns or list(by).count(name) > 1:
            raise InputError(
                f"by must name columns, each once, not {name!r:.60}; the columns are {frame.columns}"
            )
        if isinstance(time, str) and time == name:
            raise InputError(f"column {name!r} cannot be both the key and the time")
    return frame


def _key_names(rows: Any, by: Any) -> list[Any]:
    """The columns that `by` names. A list names none if it can be a key for each row instead."""
    if not (
        isinstance(by, list | tuple) and hasattr(rows, "columns") and all(isinstance(n, str) for n in by)
    ):
        return [by] if isinstance(by, str) else []
    frame = _as_frame(rows)
    if frame is None or not 0 < len(by) <= len(frame.columns):
        return []
    return list(by) if len(by) != len(frame) or set(by) <= set(frame.columns) else []


def _as_frame(data: Any) -> "Frame | None":
    from seenbefore.io import frames  # Narwhals takes a while to import, and the command has no frames.

    return frames.as_frame(data)
