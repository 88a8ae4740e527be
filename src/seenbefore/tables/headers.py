"""A header that comes again with other columns, or with the same in another order."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import polars as pl

from seenbefore.io.cells import CellKind, is_value, kind_of, meant_as_number, quoted
from seenbefore.io.column_names import names_time
from seenbefore.tables.dialect import Record
from seenbefore.tables.layout import Layout, trimmed
from seenbefore.tables.names import unique_names
from seenbefore.tables.source import Batch, column_of


def under_first_header(records: Sequence[Record]) -> Sequence[Record]:
    """Rows in another layout would confuse the search for the first."""
    filled, header = [record for record in records if any(record.cells)], None
    for record, below in pairwise([*filled, None]):
        if record is None or not _are_names(record.cells):
            continue
        if header and record.cells != header and _goes_on(header, record.cells):
            return [one for one in records if one.line < record.line]
        if below and len(below.cells) == len(record.cells) and any(map(is_value, below.cells)):
            header = record.cells
    return records


def _goes_on(names: Collection[str], cells: Sequence[str]) -> bool:
    """One name in common may be chance, as a bad cell or a word can be a column's name."""
    shared = set(names).intersection(cells) - {""}
    return len(shared) >= min(2, len(names)) or any(map(names_time, shared))


def _are_names(cells: Sequence[str]) -> bool:
    return all(not cell or (kind_of(cell) is CellKind.TEXT and not meant_as_number(cell)) for cell in cells)


class Headers:
    """Follows one pass over a table. Its rows have every column so far, and new ones at the end."""

    def __init__(self, first: Layout) -> None:
        self.layout = self._first = first
        self._earlier: Layout | None = None  # Until a row has fitted the new header.
        self._names = dict.fromkeys(first.names)
        self._valued = {first.names[place] for place in first.value_places if place < len(first.names)}
        self._notices: list[str] = []
        self._absent: set[str] = set()

    def may_be_among(self, cells: pl.DataFrame) -> bool:
        """A quick look. A header has a name in a column where rows have values."""
        if not self._first.has_header or self._earlier is not None:
            return self._earlier is not None
        places = [place for place, name in enumerate(self.layout.names) if name in self._valued]
        column, names = cells[:, places[-1] if places else 0], list(self._names)
        if str(column.max() or "") < ":" and all(name >= ":" for name in names):  # Digits sort before it.
            return False
        worded = cells.filter((column >= ":") | column.is_in(names))
        return any(column_of(worded, name).is_in(names).any() for name in worded.columns)

    def rows(self, records: Sequence[Record]) -> Iterator[Batch]:
        start = 0
        for place, (line, cells, fault) in enumerate(records):
            if fault is not None or not any(cells):
                continue
            if (layout := self._headed_by(cells)) is not None:
                yield self.in_full(self.layout.rows(records[start:place]))
                self._earlier, self.layout, start = self._earlier or self.layout, layout, place + 1
            elif self._earlier is not None:
                # A header that was cut short must not cost every row after it.
                if self.layout.fit(cells) is None and self._earlier.fit(cells) is not None:
                    self.layout = self._earlier
                self._begin(line)
        yield self.in_full(self.layout.rows(records[start:]))

    def _headed_by(self, cells: list[str]) -> Layout | None:
        """The layout below a line, if it is a header and makes a difference."""
        if not self._first.has_header or self._names.keys().isdisjoint(cells):
            return None
        named = trimmed(cells)
        if dict(enumerate(named)) in self._first.repeats:  # One of the lines that stood above the data.
            return None if self.layout is self._first else self._first
        if len(named) == 1 < len(cells) or all(is_value(cell) for cell in named if cell):  # Data after all.
            return None
        strange = [cell for cell in named if cell not in self._names]
        if not _are_names(strange) or (strange and not _goes_on(self._names, named)):
            return None
        return replace(self._first, names=unique_names(named), width=len(cells))

    def _begin(self, line: int) -> None:
        self._earlier = None
        self._names |= dict.fromkeys(self.layout.names)
        for name in (name for name in self._names if name not in (*self.layout.names, *self._absent)):
            self._absent.add(name)
            self._notices.append(f"line {line}: the header now lacks {quoted(name)}, which counts as missing")

    def in_full(self, rows: Batch) -> Batch:
        if rows.cells.columns != list(self._names):
            blank = pl.repeat(None, rows.cells.height, dtype=pl.String, eager=True)
            rows.cells = pl.DataFrame(
                {name: rows.cells.get_column(name, default=blank) for name in self._names}
            )
        rows.notices, self._notices = self._notices, []
        return rows
