"""The rows of each key in a fleet."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore.base.errors import InputError
from seenbefore.rows.clock import plain

Positions = NDArray[np.integer[Any]]


def key_text(key: Any) -> str:
    """A key as the text that identifies it: 7, 7.0 and "7" are one key, and a missing one is ""."""
    if isinstance(key, str):
        return str(key)
    key = plain(key)
    return "" if key is None else str(int(key) if isinstance(key, float) and key.is_integer() else key)


def group(keys: Any) -> dict[str, Positions]:
    """Where each key's rows are, with keys in order of first appearance."""
    labels = None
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
