"""Blocks of columns to CSV, TSV, JSON Lines or Parquet."""

import io
import os
import stat
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

import polars as pl
from numpy.typing import NDArray

from seenbefore._utils.atomic import names_open_file, replacing
from seenbefore._utils.errors import InputError
from seenbefore._utils.files import STANDARD_OUTPUT_NAME, NamedFile, writing_to
from seenbefore.tables.appending import Addition, append_or_undo, gzip_member, joint, write_all

_PathLike = str | os.PathLike[str]
Column = pl.Series | NDArray[Any] | Sequence[Any]

_FORMATS = {".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet", ".pq": "parquet"}
_FORMATS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl")
_UNWRITABLE = (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".feather", ".arrow")
# A spreadsheet set to semicolons also starts a cell after one, whatever the quotes say.
_FORMULA = r"(^|[;\t\r\n])(\s*[=+\-@])"
_HARMLESS = r"^(?:-|[-+][0-9.,:]+(?:[eE][-+]?[0-9]+)?)$"


class Writer(ABC):
    """An open output. `open_writer` makes one.

    Example:
        >>> with open_writer("flow.csv") as writer:
        ...     writer.write({"time": ["10:00", "10:01"], "flow": [1.5, 1.7]})
        >>> Path("flow.csv").read_text().splitlines()
        ['time,flow', '10:00,1.5', '10:01,1.7']
    """

    _can_grow = False  # Whether a block may have more columns than the one before.

    def __init__(self) -> None:
        self.addition: Addition | None = None
        """What `deliver` will write, if the target is a file that grows in place."""
        self.names: list[str] | None = None

    def write(self, block: Mapping[str, Column]) -> None:
        """Add rows. Every block has the same columns; one with no rows still gives a CSV its header."""
        self.prepare(block)
        self.deliver()

    def prepare(self, block: Mapping[str, Column]) -> None:
        """The first half of `write`, which checks and encodes. `deliver` must come before the next."""
        earlier = self.names
        if earlier is not None and list(block)[: len(earlier) if self._can_grow else None] != earlier:
            raise ValueError(f"a block has the columns {list(block)}, after {self.names}")
        frame = pl.DataFrame({name: _series(column) for name, column in block.items()})
        self._prepare(frame)
        self.names = list(block)

    @abstractmethod
    def _prepare(self, frame: pl.DataFrame) -> None: ...

    @abstractmethod
    def deliver(self) -> None:
        """The second half of `write`."""

    def finish(self) -> None:
        """Write all that remains now, so that a full disk shows before any file has taken its place."""
        self.deliver()


class _TextWriter(Writer):
    def __init__(self, file: IO[bytes], path: str, format: str, *, in_place: bool, append: bool) -> None:
        """`in_place` says that `file` is the regular file at `path`, which may hold rows already."""
        super().__init__()
        self._file, self._path, self._format = file, path, format
        self._in_place, self._append, self._can_grow = in_place, append, format == "jsonl"
        self._compressed = path.lower().endswith(".gz")
        self._prepared = b""

    def _prepare(self, frame: pl.DataFrame) -> None:
        data = (self._opening(frame.columns) if self.names is None else b"") + self._encoded(frame)
        self._prepared = gzip_member(data) if self._compressed else data
        if self._in_place:
            self.addition = Addition(self._path, self._file.seek(0, os.SEEK_END), self._prepared)

    def deliver(self) -> None:
        data, self._prepared, self.addition = self._prepared, b"", None
        if not data:
            return
        if self._in_place:
            append_or_undo(self._file, data)
        else:
            with writing_to(_shown(self._path), may_be_pipe=True):
                write_all(self._file, data)

    def _opening(self, names: Sequence[str]) -> bytes:
        header = b"" if self._format == "jsonl" else self._encoded(_header(names))
        if self._in_place and self._file.seek(0, os.SEEK_END):
            if self._append:
                return joint(self._path, header, compressed=self._compressed)
            self._file.truncate(0)  # Only now, so that a run that never starts destroys nothing.
        return header

    def _encoded(self, frame: pl.DataFrame) -> bytes:
        buffer = io.BytesIO()
        if self._format == "jsonl":
            frame.write_ndjson(buffer)
        else:
            cells = pl.DataFrame({column.name: _for_spreadsheet(column.alias("")) for column in frame})
            cells.write_csv(buffer, include_header=False, separator="\t" if self._format == "tsv" else ",")
        return buffer.getvalue()


