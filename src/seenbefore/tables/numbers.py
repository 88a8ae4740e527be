"""Columns of cells to an array of floats."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore._utils.limits import MAX_VALUE
from seenbefore.io.cells import BOOLEANS, MINUS, MISSING, SPACERS, SWITCHES, number_pattern, quoted, unit_of
from seenbefore.tables.request import Request
from seenbefore.tables.source import column_of, first_cells, without_missing

_PATTERNS = {mark: f"^{number_pattern(mark)}$" for mark in ".,"}
_UNREAD = 10 * MAX_VALUE  # Stands for a cell that is neither a number nor missing.
_HINT = "; if it means a missing value, give it to --missing"
_UNIT_VOTES = 9  # A column's unit is that of most of its first cells.


class BadCell(NamedTuple):
    row: int
    channel: int
    problem: str


class NumberReader:
    """Reads channels, and remembers the unit and the decimal mark that each has shown.

    `1,5` and `1.234,5` show a column's mark. `1,234` does not: it takes the mark of its own column, or
    else that of the others. `separator` is None for formats in which a number has only one spelling.
    """

    def __init__(self, channels: Sequence[str], separator: str | None, request: Request) -> None:
        self._channels, self._separator, self._missing = list(channels), separator, request.missing
        self._first_mark = "." if separator is None else request.decimal or ""
        self._marks = np.full(len(channels), self._first_mark, "U1")
        self._units = [""] * len(channels)
        self._votes: list[list[str]] = [[] for _ in channels]
        codes = pl.Series([word.replace(",", ".") for word in request.missing], dtype=pl.String)
        # Parquet may hold a code such as -999.9 in fewer digits.
        self._codes = np.concatenate([codes.cast(dtype, strict=False) for dtype in (pl.Float64, pl.Float32)])

    def add(self, channel: str) -> None:
        self._channels.append(channel)
        self._marks = np.append(self._marks, self._first_mark)
        self._units.append("")
        self._votes.append([])

    def read(self, cells: pl.DataFrame, most_bad: int | None) -> tuple[NDArray[np.float64], list[BadCell]]:
        """The values, NaN where missing or bad, and the first bad cells in row order."""
        height = cells.height
        columns = [self._bare(place, column_of(cells, name)) for place, name in enumerate(self._channels)]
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

        if len(self._codes):
            values[np.isin(values, self._codes)] = np.nan
        bad = np.abs(values) > MAX_VALUE
        places = np.argwhere(bad)[:most_bad].tolist() if bad.any() else []
        values[bad] = np.nan
        return values, [
            BadCell(row, channel, self._problem(str(cells[self._channels[channel]][row]), channel))
            for row, channel in places
        ]

    def _bare(self, channel: int, column: pl.Series) -> pl.Series:
        """Text without the user's words for a missing value, and without the column's unit."""
        if column.dtype != pl.String:
            return column
        if len(votes := self._votes[channel]) < _UNIT_VOTES:
            votes += map(unit_of, first_cells(column, _UNIT_VOTES - len(votes), self._missing))
            self._units[channel] = max(["", *votes], key=votes.count)
        if not (self._missing or self._units[channel]):
            return column
        column = without_missing(column, self._missing)
        if unit := pl.escape_regex(self._units[channel]):
            bare = column.str.replace(rf"^([-+{MINUS}]?){unit}\s*|\s*{unit}$", "$1")
            return bare.set((bare == column).fill_null(False), "no unit")
        return column

    def _parse(self, text: pl.Series, mark: str) -> NDArray[np.float64]:
        """Numbers, with `_UNREAD` for each cell that is neither a number nor missing."""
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
        spelled = pl.when(is_number).then(digits).otherwise(cell.replace_strict(words, default=str(_UNREAD)))
        frame = text.str.strip_chars().str.to_lowercase().to_frame("cell")
        return frame.select(spelled.cast(pl.Float64, strict=False).fill_null(_UNREAD)).to_series().to_numpy()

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

    def _problem(self, cell: str, channel: int) -> str:
        mark, unit, given = str(self._marks[channel]), self._units[channel], unit_of(cell)
        if given != unit and (given or cell[-1:].isdigit()):
            usual = f"are in {quoted(unit)}" if unit else "have no unit"
            return f"{quoted(cell)} is not a number like the others, which {usual}; give the column one unit"
        cell = cell.replace(unit, "").strip() if given else cell
        fits = [other for other, pattern in _PATTERNS.items() if re.match(pattern, cell)]
        if not mark and len(fits) == 2 and re.search("[.,]", cell):
            return (
                f"{quoted(cell)} is ambiguous: its mark may start the decimals or group the thousands; "
                "give --decimal . or --decimal ,"
            )
        if cell.lower().lstrip("+-") in ("inf", "infinity") or ((mark or ".") in fits and "," not in cell):
            return f"{quoted(cell)} is infinite or too large{_HINT}"
        if fits and self._separator is not None:
            return f"{quoted(cell)} is not a number in a column whose decimal mark is {quoted(mark or '.')}"
        return quoted(cell) + (" is text, not a number" if fits else f" is not a number{_HINT}")
