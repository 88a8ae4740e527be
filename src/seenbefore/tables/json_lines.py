"""JSON Lines: an object or an array on each line."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from seenbefore._utils.errors import InputError
from seenbefore.io.cells import quoted
from seenbefore.tables.lines import LONG_LINE, LONG_LINE_FAULT, Chunk, Lines, count
from seenbefore.tables.names import find, matching, require_few_columns
from seenbefore.tables.options import TableOptions
from seenbefore.tables.source import Batch, Source, TooLittleError, column_of, text_frame


class _Number(str):
    """A JSON number, as it was spelled."""


_MOST_LATER_KEYS = 512  # A feed whose keys never repeat must not fill the memory.
_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number)


def is_json(head: Chunk) -> bool:
    """Whether the text opens like JSON, if need be after a stray line or one that was joined halfway."""
    at_once = rb'\s*(?:\{\s*["}]|\[\s*(?:[{\[]|[-\d"ntfN][^\n]*\][ \t]*\n))'
    soon = rb'(?:[^\n]*\n){1,2}\{ ?"[^\n]*\}[ \t]*\n'
    return any(re.match(opening, head.data) for opening in (at_once, soon))


class JsonLines(Source):
    format = "jsonl"

    def __init__(self, lines: Lines) -> None:
        super().__init__()
        self._lines, self.live, self.encoding_notes = lines, lines.live, lines.notes
        if re.match(rb"\s*(?:\[\s*[{\[]|\{[ \t]*\n)", lines.head.data):
            raise InputError("it is one JSON document, not JSON Lines; `jq -c '.[]'` converts a list")
        self.names = []
        self._text_keys: set[str] = set()
        self._room = _MOST_LATER_KEYS
        self._array_width: int | None = None
        self._learn_keys(Chunk(b"\n".join(lines.head.data.split(b"\n", 100)[:100]) + b"\n", 1))
        for chunk in [lines.head] if self.live else lines.chunks():
            if self._in_bulk(chunk) is None:
                self._learn_keys(chunk)
        if not self.names:
            raise TooLittleError("no line is a JSON object or array with anything in it")

    def await_keys(self, options: TableOptions) -> None:
        """A feed's first lines may lack some keys. If they have none of those asked for, it is a typo."""
        if options.columns and not any(matching(name, self.names) for name in options.columns):
            find(options.columns[0], self.names)
        goes_on = not options.columns and not set(options.known.channels).isdisjoint(self.names)
        keys = [*options.columns, *options.ignore, *(options.known.channels if goes_on else ())]
        awaited = [key for key in dict.fromkeys(keys) if not matching(key, self.names)]
        self.names += awaited
        self.notes += [f"No line has had the key {quoted(key)} so far." for key in awaited]

    @property
    def progress(self) -> float | None:
        return self._lines.progress

    def rows(self) -> Iterator[Batch]:
        for chunk in self._lines.chunks():
            rows = None if self.live and chunk.is_short else self._in_bulk(chunk)
            yield rows or self._line_by_line(chunk)

    def as_given(self, cells: pl.DataFrame, name: str) -> pl.Series:
        column = column_of(cells, name)
        if name not in self._text_keys:
            for dtype in (pl.Int64, pl.Float64):
                numbers = column.cast(dtype, strict=False)
                # A float would round a long integer.
                exact = dtype is pl.Int64 or not column.str.contains(r"^-?\d{16,}$").any()
                if exact and numbers.null_count() == column.null_count():
                    return numbers
        return column

    def _learn_keys(self, chunk: Chunk) -> None:
        keys = dict.fromkeys(self.names)
        for line in filter(str.strip, chunk.lines()):
            record = self._record(line)
            if isinstance(record, dict):
                keys.update(dict.fromkeys(record))
                self._text_keys.update(key for key, cell in record.items() if type(cell) is str)
                require_few_columns(len(keys))
        self.names = list(keys)

    def _record(self, line: str) -> dict[str, str | None] | str:
        """A line's cells by name, or what is wrong with it."""
        if line == LONG_LINE:
            return LONG_LINE_FAULT
        try:
            value = _DECODER.decode(line)
            if isinstance(value, list):
                self._array_width = self._array_width or len(value)
                if len(value) != self._array_width:
                    return f"{len(value)} values where the table has {self._array_width}"
                value = {f"column_{place}": cell for place, cell in enumerate(value, 1)}
            return dict(_flattened(value)) if isinstance(value, dict) else "it is not a JSON object"
        except json.JSONDecodeError as error:
            return f"it is not valid JSON ({error.msg.removesuffix(' at')} at character {error.colno})"
        except (RecursionError, UnicodeError):
            return "it is nested too deeply, or holds an escape that is no character"

    def _in_bulk(self, chunk: Chunk) -> Batch | None:
        """Read a chunk with Polars, or give None if it holds anything that needs a look at each line."""
        data = chunk.data
        if not self.names or any(mark in data for mark in (b"[", b" :", b"\t:")):
            return None
        try:
            cells = pl.read_ndjson(data, schema=dict.fromkeys(self.names, pl.String))
        except pl.exceptions.PolarsError:
            return None
        # Polars passes over unknown keys in silence, so every key has to be accounted for.
        known = sum(len(column) - column.null_count() for column in cells)
        if b"null" in data:
            known += sum(
                data.count(f'"{name}":{gap}null'.encode()) for name in self.names for gap in ("", " ")
            )
        if not cells.height == count(data, "\n") == count(data, "{") or data.count(b'":') != known:
            return None
        return Batch(cells, np.arange(chunk.first_line, chunk.first_line + cells.height))

    def _line_by_line(self, chunk: Chunk) -> Batch:
        records: list[dict[str, str | None]] = []
        lines, faults, notices = [], {}, []
        known = set(self.names)
        for number, line in enumerate(chunk.lines(), chunk.first_line):
            if not line.strip():
                continue
            record = self._record(line)
            if isinstance(record, str):
                faults[len(records)], record = record, {}
            for key in (key for key in record if key not in known and self._room >= 0):
                if self._room:
                    known.add(key)
                    self.names = [*self.names, key]
                else:
                    notices.append(f"line {number}: there are too many keys, so new ones are left out")
                self._room -= 1
            records.append(record)
            lines.append(number)
        table = [[record.get(name) for name in self.names] for record in records]
        return Batch(text_frame(table, self.names), np.array(lines, np.int64), faults, notices)


def _flattened(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    """Cells as text, with nested objects under names like `motor.current`."""
    for key, cell in value.items():
        if isinstance(cell, dict):
            yield from _flattened(cell, f"{prefix}{key}.")
        else:
            text = cell if cell is None or isinstance(cell, str) else json.dumps(cell)
            f"{key}{text}".encode()  # Refuses half of a surrogate pair, which Polars cannot hold.
            yield prefix + key, text
