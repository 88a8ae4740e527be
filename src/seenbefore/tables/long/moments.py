"""The times of a long table as numbers, by which its lines are lined up."""

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore.io.times.columns import read_column
from seenbefore.io.times.reading import Kind, Reading
from seenbefore.tables.columns import Choice
from seenbefore.tables.source import Source


def reading_of(source: Source, choice: Choice) -> Reading:
    """How the times are spelled. A file is read as far as it takes to tell the day from the month."""
    for rows in source.rows() if choice.time is not None and not source.live else ():
        reading = read_column(choice.times(rows.cells), Reading()).reading
        if reading.kind is not Kind.NONE:
            return reading
        if len(rows.cells) and np.isnan(moments(choice.times(rows.cells), Reading())).all():
            break
    return Reading()


def moments(times: pl.Series | None, reading: Reading) -> Floats:
    """Seconds, or NaN. While the day cannot be told from the month, either way lines the rows up."""
    if reading.day_first is not None:
        return read_column(times, reading).seconds
    seconds = read_column(times, reading._replace(day_first=True)).seconds
    if np.isnan(seconds).any():
        return np.where(
            np.isnan(seconds), read_column(times, reading._replace(day_first=False)).seconds, seconds
        )
    return seconds
