"""Refusing a long table whose series would be tracked as one."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore.io.column_roles import Role
from seenbefore.io.series import BlendError, Codes, labels, separating
from seenbefore.io.times.reading import Reading
from seenbefore.tables.columns import Choice
from seenbefore.tables.long.moments import moments
from seenbefore.tables.source import codes_of, column_of

_TAIL_ROWS = 2000  # Kept from earlier rows, to compare the next ones with.
_WATCHED_ROWS = 200  # After a new value, since its first rows prove little.
_MOST_VALUES = 10_000  # A column with more is free text.


class BlendWatch:
    """Looks at the rows around each new value of a column that is left out."""

    def __init__(self, choice: Choice) -> None:
        self._choice = choice
        self._texts, self._identifiers = map(choice.left_out_as, (Role.TEXT, Role.IDENTIFIER))
        self._seen: dict[str, set[Any]] = {name: set() for name in self._texts + self._identifiers}
        self._tail: tuple[pl.DataFrame, Floats] | None = None
        self._rows_to_watch = 0
        self.has_suspects = bool(self._seen)

    def check(self, cells: pl.DataFrame, values: Floats) -> None:
        if not self.has_suspects:
            return
        for name, seen in self._seen.items():
            if len(seen) < _MOST_VALUES and (new := set(column_of(cells, name).unique().to_list()) - seen):
                seen |= new
                self._rows_to_watch = len(cells) + _WATCHED_ROWS
        is_watched, self._rows_to_watch = self._rows_to_watch > 0, self._rows_to_watch - len(cells)
        if self._tail is not None:
            cells, values = pl.concat([self._tail[0], cells]), np.concatenate([self._tail[1], values])
        self._tail = cells.tail(_TAIL_ROWS).rechunk(), values[-_TAIL_ROWS:].copy()
        if is_watched and any(len(seen) > 1 for seen in self._seen.values()):
            self._examine(cells, values)

    def _examine(self, cells: pl.DataFrame, values: Floats) -> None:
        choice = self._choice
        texts, identifiers = (
            {n: _labels(cells, n) for n in names} for names in (self._texts, self._identifiers)
        )
        keys = codes_of(cells, [*choice.keys, *choice.tags])
        times = choice.times(cells)
        seconds = None if times is None else partial(moments, times, Reading())
        if names := separating(texts, identifiers, keys, seconds, values):
            examples = column_of(cells, names[0]).drop_nulls().unique(maintain_order=True).cast(pl.String)
            raise BlendError(names, examples.to_list(), choice.keys, choice.tags)


def _labels(cells: pl.DataFrame, name: str) -> Codes:
    return labels(codes_of(cells, [name]), column_of(cells, name).is_null().to_numpy())
