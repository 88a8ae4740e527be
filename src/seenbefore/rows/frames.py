"""Data frames in and out, through Narwhals."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from seenbefore.base.column_names import names_row_number, names_time
from seenbefore.base.errors import InputError
from seenbefore.rows.inputs import Rows, unique

Frame = nw.DataFrame[Any]


def as_frame(data: Any) -> Frame | None:
    """A frame or series of any library as a Narwhals frame, or None for anything else."""
    try:
        found = nw.from_native(data, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"the columns need different names. {error}") from None
    if isinstance(found, nw.Series):
        return found.alias("x0" if found.name in (None, "") else found.name).to_frame()
    if isinstance(found, nw.LazyFrame):
        return found.collect()
    return found if isinstance(found, nw.DataFrame) else None


def choose_columns(frame: Frame, time: Any) -> tuple[list[Any], Any]:
    """The channels and the time. Times and row numbers are no channels, and anything else must be one."""
    schema = frame.schema
    if time is not None and time not in schema:
        raise InputError(f"there is no column {time!r}; the columns are {list(schema)}")
    times = [name for name, kind in schema.items() if kind.is_temporal() or names_time(str(name))]
    channels = [name for name in schema if name not in (*times, time) and not names_row_number(str(name))]
    if not channels:
        raise InputError(f"none of the columns {list(schema)} is a channel")
    return channels, time if time is not None else next(iter(times), None)


def _numbers(column: nw.Series[Any]) -> Any:
    if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
        for row, cell in enumerate(column.drop_nulls().head(0) if column.is_null().all() else column):
            if isinstance(cell, str) and not _reads_as_number(cell):
                raise InputError(
                    f"row {row}, column {column.name!r}: {cell!r:.60} is not a number; "
                    "mend it, drop the column, or pass it as time="
                )
    try:
        return column.cast(nw.Float64).to_numpy()
    except Exception as error:  # Each library has its own.
        raise InputError(f"column {column.name!r} holds {column.dtype}, not numbers") from error


def _reads_as_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def read(data: Any, time: Any) -> Rows | None:
    frame = as_frame(data)
    if frame is None:
        return None
    channels, time = choose_columns(frame, time)
    values = np.empty((len(frame), len(channels)))
    for position, name in enumerate(channels):
        values[:, position] = _numbers(frame.get_column(name))
    names = unique(channels, len(channels))
    if time is not None:
        return Rows(values, names, _Times(frame.get_column(time)), time, frame)
    index = nw.maybe_get_index(frame)
    has_clock = index is not None and (index.dtype.kind in "mM" or names_time(str(index.name)))
    return Rows(values, names, index if has_clock else None, frame=frame)


class _Times:
    """A column whose items are Python values in every library."""

    def __init__(self, column: nw.Series[Any]) -> None:
        self._column = column

    def __len__(self) -> int:
        return len(self._column)

    def __iter__(self) -> Any:
        return iter(self._column.to_list())

    def __getitem__(self, row: int) -> Any:
        cell = self._column.item(row)
        return cell.as_py() if hasattr(cell, "as_py") else cell


def build(columns: Mapping[str, Any], like: Frame | None, backend: Any = None) -> Frame:
    """A frame of the library that `backend` names, or else that of `like`, or else Polars."""
    return nw.from_dict(dict(columns), backend=backend or ("polars" if like is None else like.implementation))


def beside(columns: Mapping[str, Any], source: Frame, kept: list[Any]) -> Frame:
    """Columns of results after some of a source's own, with its index."""
    for name in kept:
        if name in columns:
            raise InputError(f"the column {name!r} has the name of a result; rename it")
    added = [nw.new_series(name, values, backend=source.implementation) for name, values in columns.items()]
    if (index := nw.maybe_get_index(source)) is not None:  # New series would align on labels.
        native = nw.concat([series.to_frame() for series in added], how="horizontal").to_native()
        for position, name in enumerate(kept):
            native.insert(position, name, source.get_column(name).to_native().array)
        indexed: Frame = nw.from_native(native.set_axis(index), eager_only=True)
        return indexed
    return nw.from_dict({series.name: series for series in (*map(source.get_column, kept), *added)})
