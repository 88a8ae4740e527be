"""Parquet, whose columns keep their own types."""

import base64
import binascii
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from seenbefore._utils.errors import InputError
from seenbefore.io.cells import quoted
from seenbefore.io.times.columns import within_calendar
from seenbefore.io.times.text import offset_of
from seenbefore.tables.names import require_few_columns
from seenbefore.tables.source import Batch, Source, column_of

_BATCH_CELLS = 500_000
_PART_OF_AN_HOUR = re.compile(r"[-+][0-2]\d:?(?!00)[0-5]\d")


class Parquet(Source):
    format = "parquet"
    unit = "row"

    def __init__(self, path: str) -> None:
        super().__init__()
        self._done = 0
        with _readable():
            _allow_offsets(path)
            self._scan = pl.scan_parquet(os.path.abspath(path), glob=False, hive_partitioning=False)
            self.names = self._scan.collect_schema().names()
            self._height: int = self._scan.select(pl.len()).collect().item()
        require_few_columns(len(self.names))

    @property
    def progress(self) -> float:
        return self._done / max(self._height, 1)

    def rows(self) -> Iterator[Batch]:
        size = max(_BATCH_CELLS // max(len(self.names), 1), 1000)
        for start in range(0, self._height, size):
            with _readable():
                cells = self._scan.slice(start, size).collect()
            self._done = start + cells.height
            for place, (name, dtype) in enumerate(cells.schema.items()):
                if dtype.is_temporal():
                    times = column_of(cells, name)
                    cells.replace_column(place, within_calendar(_with_offset_spelled(times)).alias(name))
                    note = f"Times in {quoted(name)} outside the years 1 to 9999 count as missing."
                    if cells[:, place].null_count() > times.null_count() and note not in self.notes:
                        self.notes.append(note)
            yield Batch(cells, np.arange(start + 1, self._done + 1))


def _allow_offsets(path: str) -> None:
    """Polars panics at a zone such as +05:30, and this variable is its one way to let that pass."""
    with open(path, "rb") as file:
        schema = pl.read_parquet_metadata(file).get("ARROW:schema", "")
    if _PART_OF_AN_HOUR.search(base64.b64decode(schema).decode("latin-1")):
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def _with_offset_spelled(times: pl.Series) -> pl.Series:
    """Polars can do nothing with times in such a zone. As text they keep both their moment and their hour."""
    dtype = times.dtype
    if not (isinstance(dtype, pl.Datetime) and _PART_OF_AN_HOUR.fullmatch(zone := dtype.time_zone or "")):
        return times
    universal = within_calendar(times.to_physical().cast(pl.Datetime(dtype.time_unit)))
    text: pl.Series = universal.dt.offset_by(f"{offset_of(zone):.0f}s").dt.to_string("iso:strict") + zone
    return text


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, binascii.Error) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"the Parquet data is damaged or cut short ({reason})") from None
