"""Blocks of columns to CSV, TSV, JSON Lines or Parquet."""

import gzip
import io
import os
import stat
import sys
import tempfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from numpy.typing import NDArray

from seenbefore.base.atomic import names_open_file, replacing
from seenbefore.base.errors import InputError
from seenbefore.base.limits import MAX_LINE_BYTES

Column = pl.Series | NDArray[Any] | Sequence[Any]

_FORMATS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet"}
_FORMATS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl")
# A spreadsheet set to semicolons also starts a cell after one, whatever the quotes say.
_FORMULA = r"(^|[;\t\r\n])(\s*[=+\-@])"
_HARMLESS = r"^(?:-|[-+][0-9.,:]+(?:[eE][-+]?[0-9]+)?)$"


class Writer(ABC):
    """An open output. `open_writer` makes one."""

    def __init__(self) -> None:
        self._names: list[str] | None = None

    def write(self, block: Mapping[str, Column]) -> None:
        """Add rows. Every block has the same columns; one with no rows still gives a CSV its header."""
        if self._names is not None and list(block) != self._names:
            raise ValueError(f"a block has the columns {list(block)}, after {self._names}")
        frame = pl.DataFrame({name: _series(column) for name, column in block.items()})
        self._add(frame, first=self._names is None)
        self._names = list(block)

    @abstractmethod
    def _add(self, frame: pl.DataFrame, *, first: bool) -> None: ...


class _TextWriter(Writer):
    def __init__(self, file: BinaryIO, path: str, format: str, *, overwrite: bool, resume: bool) -> None:
        """`overwrite` and `resume` say what to do with the rows that `file` already holds."""
        super().__init__()
        self._file, self._path, self._format = file, path, format
        self._overwrite, self._resume = overwrite, resume
        self._compressed = path.lower().endswith(".gz")

    def _add(self, frame: pl.DataFrame, *, first: bool) -> None:
        data = self._encoded(frame)
        if first:
            header = b"" if self._format == "jsonl" else self._encoded(_header(frame.columns))
            if self._overwrite:
                self._file.truncate(0)  # Only now, so that a run that never starts destroys nothing.
            data = (self._joint(header) if self._resume else header) + data
        if self._compressed:
            # A whole gzip member for each block, so that a killed run leaves a file that unpacks.
            data = gzip.compress(data, compresslevel=1, mtime=0)
        rest = memoryview(data)
        while rest:  # Unbuffered standard output may take only a part.
            rest = rest[self._file.write(rest) :]
        self._file.flush()

    def _encoded(self, frame: pl.DataFrame) -> bytes:
        buffer = io.BytesIO()
        if self._format == "jsonl":
            frame.write_ndjson(buffer)
        else:
            cells = pl.DataFrame({column.name: _for_spreadsheet(column.alias("")) for column in frame})
            cells.write_csv(buffer, include_header=False, separator="\t" if self._format == "tsv" else ",")
        return buffer.getvalue()

    def _joint(self, header: bytes) -> bytes:
        """What must come between the rows of an earlier run and ours."""
        try:
            with gzip.open(self._path) if self._compressed else open(self._path, "rb") as earlier:
                first_line = earlier.readline(MAX_LINE_BYTES)
                if not self._compressed:
                    earlier.seek(-1, os.SEEK_END)
                ended = self._compressed or earlier.read(1) == b"\n"
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{self._path}: cannot add to it, because its gzip data is damaged") from None
        same = header.splitlines()[0] == first_line.rstrip(b"\r\n") if header else first_line[:1] in b"{"
        if not same:
            raise InputError(f"{self._path}: cannot add to it, because it holds other columns; move it away")
        return b"" if ended else b"\n"


