"""An open table, read in blocks of numbers."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.files import scratch_file
from seenbefore._utils.limits import MAX_CHANNELS
from seenbefore.io.arrays import padded
from seenbefore.io.cells import quoted
from seenbefore.io.column_roles import Role
from seenbefore.tables.columns import BlendDetector, Selection, role_of_late
from seenbefore.tables.options import Heading, TableOptions
from seenbefore.tables.source import Batch, Source, column_of
from seenbefore.tables.values import ChannelReader

Report: TypeAlias = Callable[[str], object]

_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_TRIAL_ROWS = 100  # How long a live feed's text columns are watched for numbers.


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a table: their channels, and their times and keys if it has any.

    Example:
        >>> block = Block(np.array([[1.5, 20.0], [1.6, 21.0]]), pl.Series(["10:00", "10:01"]), None)
        >>> len(block), block.reversed().times.to_list()
        (2, ['10:01', '10:00'])
    """

    values: Floats
    """C-contiguous, a row for each row and a column for each channel. NaN is missing."""
    times: pl.Series | None
    keys: pl.Series | None
    """With several columns of keys, a struct that has a field for each."""
    heading: Heading = field(default_factory=Heading)
    """A later block may have more channels, at the end."""

    def __len__(self) -> int:
        return len(self.values)

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        def column(parts: list[Any]) -> pl.Series | None:
            return None if parts[0] is None else pl.concat(parts, how="vertical", rechunk=True)

        if len(blocks) == 1:
            return blocks[0]
        values, start = np.full((sum(map(len, blocks)), blocks[-1].values.shape[1]), np.nan), 0
        for block in blocks:  # Channels may have joined on the way.
            values[start : (start := start + len(block)), : block.values.shape[1]] = block.values
        times, keys = column([one.times for one in blocks]), column([one.keys for one in blocks])
        return cls(values, times, keys, blocks[-1].heading)

    def reversed(self) -> Self:
        times, keys = (None if part is None else part.reverse() for part in (self.times, self.keys))
        return type(self)(self.values[::-1].copy(), times, keys, self.heading)

    def to_bytes(self) -> bytes:
        """In Arrow's stream format, which keeps the types of times and keys. The heading is left out."""
        parts = {"values": pl.Series(self.values), "times": self.times, "keys": self.keys}
        frame = pl.DataFrame({name: part for name, part in parts.items() if part is not None})
        return frame.write_ipc_stream(None).getvalue()

    @classmethod
    def from_bytes(cls, data: bytes, heading: Heading) -> Self:
        frame = pl.read_ipc_stream(data)
        times, keys = (frame.get_column(part, default=None) for part in ("times", "keys"))
        return cls(np.array(frame["values"].to_numpy(), order="C"), times, keys, heading)