class _Relay:
    """Passes Polars' writes on to a file, and keeps the failure, which Polars would reduce to text."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        self.failure: OSError | None = None

    def write(self, data: bytes) -> int:
        try:
            with writing_to(self._name, may_be_pipe=True):
                write_all(self._file, data)
        except OSError as error:
            self.failure = error
            raise
        return len(data)

    def flush(self) -> None:
        """Each write has done so."""


class _ParquetWriter(Writer):
    """Polars writes Parquet only in one go, so the blocks wait on disk until the end."""

    _PART_CELLS = 500_000

    def __init__(self, file: IO[bytes], path: str, folder: str) -> None:
        super().__init__()
        self._relay, self._folder = _Relay(file, _shown(path)), Path(folder)
        self._finished = False
        self._waiting: list[pl.DataFrame] = []
        self._cells = 0
        self._parts: list[Path] = []

    def _prepare(self, frame: pl.DataFrame) -> None:
        self._waiting.append(frame)
        self._cells += frame.height * frame.width

    def deliver(self) -> None:
        if self._cells >= self._PART_CELLS or len(self._waiting) >= 1000:
            self._park()

    def _park(self) -> None:
        if self._waiting:
            part, packed = self._folder / f"{len(self._parts)}.parquet", io.BytesIO()
            frame = pl.concat(self._waiting, how="vertical_relaxed", rechunk=True)
            frame.write_parquet(packed, compression="lz4", statistics=False)
            with writing_to(self._folder.parent):
                part.write_bytes(packed.getbuffer())
            self._parts.append(part)
            self._waiting, self._cells = [], 0

    def finish(self) -> None:
        if self._relay.failure is not None:  # The file holds part of an earlier attempt.
            raise self._relay.failure
        if self._finished:
            return
        self._park()
        scans = [pl.scan_parquet(part, glob=False) for part in self._parts] or [pl.LazyFrame()]
        try:
            pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(cast(Any, self._relay))
        except (OSError, pl.exceptions.PolarsError) as error:
            raise (self._relay.failure or error) from None
        self._finished = True


@contextmanager
def open_writer(
    target: _PathLike, *, live: bool = False, append: bool = False, default_format: str = "csv"
) -> Iterator[Writer]:
    """Open a file, or standard output for `"-"`. The suffix names the format, or else `default_format` does.

    A file takes its place only when the `with` block succeeds. With `live`, each block goes straight to the
    target instead, and stays there whatever follows; `append` then keeps the rows already in it. Parquet
    cannot be read in part, so a live Parquet file appears when the block ends, with or without an error.
    """
    path = os.fspath(target)
    format = output_format(path, default_format)
    if append and not live:
        raise ValueError("only a live writer appends")
    if append and format == "parquet" and os.path.exists(path):
        raise InputError(f"{path}: cannot add to a Parquet file; write CSV or JSON Lines, or a new file")
    with ExitStack() as stack:
        direct = live and format != "parquet"
        file = _open(path, stack, direct=direct)
        if format != "parquet":
            yield _TextWriter(file, path, format, in_place=direct and _is_regular(path), append=append)
            return
        writer = _ParquetWriter(file, path, stack.enter_context(tempfile.TemporaryDirectory()))
        try:
            yield writer
        except BaseException:
            if live and writer.names is not None:
                writer.finish()
                stack.close()
            raise
        writer.finish()


def _open(path: str, stack: ExitStack, *, direct: bool) -> IO[bytes]:
    if path == "-":
        return sys.stdout.buffer
    try:
        return stack.enter_context(NamedFile(path, "a")) if direct else stack.enter_context(replacing(path))
    except OSError as error:
        raise InputError(f"{path}: cannot write there: {error.strerror}") from None


def _is_regular(path: str) -> bool:
    return path != "-" and os.path.isfile(path) and not names_open_file(path)


def _shown(path: str) -> str:
    return STANDARD_OUTPUT_NAME if path == "-" else path


def output_format(path: str, default: str) -> str:
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    format = _FORMATS.get(suffix, default)
    is_packed_parquet = format == "parquet" and path.lower().endswith(".gz")
    if suffix in _UNWRITABLE or format not in _FORMATS.values() or is_packed_parquet:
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


def require_distinct(source: _PathLike, outputs: Mapping[str, _PathLike | None]) -> None:
    """Refuse outputs, given by their options' names, that would overwrite the input or each other.

    Links and shell redirections are seen through. A terminal or /dev/null may be shared.
    """
    uses = {_identity(source, descriptor=0): "the input"}
    for option, path in outputs.items():
        if path is not None and (identity := _identity(path, descriptor=1)) is not None:
            if identity in uses:
                raise InputError(f"{option} and {uses[identity]} are the same file, {os.fspath(path)}")
            uses[identity] = option


def _identity(path: _PathLike, descriptor: int) -> tuple[int, int] | str | None:
    with suppress(OSError):
        status = os.stat(descriptor if os.fspath(path) == "-" else path)
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None if os.fspath(path) == "-" else os.path.normcase(os.path.realpath(path))
