"""Refusing a file that runs newest first, before any of it is tracked."""

import numpy as np
import polars as pl

from seenbefore.base.cells import quoted
from seenbefore.base.errors import InputError
from seenbefore.times.disorder import disorder, steps_by_sign
from seenbefore.times.text import readings_of


def require_oldest_first(name: str, times: pl.Series, keys: pl.Series | None) -> bool:
    """Refuse times that mostly fall, within each key. The result says whether they showed any order."""
    # A few stray cells must not hide the order of the rest.
    trends = [_trend(reading, keys) for reading in readings_of(times, unread_share=0.5)]
    if trends and max(trends) < 0:
        raise InputError(
            f"column {quoted(name)} runs newest first; give --reverse to read the file from its end"
        )
    if trends and min(trends) < 0:
        raise InputError(
            f"the dates in column {quoted(name)} may have the day or the month first, and one way they "
            "run newest first; write them like 2024-01-31, or give --reverse if they do run newest first"
        )
    return any(trends)


def _trend(times: pl.Series, keys: pl.Series | None) -> int:
    """Rises less falls, from each row to the next of its key. Shuffled rows are the tracker's to refuse."""
    numbers = 0 if keys is None else keys.rank("dense").fill_null(0)
    frame = pl.DataFrame({"time": times.to_physical(), "key": numbers}).drop_nulls("time")
    time, key = (np.asarray(column, np.float64) for column in frame.sort("key", maintain_order=True))
    rises, falls = steps_by_sign(time, key)
    return 1 if disorder(time, key) == "shuffled" else rises - falls
