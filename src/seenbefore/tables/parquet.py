"""Parquet, whose columns keep their own types."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from seenbefore.base.errors import InputError
from seenbefore.tables.names import require_few_columns
from seenbefore.tables.source import Rows, Source

_BATCH_CELLS = 500_000


class Parquet(Source):
    format = "parquet"
    unit = "row"

    def __init__(self, path: str) -> None:
        super().__init__()
        self._done = 0
        with _readable():
            self._scan = pl.scan_parquet(os.path.abspath(path), glob=False, hive_partitioning=False)
            self.names = self._scan.collect_schema().names()
            self._height: int = self._scan.select(pl.len()).collect().item()
        require_few_columns(len(self.names))

    @property
    def progress(self) -> float:
        return self._done / max(self._height, 1)

    def rows(self) -> Iterator[Rows]:
        size = max(_BATCH_CELLS // max(len(self.names), 1), 1000)
        for start in range(0, self._height, size):
            with _readable():
                cells = self._scan.slice(start, size).collect()
            self._done = start + cells.height
            yield Rows(cells, np.arange(start + 1, self._done + 1))


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"the Parquet data is damaged or cut short ({reason})") from None
