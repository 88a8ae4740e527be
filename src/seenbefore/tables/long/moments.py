"""The times of a long table as numbers, by which its lines are lined up."""

import numpy as np
import polars as pl

from seenbefore.base.cells import quoted
from seenbefore.base.checks import Floats
from seenbefore.base.errors import InputError
from seenbefore.base.lengths import HOUR
from seenbefore.tables.columns import Choice
from seenbefore.tables.source import Source
from seenbefore.times.columns import read_column
from seenbefore.times.reading import Kind, Reading

_TAIL_READINGS = 4000
_LEAST_RISES = 20  # For each fall. With fewer, the lines are shuffled or newest first, which sorting mends.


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


class RestartWatch:
    """Refuses a file in which a tag's times start over, as sorting would mix two recordings."""

    def __init__(self, keys: list[str], unit: str) -> None:
        self._series, self._unit = ["channel", *keys], unit
        self._tail: list[pl.DataFrame] = []
        self._earliest, self._latest = np.inf, -np.inf

    def check(self, readings: pl.DataFrame, reading: Reading) -> None:
        readings = pl.concat([*self._tail, readings.select("line", "moment", *self._series)])
        self._tail = [readings.tail(_TAIL_READINGS).rechunk()]
        times = readings["moment"].to_numpy()
        self._earliest, self._latest = times.min(initial=self._earliest), times.max(initial=self._latest)
        if (np.diff(times) >= 0).all():
            return
        steps = readings.select(pl.col("moment").diff().over(self._series)).to_series().to_numpy()
        # An hour is what clocks go back by in autumn.
        far = steps < -max((self._latest - self._earliest) / 2, HOUR if reading.kind is Kind.LOCAL else 0)
        if far.any() and np.count_nonzero(steps > 0) >= _LEAST_RISES * np.count_nonzero(steps < 0):
            row = int(far.argmax())
            raise InputError(
                f"{self._unit} {readings['line'][row]}: the times of {quoted(readings['channel'][row])} "
                "start over; give each recording as a file of its own, or tell them apart with --by"
            )