class Table:
    """An open input. `open_table` makes one.

    Example:
        >>> from pathlib import Path
        >>> from seenbefore.tables import open_table
        >>> _ = Path("boiler.csv").write_text("time,flow,note\\n10:00,1.5,ok\\n10:01,1.7,ok\\n")
        >>> with open_table("boiler.csv") as table:
        ...     print(table.channels, table.time, table.skipped)
        ...     print([block.values.tolist() for block in table.blocks()])
        ['flow'] time {'note': 'text'}
        [[[1.5], [1.7]]]
    """

    def __init__(
        self, label: str, source: Source, selection: Selection, options: TableOptions, report: Report | None
    ) -> None:
        self._reader = ChannelReader(selection.channels, source, options)
        self.channels, self.time, self.key_columns = self._reader.channels, selection.time, selection.keys
        self.by = ", ".join(selection.keys) or None
        self.skipped = dict(selection.skipped)
        """The columns left out, each with the reason."""
        self.format, self.live = source.format, source.live
        self.progress: float | None = None if source.live else 0.0
        """The share of the input that the blocks so far cover, or None on a live feed."""
        self.label, self._source, self._selection, self._report = label, source, selection, report
        self._options = options
        self._blends = BlendDetector(selection)
        self._first_width = len(self.channels)
        self._width = self._watched = len(source.names)
        # What a live feed's first lines suggested, and later ones may disprove.
        self._guessed = dict(selection.roles) if source.live and not options.columns else {}
        self._unfilled = {name for name, role in self._guessed.items() if role is Role.EMPTY}
        self._rows_read = 0

    @property
    def notes(self) -> list[str]:
        """Sentences on anything else that was left out or chosen."""
        return self._source.encoding_notes + self._source.notes + self._selection.notes

    @property
    def heading(self) -> Heading:
        """So far. A column that is only empty may yet be a channel."""
        left_out = tuple(name for name, reason in self.skipped.items() if reason != Role.EMPTY.value)
        return Heading(tuple(self.channels), dict(self._reader.vocabularies), left_out)

    def blocks(self) -> Iterator[Block]:
        """The rows in order, once. No block is empty."""
        with labelled(self.label):
            yield from self._backwards() if self._options.reverse else self._forwards()

    def _forwards(self) -> Iterator[Block]:
        for rows in self._source.rows():
            self.progress = self._source.progress
            self._tell(rows.notices)
            if rows.cells.height:
                self._take_late_columns(rows.cells)
                values = self.values(rows)
                self._blends.check(rows.cells[:, : self._watched], values[:, : self._first_width])
                times = self._selection.times(rows.cells)
                if self.time and len(self._selection.timing) == 1:
                    times = self._source.as_given(rows.cells, self.time)
                yield Block(values, times, self._keys(rows.cells), self.heading)

    def _take_late_columns(self, cells: pl.DataFrame) -> None:
        for name in cells.columns[self._width :]:
            role = role_of_late(name, cells, self._options)
            if role in (Role.CHANNEL, Role.EMPTY) and len(self.channels) < MAX_CHANNELS:
                self._reader.add(name)
                if role is Role.EMPTY:
                    self._guessed[name] = role
                    self._unfilled.add(name)
                continue
            self.skipped[name] = (Role.CHANNEL if role is Role.EMPTY else role).value
            if role not in (Role.IGNORED, Role.UNASKED, Role.LEFT_OUT_BEFORE):
                self._tell([f"column {quoted(name)} is new, and is left out as {self.skipped[name]}"])
        self._width = max(self._width, cells.width)

    def _keys(self, cells: pl.DataFrame) -> pl.Series | None:
        keys = {str(place): self._source.as_given(cells, name) for place, name in enumerate(self.key_columns)}
        return pl.DataFrame(keys).to_struct() if len(keys) > 1 else keys.get("0")

    def _backwards(self) -> Iterator[Block]:
        """Park the blocks on disk, so that memory stays flat, and bring them back last first."""
        with scratch_file() as parked:
            spans = [(parked.tell(), parked.write(one.to_bytes())) for one in self._forwards()]
            for done, (start, size) in enumerate(reversed(spans), 1):
                parked.seek(start)
                self.progress = done / len(spans)
                # The channels and words that came last are now there from the start.
                block = Block.from_bytes(parked.read(size), self.heading).reversed()
                yield replace(block, values=padded(block.values, len(self.channels)))

    def values(self, rows: Batch) -> Floats:
        """The channels of these rows as numbers."""
        values, bad_cells = self._reader.read(rows.cells)
        unit = self._source.unit
        faults = {row: f"{unit} {rows.lines[row]}: {fault}" for row, fault in rows.faults.items()}
        notices = self._recheck_guesses(rows, values)
        for row, name, problem in bad_cells:
            message = f"{unit} {rows.cell_lines.get(name, rows.lines)[row]}, column {quoted(name)}: {problem}"
            if name not in self._unfilled:
                faults.setdefault(row, message)
            elif self._guessed.pop(name, None):
                # A column of remarks that began empty must not cost every row that has a remark.
                notices.append(f"{message}; until this column holds a number, text in it counts as missing")
        if not self.live:
            faults = self._totals(rows) | faults
        if faults and (self._report is None or not self.live):
            raise InputError(faults[min(faults)])
        self._tell([*notices, *(f"{faults[row]}; the row counts as missing" for row in sorted(faults))])
        values[list(faults)] = np.nan
        return values

    def _tell(self, messages: list[str]) -> None:
        if self._report is not None:
            for message in messages:
                self._report(message)

    def _recheck_guesses(self, rows: Batch, values: Floats) -> list[str]:
        """Check what a live feed's first lines suggested about its columns against these rows."""
        self._unfilled = {
            name for name in self._unfilled if np.isnan(values[:, self.channels.index(name)]).all()
        }
        notices = []
        texts = [name for name, role in self._guessed.items() if role is Role.TEXT]
        for name in texts if self._rows_read < _TRIAL_ROWS else ():
            if 2 * column_of(rows.cells, name).cast(pl.Float64, strict=False).count() > len(values):
                del self._guessed[name]
                notices.append(
                    f"column {quoted(name)} began with text and is left out, but now holds numbers; "
                    "name it with --columns to track it"
                )
        self._rows_read += len(values)
        return notices

    def _totals(self, rows: Batch) -> dict[int, str]:
        """A spreadsheet's closing row of totals, which would pass for a wild last row."""
        last = rows.cells.height - 1
        for name in {self._source.names[0], self.time or self._source.names[0]} - {*self.key_columns}:
            column = column_of(rows.cells, name)
            label = column[last] if column.dtype == pl.String else None
            if label and _TOTAL.fullmatch(label) and (column == label).sum() == 1:
                place = f"{self._source.unit} {rows.lines[last]}"
                return {last: f"{place}: {quoted(label)} marks a row of totals, not of data; remove it"}
        return {}


@contextmanager
def labelled(label: str) -> Iterator[None]:
    """Say which input an error is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except BrokenPipeError:
        raise  # From reporting a malformed line, not from reading.
    except OSError as error:
        raise InputError(f"{error.filename or label}: {error.strerror or error}") from None