class _ParquetWriter(Writer):
    """Polars writes Parquet only in one go, so the blocks wait on disk until the end."""

    _PART_CELLS = 500_000

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = Path(folder)
        self._waiting: list[pl.DataFrame] = []
        self._cells = 0
        self._parts: list[Path] = []

    @property
    def started(self) -> bool:
        return self._names is not None

    def _add(self, frame: pl.DataFrame, *, first: bool) -> None:
        self._waiting.append(frame)
        self._cells += frame.height * frame.width
        if self._cells >= self._PART_CELLS or len(self._waiting) >= 1000:
            self._park()

    def _park(self) -> None:
        if self._waiting:
            self._parts.append(self._folder / f"{len(self._parts)}.parquet")
            frame = pl.concat(self._waiting, how="vertical_relaxed", rechunk=True)
            frame.write_parquet(self._parts[-1], compression="lz4", statistics=False)
            self._waiting, self._cells = [], 0

    def finish(self, file: BinaryIO) -> None:
        self._park()
        scans = [pl.scan_parquet(part, glob=False) for part in self._parts] or [pl.LazyFrame()]
        pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(file)


@contextmanager
def open_writer(
    target: str | os.PathLike[str], *, live: bool = False, append: bool = False, default_format: str = "csv"
) -> Iterator[Writer]:
    """Open a file, or standard output for `"-"`. The suffix names the format, or else `default_format` does.

    A file takes its place only when the `with` block succeeds. With `live`, each block goes straight to the
    target instead, and stays there whatever follows; `append` then keeps the rows already in it. Parquet
    cannot be read in part, so a live Parquet file appears when the block ends, with or without an error.
    """
    path = os.fspath(target)
    format = _format_of(path, default_format)
    if append and not live:
        raise ValueError("only a live writer appends")
    if append and format == "parquet" and os.path.exists(path):
        raise InputError(f"{path}: cannot add to a Parquet file; write CSV or JSON Lines, or a new file")
    with ExitStack() as stack:
        direct = live and format != "parquet"
        try:
            if path == "-":
                file = sys.stdout.buffer
            else:
                file = (
                    stack.enter_context(open(path, "ab")) if direct else stack.enter_context(replacing(path))
                )
        except OSError as error:
            raise InputError(f"{path}: cannot write there: {error.strerror}") from None

        if format != "parquet":
            filled = direct and path != "-" and _holds_rows(path)
            yield _TextWriter(file, path, format, overwrite=filled and not append, resume=filled and append)
            return
        writer = _ParquetWriter(stack.enter_context(tempfile.TemporaryDirectory()))
        try:
            yield writer
        except BaseException:
            if live and writer.started:
                writer.finish(file)
                stack.close()
            raise
        writer.finish(file)


def _holds_rows(path: str) -> bool:
    status = os.stat(path)
    return stat.S_ISREG(status.st_mode) and status.st_size > 0 and not names_open_file(path)


def _format_of(path: str, default: str) -> str:
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    format = _FORMATS.get(suffix, default)
    unwritable = suffix in (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".feather", ".arrow")
    if (
        unwritable
        or format not in _FORMATS.values()
        or (format == "parquet" and path.lower().endswith(".gz"))
    ):
        raise InputError(
            f"{path}: cannot write this format; use .csv, .tsv, .jsonl (each also .gz) or .parquet"
        )
    return format


def _series(column: Column) -> pl.Series:
    series = column.alias("") if isinstance(column, pl.Series) else pl.Series(values=column, strict=False)
    return series.fill_nan(None) if series.dtype.is_float() and series.is_nan().any() else series


def _header(names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame({str(place): [name] for place, name in enumerate(names)})


def _for_spreadsheet(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if column.dtype == pl.Duration:
        return column.dt.to_string()
    if column.dtype == pl.List:  # Of records, which go into one cell as JSON.
        column = "[" + column.list.eval(pl.element().struct.json_encode()).list.join(",") + "]"
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    # A quick way to clear ordinary times: signs and spaces sort before the full stop.
    joined = text.str.join().item() or ""
    if str(text.min()) >= "." and not any(character in joined for character in "=@;\t\r\n"):
        return text
    return text.zip_with(text.str.contains(_HARMLESS), text.str.replace_all(_FORMULA, "${1}'${2}"))
