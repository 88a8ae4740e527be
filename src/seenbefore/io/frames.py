"""Data frames in and out, through Narwhals."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io.cells import CellKind
from seenbefore.io.channels import Columns, sample_of
from seenbefore.io.column_names import names_time
from seenbefore.io.column_roles import Sample
from seenbefore.io.times.cells import read_cell
from seenbefore.io.times.columns import read_column, within_calendar
from seenbefore.io.times.reading import Kind, Reading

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


class FrameColumns(Columns):
    def __init__(self, frame: Frame) -> None:
        self._frame, self.names, self.length = frame, frame.columns, len(frame)
        self.is_timed = has_clock_index(frame)

    def sample(self, name: Any, length: int) -> Sample:
        column = self._frame.get_column(name)
        if column.dtype.is_temporal():
            return Sample.without_numbers(CellKind.TIME)
        first = column.head(length)
        first = column.drop_nulls().head(length) if first.null_count() else first
        return Sample.of_numbers(_numbers(first)) if column.dtype.is_numeric() else sample_of(first.to_list())

    def may_hold_text(self, name: Any) -> bool:
        dtype = self._frame.get_column(name).dtype
        return not (dtype.is_numeric() or dtype.is_temporal() or dtype.is_nested() or dtype.is_boolean())

    def cells(self, name: Any) -> list[Any]:
        return cells_of(self._frame.get_column(name))

    def numbers(self, names: Sequence[Any]) -> Floats:
        values = np.empty((self.length, len(names)))
        for position, name in enumerate(names):
            values[:, position] = _numbers(self._frame.get_column(name))
        return values

    def times(self, name: Any) -> tuple[Any, Frame]:
        frame, kept = self._frame, [] if name is None else [name]
        if (index := nw.maybe_get_index(frame)) is None:
            # Polars and Arrow never change a frame, but one can be a view of a NumPy array.
            own = frame.select(kept)[np.arange(len(frame))] if kept else frame.select(kept)
        else:
            native = frame.to_native().loc[:, frame.to_native().columns.isin(kept)].copy(deep=True)
            native.index = index.copy(deep=True)
            own = nw.from_native(native, eager_only=True)
        if name is not None:
            return _Times(own.get_column(name)), own
        return within_calendar(nw.maybe_get_index(own)) if self.is_timed else None, own

    def times_of_day(self, used: Sequence[Any]) -> Floats | None:
        for name in self.names if self.length else ():
            if name not in used and not (column := self._frame.get_column(name)).dtype.is_numeric():
                first = column.drop_nulls().head(1).to_list()
                if first and read_cell(first[0], Reading())[2].kind is Kind.TIME_OF_DAY:
                    return read_column(column, Reading()).seconds
        return None


def cells_of(column: nw.Series[Any]) -> list[Any]:
    """With None for what is missing, which pandas has several other words for."""
    cells = column.to_list()
    for row in np.flatnonzero(column.is_null().to_numpy()).tolist():
        cells[row] = None
    return cells


def _numbers(column: nw.Series[Any]) -> Any:
    if not (column.dtype.is_numeric() or column.dtype == nw.Boolean):
        for row, cell in enumerate(column.drop_nulls().head(0) if column.is_null().all() else column):
            try:
                float(cell if isinstance(cell, str) else 0)
            except ValueError:
                raise InputError(
                    f"row {row}, column {column.name!r}: {cell!r:.60} is not a number; "
                    "mend it, pass it as time=, or name the other columns in channels="
                ) from None
    try:
        return column.cast(nw.Float64).to_numpy()
    except Exception as error:  # Each library has its own.
        raise InputError(f"column {column.name!r} holds {column.dtype}, not numbers") from error


def has_clock_index(frame: Frame) -> bool:
    index = nw.maybe_get_index(frame)
    return index is not None and (index.dtype.kind in "mM" or names_time(str(index.name)))


class _Times:
    """A column whose items are Python values in every library."""

    def __init__(self, column: nw.Series[Any]) -> None:
        self._column = nw.from_native(within_calendar(column.to_native()), series_only=True)

    def __len__(self) -> int:
        return len(self._column)

    def to_native(self) -> Any:
        return self._column.to_native()

    def __iter__(self) -> Any:
        return iter(self._column.to_list())

    def __getitem__(self, row: int) -> Any:
        cell = self._column.item(row)
        return cell.as_py() if hasattr(cell, "as_py") else cell


def build(columns: Mapping[str, Any], like: Frame | None, backend: Any = None) -> Frame:
    """A frame of the library that `backend` names, or else that of `like`, or else Polars."""
    return nw.from_dict(dict(columns), backend=backend or ("polars" if like is None else like.implementation))


def replaced(frame: Frame, columns: Mapping[str, Any]) -> Frame:
    """With other values in these columns, which are named as text."""
    spelled = {str(name): name for name in frame.columns}
    return frame.with_columns(
        nw.new_series(spelled[name], values, backend=frame.implementation) for name, values in columns.items()
    )


def with_times(times: Any, columns: Mapping[str, Any], backend: Any) -> Frame:
    """A Polars series of times, and then the columns. The times go by way of NumPy, which drops a zone."""
    frame = build(
        {times.name: times if backend in (None, "polars") else times.to_numpy(), **columns}, None, backend
    )
    if zone := getattr(times.dtype, "time_zone", None):
        return frame.with_columns(frame.get_column(times.name).dt.replace_time_zone(zone))
    return frame


def require_apart(given: Iterable[Any], results: Container[str]) -> None:
    for name in given:
        if name in results:
            raise InputError(f"the column {name!r} has the name of a result; rename it")


def _with_index(frame: Frame, like: Frame | None) -> Frame:
    """With the index of a frame of the same rows, if both are of a kind that has one."""
    if like is None or (index := nw.maybe_get_index(like)) is None or nw.maybe_get_index(frame) is None:
        return frame
    # pandas will not sort or group by a name that both the index and a column have.
    index = index.set_names([None if name in frame.columns else name for name in index.names])
    indexed: Frame = nw.from_native(frame.to_native().set_axis(index), eager_only=True)
    return indexed


def after_keys(keys: Frame, results: Frame) -> Frame:
    """The columns of the keys, and then those of the results, whose kind and index it has."""
    require_apart(keys.columns, results.columns)
    if keys.implementation is not results.implementation:
        keys = build({column.name: cells_of(column) for column in keys.iter_columns()}, results)
    both = nw.concat([nw.maybe_reset_index(keys), nw.maybe_reset_index(results)], how="horizontal")
    return _with_index(both, results)


def beside(columns: Mapping[str, Any], source: Frame, kept: list[Any]) -> Frame:
    """Columns of results after some of a source's own, with its index."""
    require_apart(kept, columns)
    added = [nw.new_series(name, values, backend=source.implementation) for name, values in columns.items()]
    if (index := nw.maybe_get_index(source)) is not None:  # New series would align on labels.
        native = nw.concat([series.to_frame() for series in added], how="horizontal").to_native()
        for position, name in enumerate(kept):
            native.insert(position, name, source.get_column(name).to_native().array)
        indexed: Frame = nw.from_native(native.set_axis(index), eager_only=True)
        return indexed
    return nw.from_dict({series.name: series for series in (*map(source.get_column, kept), *added)})


def aligned(columns: Mapping[str, Any], source: Frame | None, name: str, times: Any, backend: Any) -> Frame:
    """A result for each row, after the index or the time that the rows came with. `name` is the time's."""
    if source is not None and backend in (None, source.implementation.value):
        if name in source.columns:
            return beside(columns, source, [name])
        if times is None or times is getattr(source.to_native(), "index", None):
            return beside(columns, source, [])
    if not (times is None or isinstance(times, np.ndarray)):
        times = [None if type(one).__name__ == "NaTType" else one for one in times]  # Only pandas knows it.
    return _with_index(
        build({**({} if times is None else {name: times}), **columns}, source, backend), source
    )
