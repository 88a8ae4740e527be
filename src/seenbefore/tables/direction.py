"""Refusing a file that runs newest first, before any of it is tracked."""

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io.cells import quoted
from seenbefore.io.series import Codes
from seenbefore.io.times.columns import read_column
from seenbefore.io.times.disorder import disorder, steps_by_sign
from seenbefore.io.times.reading import Reading


def require_oldest_first(name: str, times: pl.Series, keys: Codes) -> bool:
    """Refuse times that mostly fall, within each key. The result says whether they showed any order."""
    ways = [read_column(times, Reading(day_first=way)).seconds for way in (True, False)]
    counts = [int(np.isfinite(seconds).sum()) for seconds in ways]
    # A few stray cells must not hide the order of the rest.
    least = max(times.count() / 2, *counts)
    trends = [_trend(seconds, keys) for seconds, count in zip(ways, counts, strict=True) if count >= least]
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


def _trend(seconds: Floats, keys: Codes) -> int:
    """Rises less falls, from each row to the next of its key. Shuffled rows are the tracker's to refuse."""
    rows = np.argsort(keys, kind="stable")
    rows = rows[~np.isnan(seconds[rows])]
    rises, falls = steps_by_sign(seconds[rows], keys[rows])
    return 1 if disorder(seconds[rows], keys[rows]) == "shuffled" else rises - falls
