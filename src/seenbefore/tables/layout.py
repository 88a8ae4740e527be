"""Where the header and the data are among the first rows of a text table or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from seenbefore.io.cells import VALUES, CellKind, kind_of, meant_as_number, unit_of
from seenbefore.io.column_names import names_row_number, names_time
from seenbefore.tables.dialect import Record
from seenbefore.tables.names import matching, unique_names
from seenbefore.tables.options import TableOptions
from seenbefore.tables.source import Batch, TooLittleError, text_frame

Kinds = dict[int, CellKind]  # The places of the columns that hold numbers or times, with their kinds.


@dataclass(frozen=True)
class Layout:
    names: list[str]
    first_line: int
    """The line at which the data begin."""
    width: int
    """The cells on a usual line: more than `names` where lines end in separators."""
    has_header: bool
    has_row_names: bool
    notes: list[str]
    repeats: list[dict[int, str]]
    """The cells, by place, that mark a line from above the data when it comes again."""
    value_places: Sequence[int] = ()

    def fit(self, cells: list[str]) -> list[str] | None:
        """A row's cells, one for each name, or None if it has too few or too many."""
        count = len(self.names)
        return None if len(cells) < count or any(cells[count:]) else cells[:count]

    def rows(self, records: Iterable[Record]) -> Batch:
        """Leave out the records that hold no data, and mark those of a wrong width."""
        table: list[list[str | None]] = []
        lines, faults = [], {}
        for line, cells, fault in records:
            if fault is None and (not any(cells) or self._is_repeat(cells)):
                continue
            fitting = None if fault else self.fit(cells)
            if fitting is None:
                faults[len(table)] = fault or self._misfit(cells)
            table.append([cell or None for cell in fitting or [""] * len(self.names)])
            lines.append(line)
        return Batch(text_frame(table, self.names), np.array(lines, np.int64), faults)

    def _is_repeat(self, cells: list[str]) -> bool:
        return any(marks.items() <= dict(enumerate(cells)).items() for marks in self.repeats)

    def _misfit(self, cells: list[str]) -> str:
        count = len(cells) if len(cells) < len(self.names) else len(trimmed(cells))
        return f"{count} {'cell' if count == 1 else 'cells'} where the table has {len(self.names)}"


def find_layout(records: Sequence[Record], options: TableOptions, remark: Sequence[str] = ()) -> Layout:
    """Lay out a table from its first records. `remark`, a comment above them, may serve as the header."""
    missing = {word.lower() for word in options.missing}
    rows = [Record(line, ["NA" if c.lower() in missing else c for c in cells]) for line, cells, _ in records]
    rows = [row for row in rows if any(row.cells)]
    if len(rows) > 3 and not any(_kind(cell) in VALUES for row in rows for cell in row.cells):
        # Cells like `45ms` could be names, until there is nothing else to be the data.
        rows = [Record(line, ["1.5" if unit_of(c) else c for c in cells]) for line, cells, _ in rows]
    if _are_only_words(rows, options):
        names, marks = unique_names(rows[0].cells), dict(enumerate(rows[0].cells))
        return Layout(names, rows[1].line, len(names), True, False, [], [marks])
    body = _usual_rows(rows)
    kinds, filled = _value_columns(body), max(len(trimmed(cells)) for cells in body)
    first = next((place for place, row in enumerate(rows) if _is_typical(row, kinds, filled)), len(rows) - 1)
    row_names = _could_be_row_names([cells[0] for cells in body])
    header, start = _find_header(rows, first, kinds, filled, filled - row_names, options.skip is not None)
    if header:
        cells = _named([rows[place].cells for place in header], kinds)
        if row_names and len(rows[header[0]].cells) == filled - 1:
            cells = ["", *cells]  # R leaves the name of its row names out.
        cells = cells[: max(filled, len(trimmed(cells)))]
    else:
        cells = list(remark) if len(remark) == filled else [""] * filled

    # Faulty lines just below the header are data too, and must be met as such.
    above = rows[start - 1].line if start else 0
    passed = [str(row.line) for place, row in enumerate(rows[:start]) if place not in header]
    lines = f"{passed[0]} to {passed[-1]}" if len(passed) > 5 else ", ".join(passed)
    note = f"Left out above the data: line{'s' * (len(passed) > 1)} {lines}; --skip places the header."
    is_lone = len(cells) == 1 and (bool(header) or not start)  # Its empty lines are rows.
    return Layout(
        names=unique_names(cells),
        first_line=next(r.line for r in records if r.line > above and (is_lone or r.fault or any(r.cells))),
        width=max(len(body[0]), len(cells)),
        has_header=bool(header),
        has_row_names=bool(header) and len(cells) > 1 and not cells[0],
        notes=[note] if passed else [],
        repeats=[m for n, row in enumerate(rows[:start]) if (m := _marks(row.cells, kinds, n in header))],
        value_places=list(kinds),
    )


