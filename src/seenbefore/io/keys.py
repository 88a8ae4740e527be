"""A fleet's keys: their text, and the rows of each, whether the keys are in columns or beside them."""

import csv
from collections.abc import Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore._utils.errors import InputError
from seenbefore.io.blends import paired
from seenbefore.io.cells import as_cell
from seenbefore.io.channels import Channels
from seenbefore.io.row_times import plain
from seenbefore.io.rows import Rows, read_rows

if TYPE_CHECKING:
    from seenbefore.io.frames import Frame

Positions = NDArray[np.integer[Any]]


def key_text(key: Any) -> str:
    """A key as the text that identifies it: 7, 7.0 and "7" are one key, and a missing one is "".

    The parts of a tuple are joined as in a line of CSV.
    """
    if isinstance(key, str):
        return str(key)
    if isinstance(key, tuple):
        return key_text(key[0]) if len(key) == 1 else ",".join(as_cell(key_text(part)) for part in key)
    key = plain(key)
    return "" if key is None else str(int(key) if isinstance(key, float) and key.is_integer() else key)


def names_in(by: Any) -> list[Any]:
    """The columns that an argument names: none, one or several."""
    return [] if by is None else list(by) if isinstance(by, list | tuple) else [by]


def key_columns(keys: pl.Series, count: int) -> list[pl.Series]:
    """A column for each part of these keys, whether they are a struct or the text that identifies them."""
    if count == 1:
        return [keys]
    if keys.dtype == pl.Struct:
        return keys.struct.unnest().get_columns()
    texts = keys.drop_nulls().unique().to_list()
    parts = [[*next(csv.reader([text]), []), *[""] * count] for text in texts]
    return [
        keys.replace_strict(
            texts, [cells[place] or None for cells in parts], default=None, return_dtype=pl.String
        )
        for place in range(count)
    ]


def group_by_columns(columns: Sequence[Any]) -> dict[str, Positions]:
    """As `group`, for keys that have a part in each of these columns."""
    if len(columns) == 1:
        return group(columns[0])
    groups = [group(column) for column in columns]
    texts = [list(positions) for positions in groups]
    codes = [numbered(positions, len(columns[0])) for positions in groups]
    return {
        key_text(tuple(names[code[rows[0]]] for names, code in zip(texts, codes, strict=True))): rows
        for rows in group(reduce(paired, codes)).values()
    }


def group(keys: Any) -> dict[str, Positions]:
    """Where each key's rows are, with keys in order of first appearance."""
    labels = None
    if isinstance(keys, pl.Series) and keys.dtype == pl.Struct:
        return group_by_columns(keys.struct.unnest().get_columns())
    if hasattr(keys, "factorize"):  # pandas, whose text reaches Polars only by way of Arrow.
        keys, labels = keys.factorize(use_na_sentinel=False)
    elif isinstance(keys, list | tuple) or (isinstance(keys, np.ndarray) and keys.dtype == object):
        keys = list(map(key_text, keys))
    column = pl.Series(keys).alias("key")
    if column.dtype.is_nested():
        raise InputError(f"a key must be text, a number or a time, not {column.dtype}")
    groups = column.to_frame().with_row_index("row").group_by("key", maintain_order=True).agg("row")
    positions, ends = groups["row"].explode().to_numpy(), groups["row"].list.len().cum_sum().to_list()
    found: dict[str, Positions] = {}
    for key, start, end in zip(groups["key"].to_list(), [0, *ends], ends, strict=False):
        text, rows = key_text(key if labels is None else labels[key]), positions[start:end]
        found[text] = np.union1d(found[text], rows) if text in found else rows
    return found


def numbered(positions: dict[str, Positions], length: int) -> Positions:
    """A number for the key of each of the first `length` rows."""
    numbers = np.zeros(min(length, sum(map(len, positions.values()))), np.intp)
    for number, rows in enumerate(positions.values()):
        numbers[rows[: rows.searchsorted(length)]] = number
    return numbers


def read_keyed(
    rows: Any, by: Any, time: Any, channels: Sequence[str] | None, known: Channels
) -> tuple[Rows, dict[str, Positions]]:
    """The rows, and where each key's are. `by` names columns, or holds a key for each row."""
    if names := key_names(rows, by):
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


def key_names(rows: Any, by: Any) -> list[Any]:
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
