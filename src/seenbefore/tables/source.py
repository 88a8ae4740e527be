"""What every format gives: named columns of cells, a batch of rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore._utils.errors import InputError
from seenbefore.io.blends import Codes, paired
from seenbefore.io.cells import MISSING
from seenbefore.io.times.columns import within_calendar


class TooLittleError(InputError):
    """The lines so far make no table. On a live feed the next one may."""


@dataclass
class Batch:
    cells: pl.DataFrame
    lines: NDArray[np.int64]
    """Where each row stands in the input, counting from 1."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why a row, by its place in `cells`, could not be split. Its cells are null."""
    notices: list[str] = field(default_factory=list)
    cell_lines: dict[str, NDArray[np.int64]] = field(default_factory=dict)
    """Where each cell of a column stands, if a row was gathered from several lines."""


class Source(ABC):
    format: str
    names: list[str]
    unit = "line"
    """What messages call a place in the input."""
    separator: str | None = None
    """Set for delimited text, the one format that writes numbers in a locale's way."""
    has_row_names = False
    live = False

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.encoding_notes: list[str] = []
        """Apart from the others, since a file's first sign of its encoding may come far down."""

    def sample(self) -> pl.DataFrame:
        """The first batch of cells."""
        rows = next((rows for rows in self.rows() if rows.cells.height), None)
        if rows is None:
            raise TooLittleError("it has no rows of data")
        if len(rows.faults) == rows.cells.height:
            raise InputError(f"{self.unit} {rows.lines[0]}: {rows.faults[0]}")
        return rows.cells

    @abstractmethod
    def rows(self) -> Iterator[Batch]:
        """Read from the first row. A live source can do so again only until it has passed its head."""

    @property
    @abstractmethod
    def progress(self) -> float | None:
        """The share read so far, where the size is known."""

    def as_given(self, cells: pl.DataFrame, name: str) -> pl.Series:
        """A column of cells in the type that the input gave it."""
        return column_of(cells, name)


def column_of(cells: pl.DataFrame, name: str) -> pl.Series:
    """A column without its name, since Polars' methods take a name like `*` or `^a$` for a pattern."""
    return cells.get_column(name).alias("")


def is_plain(dtype: pl.DataType) -> bool:
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object))


def without_missing(text: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    """Stripped text, with null for the usual words for a missing value and for these."""
    text = text.cast(pl.String).str.strip_chars()
    words = MISSING.union(map(str.lower, missing))
    return text.set(text.str.to_lowercase().is_in(words).fill_null(False), None)


def codes_of(cells: pl.DataFrame, names: Sequence[str]) -> Codes:
    """A number for each row, shared by those that agree in these columns."""
    codes = [_numbered(column_of(cells, name).to_physical().cast(pl.String)) for name in names]
    return reduce(paired, codes) if codes else np.zeros(len(cells), np.int64)


def _numbered(text: pl.Series) -> Codes:
    text = text.fill_null("") if text.has_nulls() else text
    return text.cast(pl.Enum(text.unique(maintain_order=True))).to_physical().to_numpy().astype(np.int64)


def first_cells(column: pl.Series, most: int, missing: Sequence[str]) -> list[str]:
    """The first cells that are not missing, as text."""
    first = within_calendar(column.drop_nulls().head(most)).drop_nulls()
    if column.dtype.is_temporal():  # A length is a time, but no time of day.
        return ["100:00"] * len(first) if column.dtype == pl.Duration else first.cast(pl.String).to_list()
    words = MISSING.union(map(str.lower, missing))
    cells = [text for cell in first.to_list() if (text := str(cell).strip()).lower() not in words]
    if len(cells) < most < column.count() and is_plain(column.dtype):  # A sparse column: look further down.
        return without_missing(column, missing).drop_nulls().head(most).to_list()
    return cells


def text_frame(records: Sequence[Sequence[str | None]], names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(records, schema=dict.fromkeys(names, pl.String), orient="row")
