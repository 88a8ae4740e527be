"""One sheet of an xlsx workbook."""

import zipfile
from collections.abc import Iterator, Sequence
from itertools import dropwhile, groupby, islice
from typing import BinaryIO

import python_calamine as calamine

from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_WORKBOOK_BYTES
from seenbefore.io.cells import quoted
from seenbefore.tables.dialect import Record
from seenbefore.tables.layout import find_layout
from seenbefore.tables.names import listed, matching
from seenbefore.tables.options import TableOptions
from seenbefore.tables.source import Batch, Source, TooLittleError

_BATCH_CELLS = 200_000


class Workbook(Source):
    format = "xlsx"
    unit = "row"

    def __init__(self, file: BinaryIO, options: TableOptions) -> None:
        super().__init__()
        self._done = 0
        try:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(f"unpacked, it passes the limit of {MAX_WORKBOOK_BYTES >> 20} MiB; use CSV")
            file.seek(0)
            self._choose_sheet(calamine.CalamineWorkbook.from_filelike(file), options)
        except (zipfile.BadZipFile, calamine.CalamineError) as error:
            raise InputError(f"it is a zip archive but no readable xlsx workbook ({error})") from None

    def _choose_sheet(self, book: calamine.CalamineWorkbook, options: TableOptions) -> None:
        """Take the sheet asked for, or the visible one with the longest table."""
        wanted = options.sheet
        visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
        names = visible if wanted is None else matching(wanted, book.sheet_names)
        if wanted is not None and not names:
            raise InputError(f"there is no sheet {quoted(wanted)}; the sheets are {listed(book.sheet_names)}")
        best = None
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if best is None or sheet.height > best[0].height:
                try:
                    best = sheet, find_layout(_head(islice(_records(sheet), options.skip, None)), options)
                except TooLittleError:
                    continue
        if best is None:
            raise InputError("no sheet has rows of numbers" if wanted is None else "the sheet has no numbers")
        self._sheet, self._layout = best
        self.names, self.has_row_names = self._layout.names, self._layout.has_row_names
        self.notes = list(self._layout.notes)
        if len(names) > 1:
            self.notes.append(f"Read the sheet {quoted(self._sheet.name)}; --sheet chooses another.")

    @property
    def progress(self) -> float:
        return min(self._done / (self._sheet.total_height + 1), 1.0)

    def rows(self) -> Iterator[Batch]:
        records: Iterator[Record] = islice(_records(self._sheet), self._layout.first_line - 1, None)
        if self._sheet.width == 1:  # An empty cell is then a missing value, as it would be beside others.
            records = (row if any(row.cells) else Record(row.line, [*row.cells[1:], "NA"]) for row in records)
        while batch := list(islice(records, max(_BATCH_CELLS // self._layout.width, 1))):
            self._done = batch[-1].line
            yield self._layout.rows(batch)


def _head(records: Iterator[Record]) -> list[Record]:
    """The first rows with content, and the first of each run of empty ones below them."""
    runs = groupby(dropwhile(lambda record: not any(record.cells), records), lambda record: any(record.cells))
    return list(
        islice((row for is_filled, run in runs for row in islice(run, None if is_filled else 1)), 200)
    )


def _records(sheet: calamine.CalamineSheet) -> Iterator[Record]:
    if sheet.height:
        rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        for number, row in enumerate(rows, 1):
            yield Record(number, [_text(cell) for cell in row])


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, calamine.CellError) else str(cell).strip()
