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
from seenbefore.tables.names import find, matching
from seenbefore.tables.parquet import Parquet
from seenbefore.tables.request import TableOptions
from seenbefore.tables.source import Source, TooLittleError, codes_of, column_of
from seenbefore.tables.table import Report, Table, labelled


@contextmanager
def open_table(
    source: str | os.PathLike[str], *, on_malformed: Report | None = None, **options: Any
) -> Iterator[Table]:
    """Open a file, or standard input for `"-"`, and choose its columns. `options` are `TableOptions`.

    Standard input and FIFOs are live: opening waits for the first line of data, and each block holds the
    lines that have arrived. There a malformed line becomes a missing row, and `on_malformed` gets a
    message about it. Without that callback, and in every file, it is an `InputError`.
    """
    path = os.fspath(source)
    label = "standard input" if path == "-" else path
    request = TableOptions(**options)
    with ExitStack() as stack:
        with labelled(label):
            file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            live = path == "-" or not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            if live and request.reverse:
                raise InputError("--reverse needs a file, since a pipe has no end to start from")
            opened = None if live else _open_binary(path, file, request)
            request.require_format(opened.format if opened else "text")
            if opened is None:
                studied = _open_text(Lines(file, request, live=live), request, stack)
            else:
                studied = study(opened, request, stack)
        yield Table(label, *studied, on_malformed)


def _open_binary(path: str, file: io.BufferedReader, request: TableOptions) -> Source | None:
    """Go by a file's first bytes, which are right more often than its name."""
    opening = file.peek(8)
    if opening.startswith(b"PAR1") and not opening[4:5].decode("latin-1").isprintable():
        return Parquet(path)
    if opening.startswith(b"PK\x03\x04"):
        from seenbefore.tables.workbook import Workbook

        return Workbook(file, request)
    if opening.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("it is an old or password-protected Excel file; save it as xlsx or CSV")
    return None


def _open_text(
    lines: Lines, request: TableOptions, stack: ExitStack
) -> tuple[Source, Selection, TableOptions]:
    while True:
        try:
            is_delimited = request.separator or not is_json(lines.head)
            source = Delimited(lines, request) if is_delimited else _open_json(lines, request)
            return study(source, request, stack, can_wait=lines.can_wait)
        except TooLittleError:
            if not lines.can_wait:
                raise
        lines.extend_head()


def _open_json(lines: Lines, request: TableOptions) -> Source:
    source = JsonLines(lines)
    if lines.live and not request.pivot:
        # A feed's first line may lack some keys. If it has none of those asked for, they are misspelled.
        if request.columns and not any(matching(name, source.names) for name in request.columns):
            find(request.columns[0], source.names)
        known = request.known.channels
        goes_on = not request.columns and not set(known).isdisjoint(source.names)
        source.expect([*request.columns, *request.ignore, *(known if goes_on else ())])
    return source


def study(
    source: Source, request: TableOptions, stack: ExitStack, *, can_wait: bool = False
) -> tuple[Source, Selection, TableOptions]:
    """Choose a source's columns. A long table gives way to its wide one."""
    if request.pivot:
        source, request = pivoted(source, request, stack, can_wait=can_wait)
    cells = source.sample()
    choice = choose_columns(source, cells, request)
    # One late row among the first few must not stop a live feed.
    if not request.reverse and (not source.live or cells.height >= 10) and choice.time:
        others = [] if request.time else choice.left_out_as(Role.TIME) + choice.left_out_as(Role.CALENDAR)
        clocks = {choice.timing[-1]: choice.times(cells)} | {name: column_of(cells, name) for name in others}
        keys = codes_of(cells, choice.keys)
        for name, times in clocks.items():
            if times is not None and require_oldest_first(name, times, keys):
                break
    return source, choice, request
