"""CSV, TSV and whitespace-separated text."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from seenbefore._utils.limits import MAX_LINE_BYTES
from seenbefore.io.cells import is_value
from seenbefore.tables import dialect
from seenbefore.tables.dialect import NO_SEPARATOR, OPEN_QUOTE, WHITESPACE, Record
from seenbefore.tables.headers import Headers, under_first_header
from seenbefore.tables.layout import find_layout
from seenbefore.tables.lines import LONG_LINE, LONG_LINE_FAULT, Chunk, Lines, count, with_blanks_as_missing
from seenbefore.tables.names import require_few_columns
from seenbefore.tables.options import TableOptions
from seenbefore.tables.source import Batch, Source, TooLittleError

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 50_000
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # What Python strips. Polars strips fewer.


class Delimited(Source):
    separator: str

    def __init__(self, lines: Lines, options: TableOptions) -> None:
        super().__init__()
        self._lines, self.live = lines, lines.live
        sample = _sample(lines.head)
        self.separator = options.separator or dialect.find_separator(sample)
        self.format = "tsv" if self.separator == "\t" else "csv"
        records = list(self._split(sample, lines.head.first_line))
        require_few_columns(max((len(record.cells) for record in records), default=0))
        self._layout = layout = find_layout(under_first_header(records), options, self._remark(sample))
        self.names, self.has_row_names = layout.names, layout.has_row_names
        self.notes, self.encoding_notes = layout.notes, lines.notes
        if lines.can_wait and self._is_doubtful(records):
            raise TooLittleError("its first lines disagree about the columns")

    @property
    def progress(self) -> float | None:
        return self._lines.progress

    def rows(self) -> Iterator[Batch]:
        unclosed = None  # The lines from a quoted cell that goes on in the next chunk.
        headers = Headers(self._layout)
        chunks = (chunk.from_line(self._layout.first_line) for chunk in self._lines.chunks())
        for chunk in with_blanks_as_missing(chunks, live=self.live) if len(self.names) == 1 else chunks:
            if unclosed is not None:
                chunk, unclosed = Chunk(unclosed.data + chunk.data, unclosed.first_line), None
            rows = None if self.live and chunk.is_short else self._in_bulk(chunk, headers)
            if rows is None:
                records = list(self._split(chunk.lines(), chunk.first_line))
                if not self.live and records and records[-1].fault == OPEN_QUOTE:
                    unclosed = chunk.from_line(records.pop().line)
                yield from headers.rows(records)
            else:
                yield headers.in_full(rows)
            if unclosed is not None and len(unclosed.data) > MAX_LINE_BYTES:
                break
        if unclosed is not None:
            yield from headers.rows([Record(unclosed.first_line, [], OPEN_QUOTE)])

    def _split(self, lines: list[str], first_line: int) -> Iterator[Record]:
        content = ["" if dialect.is_comment(line) else line for line in lines]
        if first_line == 1 and content and re.fullmatch("sep=.", content[0]):  # A hint for Excel.
            content[0] = ""
        for record in dialect.split(content, self.separator, first_line, live=self.live):
            yield Record(record.line, [], LONG_LINE_FAULT) if record.cells == [LONG_LINE] else record

    def _remark(self, sample: list[str]) -> list[str]:
        """The cells of the last opening comment, where NumPy and gnuplot put a header."""
        remark = ""
        for line in filter(str.strip, sample):
            if not dialect.is_comment(line):
                break
            remark = line.lstrip("# ")
        return dialect.cells_of(remark, self.separator)

    def _is_doubtful(self, records: list[Record]) -> bool:
        """Whether a live feed's few lines may be a header and a garbled row, or titles and no data."""
        layout = self._layout
        data = [record for record in records if record.line >= layout.first_line and any(record.cells)]
        if layout.has_header:
            unsplit = self.separator == NO_SEPARATOR and re.search("[,;\t|]", layout.names[0])
            return len(data) <= 3 and (bool(unsplit) or all(layout.fit(row.cells) is None for row in data))
        values = [sum(map(is_value, row.cells)) for row in data]
        if len(data) != 1:  # The first may be a title with a number in it, above names and units.
            return len(data) <= 6 and len(layout.names) > 2 and 0 in values
        worded = self.separator == WHITESPACE and data[0].cells[0][:1].isalpha()
        return worded or bool(layout.notes) or sum(map(bool, data[0].cells)) > 2 * values[0] + 2

    def _in_bulk(self, chunk: Chunk, headers: Headers) -> Batch | None:
        """Split a chunk with Polars, or give None if it holds anything that needs a look at each line."""
        data, separator, width, names = chunk.data, self.separator, headers.layout.width, headers.layout.names
        quotes = count(data, '"')
        commented = b"#" in data and any(map(dialect.is_comment, re.findall("(?m)^#.*", data.decode())))
        if not data or quotes % 2 or commented or data.startswith(LONG_LINE.encode()):
            return None
        if separator == WHITESPACE and (data := _single_spaced(data)) != chunk.data and quotes:
            return None
        places = [str(place) for place in range(width)]
        try:
            # A header of our own, since Polars would take the width from the first line.
            header = f"{separator.join(places)}\n".encode()
            cells = pl.read_csv(header + data, separator=separator, schema=dict.fromkeys(places, pl.String))
        except pl.exceptions.PolarsError:
            return None

        # Polars pads short lines in silence, so every separator has to be accounted for.
        lengths = np.diff(np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")), prepend=-1)
        separators = count(data, separator)
        if quotes:
            every = pl.concat(cells.get_columns())
            if every.str.contains('"', literal=True).any():
                return None
            separators -= int(every.str.count_matches(separator, literal=True).sum())
        if cells.height != len(lengths) or separators != (width - 1) * np.count_nonzero(lengths > 1):
            return None

        if quotes or _may_be_padded(data, separator):
            cells = cells.select(pl.all().str.strip_chars(_SPACES).replace("", None))
        if any(column.null_count() < len(column) for column in cells.get_columns()[len(names) :]):
            return None
        firsts = (next(mark for mark in marks.items() if mark[1]) for marks in self._layout.repeats)
        if any(place < width and (cells[:, place] == cell).any() for place, cell in firsts):
            return None
        if headers.may_be_among(cells):
            return None
        cells = cells[:, : len(names)]
        lines = np.arange(chunk.first_line, chunk.first_line + cells.height)
        if all(column.has_nulls() for column in cells):
            filled = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            cells, lines = cells.filter(filled), lines[filled.to_numpy()]
        cells.columns = names
        return Batch(cells, lines)


def _sample(head: Chunk) -> list[str]:
    """The first lines: enough to get past any titles, and few enough to study one by one."""
    sample = []
    lines = characters = 0
    for line in head.lines():
        sample.append(line)
        if line.strip() and not dialect.is_comment(line):
            lines, characters = lines + 1, characters + len(line)
        if lines >= _SAMPLE_LINES or (lines >= 10 and characters > _SAMPLE_CHARACTERS):
            break
    return sample


def _may_be_padded(data: bytes, separator: str) -> bool:
    """Whether a cell may start or end in white space. Asking is quicker than stripping every cell."""
    codes, edges = np.frombuffer(data, np.uint8), (ord(separator), ord("\n"))
    spaces = np.flatnonzero(codes <= ord(" "))
    spaces = spaces[~np.isin(codes[spaces], edges)]
    # The data end in a line feed, which also stands before the first byte.
    return not data.isascii() or bool(np.isin([codes[spaces - 1], codes[spaces + 1]], edges).any())


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b"\n ", b"\n").replace(b" \n", b"\n").removeprefix(b" ")
