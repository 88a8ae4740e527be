"""Where the header and the data are among the first rows of a text table or a sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from seenbefore.base.cells import VALUES, Kind, kind_of, meant_as_number
from seenbefore.base.column_names import names_row_number, names_time
from seenbefore.tables.dialect import Record
from seenbefore.tables.names import unique_names
from seenbefore.tables.source import TooLittleError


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

    def fit(self, cells: list[str]) -> list[str] | None:
        """A row's cells, one for each name, or None if it has too few or too many."""
        count = len(self.names)
        return None if len(cells) < count or any(cells[count:]) else cells[:count]

    def misfit(self, cells: list[str]) -> str:
        count = len(cells) if len(cells) < len(self.names) else len(_trimmed(cells))
        return f"{count} {'cell' if count == 1 else 'cells'} where the table has {len(self.names)}"


def find_layout(records: Sequence[Record], remark: Sequence[str] = ()) -> Layout:
    """Lay out a table from its first records. `remark`, a comment above them, may serve as the header."""
    rows = [record for record in records if any(record.cells)]
    body = _body(rows)
    if not body:
        raise TooLittleError("it has no rows of numbers" if len(rows) > 1 else "it has no rows of data")
    # The later rows are clear of titles. Among a few rows, the one above them breaks a tie.
    body = body[-max(len(body) // 2, 5) :]
    widths = Counter(len(row.cells) for row in body)
    above_body = len(rows[max(rows.index(body[0]) - 1, 0)].cells)
    width = max(widths, key=lambda width: (widths[width], width == above_body, width))
    body = [row for row in body if len(row.cells) == width]
    kinds = _value_columns(body)
    filled = max(len(_trimmed(row.cells)) for row in body)

    first = next((place for place, row in enumerate(rows) if _is_typical(row, kinds, filled)), len(rows) - 1)
    row_names = _could_be_row_names([row.cells[0] for row in body])
    header, start = _find_header(rows, first, kinds, filled - row_names)
    if header is not None:
        cells = _trimmed(rows[header].cells)
        if row_names and len(rows[header].cells) == filled - 1:
            cells = ["", *cells]  # R leaves the name of its row names out.
        cells += [""] * (min(filled, len(rows[header].cells)) - len(cells))
    else:
        cells = list(remark) if len(remark) == filled else [""] * filled

    # Faulty lines just below the header are data too, and must be met as such.
    above = rows[start - 1].line if start else 0
    first_line = next(r.line for r in records if r.line > above and (r.fault or any(r.cells)))
    passed = [row.line for place, row in enumerate(rows[:start]) if place != header]
    return Layout(
        names=unique_names(cells),
        first_line=first_line,
        width=max(width, len(cells)),
        has_header=header is not None,
        has_row_names=header is not None and len(cells) > 1 and not cells[0],
        notes=[f"Left out above the data: {_lines(passed)}."] if passed else [],
    )


def _lines(numbers: Sequence[int]) -> str:
    if len(numbers) == 1:
        return f"line {numbers[0]}"
    return "lines " + (", ".join(map(str, numbers)) if len(numbers) < 6 else f"{numbers[0]} to {numbers[-1]}")


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((place for place, cell in enumerate(cells, 1) if cell), default=0)]


def _kind(cell: str) -> Kind:
    return Kind.NUMBER if meant_as_number(cell) else kind_of(cell)


def _body(rows: Sequence[Record]) -> list[Record]:
    """The rows that hold a value, or say that one is missing."""
    body = [row for row in rows if any(cell and _kind(cell) is not Kind.TEXT for cell in row.cells)]
    if body and body[0] is rows[0]:
        cells = rows[0].cells
        if names_time(cells[0]) or (len(rows) == 1 and not any(_kind(cell) in VALUES for cell in cells)):
            return body[1:]
    return body


def _value_columns(body: Sequence[Record]) -> dict[int, Kind]:
    """The places of the columns that hold numbers or times, with their kinds."""
    kinds: dict[int, Kind] = {}
    for place, column in enumerate(zip(*(row.cells for row in body), strict=True)):
        counts = Counter(_kind(cell) for cell in column if cell)
        kind = max((*VALUES, Kind.TEXT), key=lambda kind: counts[kind])
        if counts and kind is not Kind.TEXT:
            kinds[place] = kind
    return kinds


def _is_typical(row: Record, kinds: dict[int, Kind], filled: int) -> bool:
    if len(row.cells) < filled or not any(row.cells[place] for place in kinds):
        return False
    if _is_dashes(row.cells, kinds):
        return False
    return all(_kind(row.cells[place]) in (kind, Kind.MISSING) for place, kind in kinds.items())


def _is_dashes(cells: list[str], kinds: dict[int, Kind]) -> bool:
    """Whether a row gives no unit for any column. As data, it would lack even its time."""
    return set(cells) <= {"-", ""} and Kind.TIME in kinds.values()


def _could_be_row_names(column: Sequence[str]) -> bool:
    if len(column) < 3:
        return False
    if all(cell.isascii() and cell.isdigit() and len(cell) < 19 for cell in column):
        return all(int(earlier) < int(later) for earlier, later in pairwise(column))
    return len(set(column)) == len(column) and all(kind_of(cell) is Kind.TEXT for cell in column)


def _find_header(
    rows: Sequence[Record], first: int, kinds: dict[int, Kind], least_width: int
) -> tuple[int | None, int]:
    """The places of the header and of the first row of data, given the first typical row."""
    if _counts_columns(rows, first):
        return first, first + 1
    above = range(first)
    naming = [place for place in above if _names_columns(rows[place].cells, kinds)]
    # A lone cell above a wider table is a title.
    naming = [place for place in naming if len(_trimmed(rows[place].cells)) >= min(least_width, 2)]
    if not naming:
        data = (place for place in above if _is_faulty_data(rows[place].cells, least_width))
        return None, next(data, first)

    # Group names, column names and units stand on adjoining lines. The names tell most columns apart.
    run = [naming.pop()]
    while naming and rows[naming[-1]].line == rows[run[0]].line - 1:
        run.insert(0, naming.pop())
    header = max(run, key=lambda place: _merit(rows[place].cells))
    # Below the header, text in a single cell is more likely a bad value than a row of units.
    below = [place for place in run if place > header and len(rows[place].cells) == len(rows[header].cells)]
    units = [place for place in below if _is_units(rows[place].cells, kinds)]
    units += [place for place in range(header + 1, first)[:1] if _is_dashes(rows[place].cells, kinds)]
    return header, max([header, *units]) + 1


def _counts_columns(rows: Sequence[Record], first: int) -> bool:
    """Whether a row is the `0,1,2` that pandas writes for unnamed columns."""
    cells = rows[first].cells
    labels = cells if cells[0] else cells[1:]
    if first > 0 or len(rows) < 2 or len(cells) < 2 or labels != [str(n) for n in range(len(labels))]:
        return False
    return not cells[0] or not any(cell.lstrip("-").isdigit() for cell in rows[1].cells)


def _names_columns(cells: list[str], kinds: dict[int, Kind]) -> bool:
    if names_time(cells[0]) or names_row_number(cells[0]):
        return not any(kind_of(cell) is Kind.TIME for cell in cells)
    found = Counter(_kind(cells[place]) for place in kinds if place < len(cells))
    if not found:
        return not any(_kind(cell) in VALUES for cell in cells)
    return found[Kind.TEXT] > found[Kind.NUMBER] and not found[Kind.TIME]


def _is_faulty_data(cells: list[str], least_width: int) -> bool:
    return len(_trimmed(cells)) >= max(least_width, 2) or all(_kind(cell) is not Kind.TEXT for cell in cells)


def _merit(cells: list[str]) -> tuple[int, bool, bool]:
    is_phrase = len(cells) == 1 and " " in cells[0]
    return len(set(cells) - {""}), any(map(names_time, cells)), not is_phrase


def _is_units(cells: list[str], kinds: dict[int, Kind]) -> bool:
    bracketed = all(re.fullmatch(r"[\[(].*[\])]|", cell) for cell in cells)
    return bracketed or (len(kinds) > 1 and not any(kind_of(cell) in VALUES for cell in cells))
