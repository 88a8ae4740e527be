"""Which character separates the cells of a text table, and splitting lines at it."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seenbefore.base.cells import Kind, is_value, kind_of
from seenbefore.base.errors import InputError
from seenbefore.base.limits import MAX_LINE_BYTES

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
        lines = [line.strip().replace("\t", " ") for line in lines]
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    while (done := reader.line_num) < len(lines):
        try:
            yield Record(first_line + done, [cell.strip() for cell in next(reader)])
        except csv.Error as error:
            trimmed = re.sub(f'" +(?=[{separator}]|$)', '"', lines[done])
            if "end of data" in str(error):
                yield Record(first_line + done, [], OPEN_QUOTE)
            elif trimmed != lines[done] and reader.line_num == done + 1:  # Spaces after a quoted cell.
                yield from split([trimmed], separator, first_line + done, live=False)
            else:
                yield Record(first_line + done, [], "text follows a closing quotation mark")


def is_comment(line: str) -> bool:
    """Whether a line is a remark. `#N/A`, `#12` and a column named `#` are cells."""
    return re.match(r"#(?:$|[ #]|[^\W\d][^,;\t|/!?]*$)", line) is not None


def find_separator(lines: Sequence[str]) -> str:
    """The separator that sets numbers or times apart in most lines. Titles and headers hold few."""
    lines = [line for line in lines if line.strip() and not is_comment(line)]
    votes = {
        separator: sum(separator in line and _splits_values(line, separator) for line in lines)
        for separator in SEPARATORS
    }
    most = max(votes.values())
    spaced = sum(map(_is_spaced, lines))
    if spaced > most or (spaced and spaced == most and not votes["\t"]):
        return NO_SEPARATOR if _is_one_column(lines) else WHITESPACE
    if most == 0 or _is_one_column(lines):
        return NO_SEPARATOR

    rivals = [separator for separator in SEPARATORS if 2 * votes[separator] > most]
    in_header = [separator for separator in rivals if separator in _header_of(lines, rivals)]
    rivals = in_header or rivals
    if len(rivals) == 1:
        return rivals[0]

    import clevercsv  # Slow to import, and most files leave it nothing to decide.

    data = [line for line in lines[-20:] if any(_splits_values(line, separator) for separator in rivals)]
    sample = "\n".join(data[-max(20_000 // len(lines[-1]), 2) :] or lines)
    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=rivals)
    except clevercsv.Error as error:
        raise InputError(f"its separator cannot be told ({error})") from None
    return str(dialect.delimiter) if dialect and dialect.delimiter in rivals else rivals[0]


def _cells(line: str, separator: str) -> list[str]:
    return next(split([line], separator, live=False)).cells


def _splits_values(line: str, separator: str) -> bool:
    cells = _cells(line, separator)
    return len(cells) > 1 and any(cell and kind_of(cell) is not Kind.TEXT for cell in cells)


def _is_spaced(line: str) -> bool:
    if not _splits_values(line, WHITESPACE):
        return False
    # Amid spaces, a comma can only be a decimal mark.
    return not re.search("[,;|]", line) or all(map(is_value, _cells(line, WHITESPACE)))


def _header_of(lines: Sequence[str], separators: Sequence[str]) -> str:
    """The last line with no value in it, before the lines that have some."""
    header = ""
    for line in lines:
        if any(_splits_values(line, separator) for separator in separators):
            break
        header = line
    return header


def _is_one_column(lines: Sequence[str]) -> bool:
    """Whether most lines are one number each. `1,5` is one only below a header of one cell."""
    numbers = [line for line in lines if kind_of(line.strip('"')) is Kind.NUMBER]
    if 2 * sum(not re.search("[, ]", line.strip()) for line in numbers) > len(lines):
        return not re.search("[,;\t|]", _header_of(lines[:1], SEPARATORS))
    header = lines[0]
    if 2 * len(numbers) < len(lines) or is_value(header) or re.search("[,;\t|]", header):
        return False
    return len(header.split()) == 1 or not any(" " in line.strip() for line in numbers)
