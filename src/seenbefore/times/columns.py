"""A time for each row, from whichever library, as seconds. Only text and Arrow's types load Polars."""

from typing import Any

import numpy as np

from seenbefore.times.cells import read_cell
from seenbefore.times.reading import Kind, Parsed, Reading, in_seconds, of_numbers, settled, unread

_FEW = 32  # So few are read sooner one by one, as a feed's lines are.


def read_column(times: Any, reading: Reading) -> Parsed:
    if hasattr(times, "to_native"):
        times = times.to_native()
    if isinstance(times, range):
        times = np.arange(times.start, times.stop, times.step)
    if isinstance(times, np.ndarray):
        return _of_array(times, reading)
    if hasattr(times, "isna") and not hasattr(times, "levels"):
        return _of_pandas(times.array if hasattr(times, "iloc") else times, reading)
    if hasattr(times, "gather") or hasattr(times, "to_pylist"):
        return _of_polars(times, reading)
    return _of_cells(list(times), reading)


def _of_array(times: Any, reading: Reading) -> Parsed:
    if np.ma.isMaskedArray(times) or times.size != len(times):
        return _of_cells(times.tolist(), reading)
    times = times.ravel()
    if times.dtype.kind in "iuf":
        return of_numbers(times.astype(np.float64), reading)
    if times.dtype.kind in "mM":
        return settled(
            in_seconds(times), 0.0, reading, Kind.LOCAL if times.dtype.kind == "M" else Kind.LENGTH
        )
    return _of_cells(times.tolist(), reading)


def _zoned(universal: Any, local: Any, reading: Reading) -> Parsed:
    return settled(
        in_seconds(universal), np.nan_to_num(in_seconds(local - universal)), reading, Kind.UNIVERSAL
    )


def _of_pandas(times: Any, reading: Reading) -> Parsed:
    if getattr(times, "tz", None) is not None:
        return _zoned(np.asarray(times.tz_convert(None)), np.asarray(times.tz_localize(None)), reading)
    if hasattr(times, "to_timestamp") and hasattr(times, "freq"):  # Periods.
        times = times.to_timestamp()
    if times.dtype.kind in "iuf":
        return of_numbers(times.to_numpy(np.float64, na_value=np.nan), reading)
    if isinstance(times.dtype, np.dtype) and times.dtype.kind in "mM":
        return _of_array(np.asarray(times), reading)
    return _of_cells(np.where(times.isna(), np.array(None), np.asarray(times, object)).tolist(), reading)


def _of_polars(times: Any, reading: Reading) -> Parsed:
    import polars as pl

    from seenbefore.times.text import read_text

    times = pl.Series(times).alias("")
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        return _zoned(times.to_numpy(), times.dt.replace_time_zone(None).to_numpy(), reading)
    if times.dtype == pl.Time:
        return settled(in_seconds(times.cast(pl.Duration("ns")).to_numpy()), 0.0, reading, Kind.TIME_OF_DAY)
    if times.dtype.is_temporal():
        return _of_array(times.to_numpy(), reading)
    if times.dtype.is_numeric():
        return of_numbers(times.cast(pl.Float64).to_numpy(), reading)
    if times.dtype in (pl.String, pl.Categorical, pl.Enum) and len(times) > _FEW:
        return read_text(times.cast(pl.String), reading)
    return _of_cells(times.to_list(), reading)


def _of_cells(cells: list[Any], reading: Reading) -> Parsed:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {str} and len(cells) > _FEW:
        return _of_polars(cells, reading)
    seconds, offsets = unread(len(cells), reading).seconds, np.zeros(len(cells))
    for row, cell in enumerate(cells):
        seconds[row], offsets[row], reading = read_cell(cell, reading)
    if (
        kinds == {str} and len(cells) > 1 and np.isnan(seconds).any()
    ):  # Together they may tell day from month.
        from seenbefore.times.text import read_text

        return read_text(cells, reading)
    return Parsed(seconds, offsets, reading)
