"""A time for each row, from whichever library, as seconds. Only text and Arrow's types load Polars."""

from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.io.times.cells import read_cell
from seenbefore.io.times.numbers import of_numbers
from seenbefore.io.times.reading import Kind, Parsed, Reading, in_seconds, settled, unread

_FEW = 32  # So few are read sooner one by one, as a feed's lines are.
_TEMPORAL = ("date", "timestamp", "duration", "timedelta")  # How the libraries' names of such types begin.
_AS_THEY_ARE = Reading.of_unit("plain")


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


def rough_seconds(times: Any, reading: Reading) -> Floats:
    """Seconds that line rows up, or NaN. While the day cannot be told from the month, either way will do."""
    seconds = read_column(times, reading._replace(day_first=reading.day_first is not False)).seconds
    if reading.day_first is not None or not np.isnan(seconds).any():
        return seconds
    return np.where(np.isnan(seconds), read_column(times, reading._replace(day_first=False)).seconds, seconds)


def within_calendar(times: Any) -> Any:
    """A column with its times outside the calendar as missing, since they cannot be given as items."""
    if not str(getattr(times, "type", None) or getattr(times, "dtype", "")).lower().startswith(_TEMPORAL):
        return times
    is_zoned_pandas = getattr(getattr(times, "dtype", None), "tz", None) is not None
    moments = np.asarray(times, f"M8[{times.dtype.unit}]" if is_zoned_pandas else None)
    if moments.dtype.kind not in "mM":
        return times
    beyond = np.isnan(in_seconds(moments)) & ~np.isnat(moments)
    if not beyond.any():
        return times
    if hasattr(times, "gather"):  # Polars.
        return times.clone().scatter(np.flatnonzero(beyond), None)
    if hasattr(times, "to_pylist"):  # Arrow.
        return times.take(np.ma.array(np.arange(len(times)), mask=beyond))
    if hasattr(times, "where"):  # A Series or Index of pandas.
        return times.where(~beyond)
    times = times.copy()
    times[beyond] = None
    return times


def _of_array(times: Any, reading: Reading) -> Parsed:
    if np.ma.isMaskedArray(times) or times.size != len(times):
        return _of_cells(times.tolist(), reading)
    times = times.ravel()
    if times.dtype.kind in "iuf":
        return of_numbers(times.astype(np.float64), reading)
    if times.dtype.kind in "mM":
        kind = Kind.LOCAL if times.dtype.kind == "M" else Kind.LENGTH
        return settled(in_seconds(times), 0.0, reading, kind)
    return _of_cells(times.tolist(), reading)


def _zoned(universal: Any, local: Any, reading: Reading) -> Parsed:
    offsets = np.nan_to_num(in_seconds(local - universal))
    return settled(in_seconds(universal), offsets, reading, Kind.UNIVERSAL)


def _of_pandas(times: Any, reading: Reading) -> Parsed:
    if getattr(times, "tz", None) is not None:
        times = within_calendar(times)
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

    from seenbefore.io.times.text import offset_of, read_text

    zone = getattr(getattr(times, "type", None), "tz", None) or ""
    if zone.startswith(("+", "-")):  # Arrow's. Polars knows only the offsets that are whole hours.
        seconds = in_seconds(times.to_numpy(zero_copy_only=False))
        return settled(seconds, offset_of(zone), reading, Kind.UNIVERSAL)
    times = pl.Series(times).alias("")
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        times = within_calendar(times)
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
    seconds, offsets, units = unread(len(cells), reading).seconds, np.zeros(len(cells)), set()
    given = reading
    for row, cell in enumerate(cells):
        seconds[row], offsets[row], reading = read_cell(cell, reading)
        units.add(reading.unit)
    if len(units - {None}) > 1:  # The later ones have shown what the earlier ones were.
        return of_numbers(np.array([read_cell(cell, _AS_THEY_ARE)[0] for cell in cells]), given)
    if kinds == {str} and len(cells) > 1 and np.isnan(seconds).any():  # Together they may show the day.
        from seenbefore.io.times.text import read_text

        return read_text(cells, given)
    return Parsed(seconds, offsets, reading)
