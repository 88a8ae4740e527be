"""Opening a file or a pipe: its format, and then its columns."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from seenbefore._utils.errors import InputError
from seenbefore.io.column_roles import Role
from seenbefore.io.times.stamps import require_oldest_first
from seenbefore.tables.columns import Selection, choose_columns
from seenbefore.tables.delimited import Delimited
from seenbefore.tables.json_lines import JsonLines, is_json
from seenbefore.tables.lines import Lines
from seenbefore.tables.long.pivot import pivoted
from seenbefore.tables.options import TableOptions
from seenbefore.tables.parquet import Parquet
from seenbefore.tables.source import Source, TooLittleError, codes_of, column_of
from seenbefore.tables.table import Report, Table, labelled


@contextmanager
def open_table(
    source: str | os.PathLike[str], *, on_malformed: Report | None = None, **flags: Any
) -> Iterator[Table]:
    """Open a file, or standard input for `"-"`, and choose its columns. `flags` are `TableOptions`.

    Standard input and FIFOs are live: opening waits for the first line of data, and each block holds the
    lines that have arrived. There a malformed line becomes a missing row, and `on_malformed` gets a
    message about it. Without that callback, and in every file, it is an `InputError`.
    """
    path = os.fspath(source)
    label = "standard input" if path == "-" else path
    options = TableOptions(**flags)
    with ExitStack() as stack:
        with labelled(label):
            file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            live = path == "-" or not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            if live and options.reverse:
                raise InputError("--reverse needs a file, since a pipe has no end to start from")
            opened = None if live else _open_binary(path, file, options)
            options.require_format(opened.format if opened else "text")
            if opened is None:
                studied = _open_text(Lines(file, options, live=live), options, stack)
            else:
                studied = study(opened, options, stack)
        yield Table(label, *studied, on_malformed)


def _open_binary(path: str, file: io.BufferedReader, options: TableOptions) -> Source | None:
    """Go by a file's first bytes, which are right more often than its name."""
    opening = file.peek(8)
    if opening.startswith(b"PAR1") and not opening[4:5].decode("latin-1").isprintable():
        return Parquet(path)
    if opening.startswith(b"PK\x03\x04"):
        from seenbefore.tables.workbook import Workbook

        return Workbook(file, options)
    if opening.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old or password-protected Excel file; save it as xlsx or CSV")
    return None


def _open_text(
    lines: Lines, options: TableOptions, stack: ExitStack
) -> tuple[Source, Selection, TableOptions]:
    while True:
        try:
            is_delimited = options.separator or not is_json(lines.head)
            source = Delimited(lines, options) if is_delimited else JsonLines(lines)
            if isinstance(source, JsonLines) and lines.live and not options.pivot:
                source.await_keys(options)
            return study(source, options, stack, can_wait=lines.can_wait)
        except TooLittleError:
            if not lines.can_wait:
                raise
        lines.extend_head()


def study(
    source: Source, options: TableOptions, stack: ExitStack, *, can_wait: bool = False
) -> tuple[Source, Selection, TableOptions]:
    """Choose a source's columns. A long table gives way to its wide one."""
    if options.pivot:
        source, options = pivoted(source, options, stack, can_wait=can_wait)
    cells = source.sample()
    selection = choose_columns(source, cells, options)
    # One late row among the first few must not stop a live feed.
    if not options.reverse and (not source.live or cells.height >= 10) and selection.time:
        others = [] if options.time else selection.left_out_as(Role.TIME, Role.CALENDAR)
        clocks = {selection.timing[-1]: selection.times(cells)} | {n: column_of(cells, n) for n in others}
        keys = codes_of(cells, selection.keys)
        for name, times in clocks.items():
            if times is not None and require_oldest_first(name, times, keys):
                break
    return source, selection, options
