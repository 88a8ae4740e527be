"""Columns of cells, whether numbers or words, to an array of floats."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.io.cells import BOOLEANS, MINUS, MISSING, SPACERS, SWITCHES, number_pattern, quoted, unit_of
from seenbefore.io.words import Vocabulary, are_words, coded, is_open
from seenbefore.tables.options import TableOptions
from seenbefore.tables.source import Source, column_of, first_cells, without_missing

_PATTERNS = {mark: f"^{number_pattern(mark)}$" for mark in ".,"}
_UNREAD = 10 * MAX_VALUE  # Stands for a cell that is neither a number nor missing.
_HINT = "; if it means a missing value, give it to --missing"
_UNIT_VOTES = 9  # A column's unit is that of most of its first cells.

BadCell = tuple[int, str, str]  # Its row, its column and what is wrong with it.


class ChannelReader:
    """Reads channels, and remembers the unit, the decimal mark or the words that each has shown.

    `1,5` and `1.234,5` show a column's mark. `1,234` does not: it takes the mark of its own column, or
    else that of the others.
    """

    def __init__(self, channels: Sequence[str], source: Source, options: TableOptions) -> None:
        self.channels: list[str] = []
        self.vocabularies: dict[str, Vocabulary] = {}
        """Of the channels that may hold words. One that proves to hold numbers is taken out."""
        self._separator, self._live = source.separator, source.live
        self._options, self._missing = options, options.missing
        self._marks = np.empty(0, "U1")
        self._units: list[str] = []
        self._votes: list[list[str]] = []
        for name in channels:
            self.add(name)
        codes = pl.Series([word.replace(",", ".") for word in options.missing], dtype=pl.String)
        # Parquet may hold a code such as -999.9 in fewer digits.
        self._codes = np.concatenate([codes.cast(dtype, strict=False) for dtype in (pl.Float64, pl.Float32)])

    def add(self, name: str) -> None:
        """A channel may hold words if it has before, or if it is new and the user named it."""
        self.channels.append(name)
        self._marks = np.append(self._marks, "." if self._separator is None else self._options.decimal or "")
        self._units.append("")
        self._votes.append([])
        known = self._options.known
        if name in known.words or (self._options.columns and name not in known.channels):
            self.vocabularies[name] = known.words.get(name, ())

    def read(self, cells: pl.DataFrame) -> tuple[Floats, list[BadCell]]:
        """The values, NaN where missing or bad, and the bad cells. Of a file's, the first are enough."""
        height = cells.height
        words = {name: found for name in list(self.vocabularies) if (found := self._read_words(cells, name))}
        columns = [
            pl.Series(dtype=pl.String).clear(height)
            if name in words
            else self._bare(place, column_of(cells, name))
            for place, name in enumerate(self.channels)
        ]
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
        bad_cells = []
        for row, place in np.argwhere(bad)[: None if self._live else 1].tolist() if bad.any() else ():
            name = self.channels[place]
            bad_cells.append((row, name, self._problem(str(cells[name][row]), place)))
        values[bad] = np.nan
        for name, (codes, problems) in words.items():
            values[:, self.channels.index(name)] = codes
            bad_cells += problems
        return values, bad_cells

    def _read_words(self, cells: pl.DataFrame, name: str) -> tuple[Floats, list[BadCell]] | None:
        """None for a column of numbers."""
        vocabulary, text = self.vocabularies[name], without_missing(column_of(cells, name), self._missing)
        distinct = text.drop_nulls().unique(maintain_order=True)
        # A feed's first line cannot show that its one word was a stray among numbers.
        may_turn = is_open(vocabulary) or (self._live and len(vocabulary) == 1)
        if may_turn and not are_words(distinct.head(100).to_list()):
            del self.vocabularies[name]
            return None
        codes, self.vocabularies[name], problems = coded(distinct, vocabulary)
        values = text.replace_strict(codes, default=None, return_dtype=pl.Float64) if codes else None
        rows = text.is_in(list(problems)).arg_true()[: None if self._live else 1] if problems else ()
        found = np.full(len(text), np.nan) if values is None else values.to_numpy()
        return found, [(row, name, problems[text[row]]) for row in rows]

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

    def _parse(self, text: pl.Series, mark: str) -> Floats:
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

    def _parse_unusual(self, text: pl.Series, mark: str) -> Floats:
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
