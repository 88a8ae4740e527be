"""Long data frames to wide ones, by the code that `--pivot` uses."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from seenbefore._utils.errors import InputError
from seenbefore.io import frames
from seenbefore.io.blends import BlendError
from seenbefore.io.column_roles import Role
from seenbefore.tables.names import listed
from seenbefore.tables.opening import study
from seenbefore.tables.options import TableOptions
from seenbefore.tables.source import Batch, Source
from seenbefore.tables.table import Table

_BATCH_ROWS = 100_000


def pivot(
    frame: Any,
    tag: str | Sequence[str],
    *,
    time: str | None = None,
    by: str | Sequence[str] | None = None,
    channels: Sequence[str] | None = None,
    missing: Sequence[str | float] = (),
) -> Any:
    """Turn a long frame of time, tag and value into one that has a column of numbers for each tag.

    A frame of the same kind comes back, with a row for each time (and key), in order of time. A tag that has
    no value at that time is missing there. Tags that hold text are left out, with a warning.

    Args:
        frame: From pandas, Polars or Arrow.
        tag: The column that names each row's channel, or several whose cells name it together.
        time: The column of times, if it is not found unasked.
        by: The column or columns of keys, whose rows are kept apart.
        channels: The tags to keep, or the columns that hold the values, or both.
        missing: More words or numbers that mean a missing value.

    Example:
        >>> import polars as pl, seenbefore as sb
        >>> long = pl.DataFrame({"time": [0, 0, 5], "tag": ["flow", "heat", "flow"], "value": [1.5, 60, 1.7]})
        >>> sb.pivot(long, "tag").to_dicts()
        [{'time': 0, 'flow': 1.5, 'heat': 60.0}, {'time': 5, 'flow': 1.7, 'heat': None}]
    """
    source = frames.as_frame(frame)
    if source is None or not tag:
        raise InputError(
            f"pivot takes a data frame and its column of tags, not a {type(frame).__name__} and {tag!r}"
        )
    if frames.has_clock_index(source):
        native = source.to_native()
        source = nw.from_native(native.reset_index(names=native.index.name or "time"), eager_only=True)
    source = source.rename({name: str(name) for name in source.columns})
    given: dict[str, Any] = {"columns": channels, "time": time, "by": by, "pivot": tag, "missing": missing}
    try:
        return _widened(source, TableOptions(**given, keep_constants=True)).to_native()
    except BlendError as error:
        raise InputError(error.in_python) from None
    except InputError as error:
        flags = r"--(columns|time|by|pivot|missing)\b"
        raise InputError(re.sub(flags, r"\1=", str(error)).replace("columns=", "channels=")) from None


def _widened(source: frames.Frame, request: TableOptions) -> frames.Frame:
    long = _Frame(source)
    with ExitStack() as stack:
        wide, choice, request = study(long, request, stack)
        given = [*filter(None, [request.time]), *choice.keys]
        texts = choice.left_out_as(Role.TEXT)
        # The tracker makes its own guesses about the rest, and can be told otherwise.
        channels = [name for name in wide.names if name not in given + texts]
        table = Table("", wide, replace(choice, channels=channels), request, None)
        parts = [(rows.lines, rows.cells[given], table.values(rows)) for rows in wide.rows()]
    if texts:
        logging.getLogger("seenbefore").warning("seenbefore: leaving out %s, which hold text", listed(texts))
    firsts, values = np.concatenate([part[0] for part in parts]), np.concatenate([part[2] for part in parts])
    kept = nw.maybe_reset_index(source[firsts])
    if request.time is not None:
        times = pl.concat([part[1][request.time] for part in parts])
        if not times.equals(long.cells[request.time].gather(firsts)):  # A date was joined to its clock.
            kept = frames.replaced(kept, {request.time: times.to_list()})
    result = frames.beside(dict(zip(channels, values.T.copy(), strict=True)), kept, given)
    return result.with_columns(result.get_column(name).fill_nan(None) for name in channels)


class _Frame(Source):
    format = "frame"
    unit = "row"
    progress = None

    def __init__(self, frame: frames.Frame) -> None:
        super().__init__()
        self.names = list(frame.columns)
        self.cells = pl.DataFrame({name: _in_polars(frame.get_column(name)) for name in self.names})

    def rows(self) -> Iterator[Batch]:
        for start in range(0, len(self.cells), _BATCH_ROWS):
            cells = self.cells.slice(start, _BATCH_ROWS)
            yield Batch(cells, np.arange(start, start + len(cells)))


def _in_polars(column: nw.Series[Any]) -> pl.Series:
    if not column.implementation.is_pandas_like():
        is_zoned = getattr(column.dtype, "time_zone", None)  # Polars knows no zone like Arrow's +05:30.
        return (column.dt.convert_time_zone("UTC") if is_zoned else column).to_polars()
    if column.dtype.is_numeric() or column.dtype in (nw.Datetime, nw.Duration):  # Arrow may not be installed.
        return pl.Series(column.to_numpy(), nan_to_null=True)
    return pl.Series(
        [None if cell is None else str(cell) for cell in frames.cells_of(column)], dtype=pl.String
    )
