"""What every format gives: named columns of cells, a batch of rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore.base.errors import InputError


class TooLittleError(InputError):
    """The lines so far make no table. On a live feed the next one may."""


@dataclass
class Rows:
    cells: pl.DataFrame
    lines: NDArray[np.int64]
    """Where each row stands in the input, counting from 1."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why a row, by its place in `cells`, could not be split. Its cells are null."""
    notices: list[str] = field(default_factory=list)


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

    @abstractmethod
    def rows(self) -> Iterator[Rows]:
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


def text_frame(records: Sequence[Sequence[str | None]], names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(records, schema=dict.fromkeys(names, pl.String), orient="row")
