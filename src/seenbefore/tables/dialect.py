"""Which character separates the cells of a text table, and splitting lines at it."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seenbefore._utils.limits import MAX_LINE_BYTES
from seenbefore.io.cells import CellKind, is_value, kind_of, unit_of

WHITESPACE = " "
NO_SEPARATOR = "\x1f"  # For a table of one column: a control character that text does not hold.
SEPARATORS = "\t;|,"
OPEN_QUOTE = "a quotation mark is never closed"

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


class Record(NamedTuple):
    line: int
    cells: list[str]
    fault: str | None = None


def split(lines: Sequence[str], separator: str, first_line: int = 1, *, live: bool) -> Iterator[Record]:
    """Split lines into stripped cells. On a live feed a stray quote must not swallow the lines after it."""
    if live and len(lines) > 1:
        for number, line in enumerate(lines, first_line):
            yield from split([line], separator, number, live=False)
        return
    if separator == WHITESPACE:
        lines = [line.strip(" \t").replace("\t", " ") for line in lines]
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    while (done := reader.line_num) < len(lines):
        try:
            yield Record(first_line + done, [cell.strip() for cell in next(reader)])
        except csv.Error as error:
            trimmed = re.sub(f'" +(?={re.escape(separator)}|$)', '"', lines[done])
            if "end of data" in str(error):
                yield Record(first_line + done, [], OPEN_QUOTE)
            elif trimmed != lines[done] and reader.line_num == done + 1:  # Spaces after a quoted cell.
                yield from split([trimmed], separator, first_line + done, live=False)
            else:
                yield Record(first_line + done, [], "text follows a closing quotation mark")


def is_comment(line: str) -> bool:
    """Whether a line is a remark or InfluxDB's annotation. `#N/A`, `#12` and a column named `#` are cells."""
    return re.match(r"#(?:$|[ #]|[^\W\d][^,;\t|/!?]*$|(?:group|datatype|default)[,;\t|])", line) is not None


def find_separator(lines: Sequence[str]) -> str:
    """The separator that sets numbers or times apart in most lines. Titles and headers hold few."""
    lines = [line for line in lines if line.strip() and not is_comment(line)]
    shares = {mark: [_share_of_values(line, mark) for line in lines] for mark in SEPARATORS}
    votes = {mark: sum(map(bool, shares[mark])) for mark in SEPARATORS}
    most, spaced = max(votes.values()), sum(map(_is_spaced, lines))
    if not (most or spaced) or _is_one_column(lines):
        return NO_SEPARATOR
    if spaced > most or (spaced == most and not votes["\t"]):
        return WHITESPACE
    rivals = [mark for mark in SEPARATORS if 2 * votes[mark] > most]
    header = ["", *lines][min(list(map(bool, shares[mark])).index(True) for mark in rivals)]
    return max(rivals, key=lambda mark: (mark in header, sum(shares[mark])))


def cells_of(line: str, separator: str) -> list[str]:
    return next(split([line], separator, live=False)).cells


def _share_of_values(line: str, separator: str) -> float:
    """The share of a line's text that is in values, or 0 if the separator does not split it."""
    cells = cells_of(line, separator) if separator in line or separator == WHITESPACE else []
    values = [cell for cell in cells if cell and (kind_of(cell) is not CellKind.TEXT or unit_of(cell))]
    return len("".join(values)) / len("".join(cells)) if values and len(cells) > 1 else 0


def _is_spaced(line: str) -> bool:
    # Amid spaces, a comma can only be a decimal mark.
    is_clear = not re.search("[,;|]", line) or all(map(is_value, cells_of(line, WHITESPACE)))
    is_clear &= not re.search(r":\d\d,\S*\s*$", line)  # But `07:40:00,123` may be a time and its value.
    return is_clear and _share_of_values(line, WHITESPACE) > 0


def _is_one_column(lines: Sequence[str]) -> bool:
    """Whether most lines are one number each. `1,5` is one only below a header of one cell."""
    measures = [place for place, line in enumerate(lines) if unit_of(line.strip('"'))]
    if 2 * len(measures) >= len(lines) and measures[0]:  # `20 W` is two cells only below two names.
        names, first = lines[measures[0] - 1 : measures[0] + 1]
        is_named_apart = len(names.split()) == len(first.split()) > 1 and names[-1] not in ")]"
        return not (is_named_apart or re.search("[,;\t|]", names))
    numbers = [line for line in lines if kind_of(line.strip('"')) is CellKind.NUMBER]
    header = lines[0]
    is_split = re.search("[,;\t|]", header) is not None
    if 2 * sum(not re.search("[, ]", line.strip()) for line in numbers) > len(lines):
        return not is_split or any(_share_of_values(header, mark) for mark in SEPARATORS)
    if 2 * len(numbers) < len(lines) or is_value(header) or is_split:
        return False
    return len(header.split()) == 1 or not any(" " in line.strip() for line in numbers)
