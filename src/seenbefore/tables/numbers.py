"""Columns of cells to an array of floats."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore.base.cells import BOOLEANS, MINUS, MISSING, SPACERS, SWITCHES, number_pattern, quoted
from seenbefore.base.limits import MAX_VALUE
from seenbefore.tables.source import column_of

_PATTERNS = {mark: f"^{number_pattern(mark)}$" for mark in ".,"}


class BadCell(NamedTuple):
    row: int
    channel: int
    problem: str


class NumberReader:
    """Reads channels, and remembers the decimal mark that each has shown.

    `1,5` and `1.234,5` show a column's mark. `1,234` does not: it takes the mark of its own column, or
    else that of the others. `separator` is None for formats in which a number has only one spelling.
    """

    def __init__(self, channels: Sequence[str], separator: str | None, decimal: str | None) -> None:
        self._channels = list(channels)
        self._separator = separator
        self._marks = np.full(len(channels), "." if separator is None else decimal or "", "U1")

    def read(self, cells: pl.DataFrame, most_bad: int | None) -> tuple[NDArray[np.float64], list[BadCell]]:
        """The values, NaN where missing or bad, and the first bad cells in row order."""
        height = cells.height
        columns = [column_of(cells, name) for name in self._channels]
        values = np.empty((height, len(columns)))
        typed = np.array([column.dtype.is_numeric() or column.dtype == pl.Boolean for column in columns])
        for channel in np.flatnonzero(typed):
            values[:, channel] = columns[channel].cast(pl.Float64).to_numpy()
        self._learn_marks(columns)

        for mark in set(self._marks[~typed]):
            # Columns that share a mark are read end to end, so a wide row costs few calls.
            group = np.flatnonzero(~typed & (self._marks == mark))
            text = pl.concat([columns[channel].cast(pl.String) for channel in group])
            values[:, group] = self._parse(text, mark).reshape(len(group), height).T

        rows, channels = np.nonzero(bad) if (bad := np.abs(values) > MAX_VALUE).any() else ((), ())
        values[bad] = np.nan
        return values, [
            BadCell(
                int(row), int(channel), self._problem(str(columns[channel][int(row)]), self._marks[channel])
            )
            for row, channel in zip(rows[:most_bad], channels[:most_bad], strict=True)
        ]

    def _parse(self, text: pl.Series, mark: str) -> NDArray[np.float64]:
        """Numbers, with infinity for each cell that is neither a finite number nor missing."""
        if mark == ",":
            plain = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        else:
            plain = text if mark else text.str.replace(".", "?", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        values = numbers.to_numpy(writable=True)
        if numbers.null_count() > text.null_count():
            unread = (numbers.is_null() & text.is_not_null()).arg_true()
            values[unread.to_numpy()] = self._parse_unusual(text.gather(unread), mark)
        return values

    def _parse_unusual(self, text: pl.Series, mark: str) -> NDArray[np.float64]:
        cell = pl.col("cell")
        digits = cell.str.replace_all(f"[{SPACERS}{'.' if mark == ',' else ','}]", "")
        digits = digits.str.replace(MINUS, "-", literal=True).str.replace(",", ".", literal=True)
        is_number = cell.str.contains(_PATTERNS[mark or "."])
        if not mark:
            is_number &= ~cell.str.contains("[.,]")
        elif self._separator is None:
            is_number &= ~cell.str.contains(",", literal=True)
        words = dict.fromkeys(MISSING, "nan") | BOOLEANS | SWITCHES
        spelled = pl.when(is_number).then(digits).otherwise(cell.replace_strict(words, default="inf"))
        frame = text.str.strip_chars().str.to_lowercase().to_frame("cell")
        return frame.select(spelled.cast(pl.Float64, strict=False).fill_null(np.inf)).to_series().to_numpy()

    def _learn_marks(self, columns: Sequence[pl.Series]) -> None:
        unknown = np.flatnonzero(self._marks == "")
        if not len(unknown):
            return
        text = pl.concat([columns[channel] for channel in unknown.tolist()])
        if not text.str.contains("[.,]").any():
            return

        def matches(pattern: str) -> NDArray[np.bool_]:
            return np.reshape(text.str.contains(pattern).fill_null(False).to_numpy(), (len(unknown), -1))

        point, comma = matches(_PATTERNS["."]), matches(_PATTERNS[","])
        lead = (point & ~comma).sum(axis=1) - (comma & ~point).sum(axis=1)
        self._marks[unknown] = np.select([lead > 0, lead < 0], [".", ","], "")

        either, dotted = point & comma, matches(r"\.")
        has_point, has_comma = (either & dotted).any(axis=1), (either & matches(",")).any(axis=1)
        shown = set(self._marks) - {""}
        if len(shown) == 1:
            self._marks[unknown[(lead == 0) & (has_point | has_comma)]] = shown.pop()
            return
        # 1.234 alone is an ordinary number. Beside 987 and semicolons, it may be over a thousand.
        grouped = matches(r"^-?[1-9][0-9]{0,2}$").any(axis=1) & (self._separator == ";")
        self._marks[unknown[(lead == 0) & has_point & ~grouped]] = "."

    def _problem(self, cell: str, mark: str) -> str:
        fits = [other for other, pattern in _PATTERNS.items() if re.match(pattern, cell)]
        if not mark and len(fits) == 2 and re.search("[.,]", cell):
            return (
                f"{quoted(cell)} is ambiguous: its mark may start the decimals or group the thousands; "
                "give --decimal . or --decimal ,"
            )
        if cell.strip().lower().lstrip("+-") in ("inf", "infinity") or (
            (mark or ".") in fits and "," not in cell
        ):
            return f"{quoted(cell)} is infinite or too large; leave the cell empty if the value is missing"
        if fits and self._separator is not None:
            return (
                f"{quoted(cell)} is not a number in a column whose decimal mark is {quoted(str(mark) or '.')}"
            )
        return f"{quoted(cell)} is {'text, ' if fits else ''}not a number"