def _are_only_words(rows: Sequence[Record], options: TableOptions) -> bool:
    """Whether nothing but the name of a channel tells the header from the data."""
    wanted = options.columns or options.known.words
    is_headed = len(rows) > 1 and any(matching(name, rows[0].cells) for name in wanted)
    cells = (cell for row in rows[1:] for cell in row.cells)
    return is_headed and not any(_kind(cell) in VALUES or unit_of(cell) for cell in cells)


def trimmed(cells: list[str]) -> list[str]:
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell), default=0)]


def _kind(cell: str) -> CellKind:
    return CellKind.NUMBER if meant_as_number(cell) else kind_of(cell)


def _usual_rows(rows: Sequence[Record]) -> list[list[str]]:
    """The later rows, clear of titles, that have the usual width and hold a value or a missing one."""
    body = [row for row in rows if any(cell and _kind(cell) is not CellKind.TEXT for cell in row.cells)]
    if body and body[0] is rows[0]:
        cells = rows[0].cells
        if names_time(cells[0]) or (len(rows) == 1 and not any(_kind(cell) in VALUES for cell in cells)):
            del body[0]
    if not body:
        hint = "numbers; if that is wrong, give --separator, or --skip to pass a long preamble"
        raise TooLittleError(f"it has no rows of {hint if len(rows) > 1 else 'data'}")
    body = body[-max(len(body) // 2, 5) :]
    widths = Counter(len(row.cells) for row in body)
    above_body = len(rows[max(rows.index(body[0]) - 1, 0)].cells)  # It breaks a tie among a few rows.
    width = max(widths, key=lambda width: (widths[width], width == above_body, width))
    return [row.cells for row in body if len(row.cells) == width]


def _value_columns(body: Sequence[list[str]]) -> Kinds:
    counts = [Counter(_kind(cell) for cell in column if cell) for column in zip(*body, strict=True)]
    kinds = {place: max((*VALUES, CellKind.TEXT), key=n.__getitem__) for place, n in enumerate(counts) if n}
    return {place: kind for place, kind in kinds.items() if kind is not CellKind.TEXT}


def _is_typical(row: Record, kinds: Kinds, filled: int) -> bool:
    if len(row.cells) < filled or not any(row.cells[place] for place in kinds):
        return False
    is_alike = all(_kind(row.cells[place]) in (kind, CellKind.MISSING) for place, kind in kinds.items())
    return is_alike and not _is_dashes(row.cells, kinds)


def _is_dashes(cells: list[str], kinds: Kinds) -> bool:
    """Whether a row gives no unit for any column. As data, it would lack even its time."""
    return set(cells) <= {"-", ""} and CellKind.TIME in kinds.values()


def _could_be_row_names(column: Sequence[str]) -> bool:
    if all(cell.isascii() and cell.isdigit() and len(cell) < 19 for cell in column):
        return len(column) > 2 and all(int(earlier) < int(later) for earlier, later in pairwise(column))
    return 2 < len(set(column)) == len(column) and all(kind_of(cell) is CellKind.TEXT for cell in column)


def _find_header(
    rows: Sequence[Record], first: int, kinds: Kinds, filled: int, least_width: int, is_placed: bool
) -> tuple[list[int], int]:
    """The places of the header's rows and of the first row of data, given the first typical row."""
    if _counts_columns(rows, first):
        return [first], first + 1
    # A lone cell above a wider table is a title.
    wide = [place for place in range(first) if len(trimmed(rows[place].cells)) >= min(least_width, 2)]
    naming = [p for p in wide if _names_columns(rows[p].cells, kinds) or (is_placed and p == 0)]
    if not naming:
        data = (place for place in range(first) if _is_faulty_data(rows[place].cells, least_width))
        return [], next(data, first)

    # Group names, column names and units stand on adjoining lines. The names tell most columns apart.
    run = [naming.pop()]
    while naming and rows[naming[-1]].line == rows[run[0]].line - 1:
        run.insert(0, naming.pop())
    best = run[0] if is_placed else max(run, key=lambda place: _header_score(rows[place].cells, filled))
    run = [place for place in run if len(rows[place].cells) == len(rows[best].cells)]
    # Below the header, text in a single cell is more likely a bad value than a row of units.
    run = [place for place in run if place <= best or _is_units(rows[place].cells, kinds)]
    last = run[-1]
    below = rows[last + 1].cells if last + 1 < first else ["0"]
    # Under several rows of names, pandas gives the name of the index a row of its own.
    index = (
        [last + 1] if len(run) > 1 and len(trimmed(below)) == 1 and _kind(below[0]) is CellKind.TEXT else []
    )
    header = _telling_apart({place: rows[place].cells[:filled] for place in run}, best, kinds)
    return header + index, last + 1 + (bool(index) or _is_dashes(below, kinds))


def _telling_apart(run: dict[int, list[str]], best: int, kinds: Kinds) -> list[int]:
    """The best row, and the nearest others that are needed to give each column of values its own name."""

    def named(header: list[int]) -> int:
        names = _named([run[place] for place in sorted(header)], kinds)
        return len({name for place, name in enumerate(names) if name and place in kinds})

    header = [best]
    for place in sorted(run, key=lambda place: abs(place - best))[1:]:
        header += [place] if named([*header, place]) > named(header) else []
    return sorted(header)


def _named(header: list[list[str]], kinds: Kinds) -> list[str]:
    """Each column's cells from the top down. A merged cell is written only in its first column."""
    *upper, lowest = header
    if not upper:
        return lowest
    if len(trimmed(lowest)) == 1:
        return [lowest[0], *_named(upper, kinds)[1:]]
    spread = [[next(filter(None, row[place::-1]), "") for place in range(len(row))] for row in upper]
    columns = [[cell for cell in dict.fromkeys(cells) if cell] for cells in zip(*spread, lowest, strict=True)]
    return [next(filter(names_time, cells), " ".join(cells)) for cells in columns]


def _marks(cells: list[str], kinds: Kinds, is_header: bool) -> dict[int, str]:
    """No row of data has text where values belong. A title is known by its first cell: the rest may vary."""
    worded = [place for place in kinds if place < len(cells) and _kind(cells[place]) is CellKind.TEXT]
    if worded[:1] == [0] and not is_header:
        return {0: cells[0]}
    return dict(enumerate(trimmed(cells))) if worded else {}


def _counts_columns(rows: Sequence[Record], first: int) -> bool:
    """Whether a row is the `0,1,2` that pandas writes for unnamed columns."""
    cells = rows[first].cells
    labels = cells if cells[0] else cells[1:]
    if first > 0 or len(rows) < 2 or len(cells) < 2 or labels != [str(n) for n in range(len(labels))]:
        return False
    return not cells[0] or not any(cell.lstrip("-").isdigit() for cell in rows[1].cells)


def _names_columns(cells: list[str], kinds: Kinds) -> bool:
    if names_time(cells[0]) or names_row_number(cells[0]):
        return not any(kind_of(cell) is CellKind.TIME for cell in cells)
    found = Counter(_kind(cells[place]) for place in kinds if place < len(cells))
    if not found:
        return not any(_kind(cell) in VALUES for cell in cells)
    return found[CellKind.TEXT] > found[CellKind.NUMBER] and not found[CellKind.TIME]


def _is_faulty_data(cells: list[str], least_width: int) -> bool:
    return len(trimmed(cells)) >= max(least_width, 2) or all(
        _kind(cell) is not CellKind.TEXT for cell in cells
    )


def _header_score(cells: list[str], filled: int) -> tuple[bool, int, bool, bool]:
    is_phrase = len(cells) == 1 and " " in cells[0]
    return len(trimmed(cells)) <= filled, len(set(cells) - {""}), any(map(names_time, cells)), not is_phrase


def _is_units(cells: list[str], kinds: Kinds) -> bool:
    bracketed = all(re.fullmatch(r"[\[(].*[\])]|", cell) for cell in cells)
    return bracketed or (len(kinds) > 1 and not any(kind_of(cell) in VALUES for cell in cells))
