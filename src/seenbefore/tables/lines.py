"""Bytes of a file or a pipe to chunks of whole UTF-8 lines."""

import codecs
import gzip
import io
import os
import re
import select
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_LINE_BYTES
from seenbefore.tables.options import TableOptions

READ_BYTES = 2 << 20  # At most MAX_LINE_BYTES, so that only a line that spans reads can be too long.
LONG_LINE = "\ufffe"  # Not a character. It stands in for a line of a live feed that passed the limit.
LONG_LINE_FAULT = f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
_SHORT_BYTES = 1000
_PATIENCE = 50  # Lines of a live feed that may pass before they must make a table.
_PATIENCE_FOR_TAGS = 1000
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_BLANK = re.compile(rb'\n[ \t",;|]*(?=\n)')
_ASSUMED = "Read as {}; if names look garbled, give the encoding with --encoding."


class Chunk(NamedTuple):
    data: bytes
    """Lines that each end in a line feed."""
    first_line: int

    def lines(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]

    @property
    def is_short(self) -> bool:
        """Whether its lines, as a live feed's, are split sooner one by one than by a call to Polars."""
        return len(self.data) <= _SHORT_BYTES

    def from_line(self, line: int) -> "Chunk":
        skip = line - self.first_line
        if skip <= 0:
            return self
        parts = self.data.split(b"\n", skip)
        return Chunk(parts[-1], self.first_line + len(parts) - 1)


class Lines:
    """A text input whose `head` can be studied before `chunks` goes through all of it."""

    def __init__(self, file: io.BufferedReader, options: TableOptions, *, live: bool) -> None:
        self.live = live
        self.notes: list[str] = []
        self._file, self._encoding, self._first_line = file, options.encoding, (options.skip or 0) + 1
        self._patience = _PATIENCE_FOR_TAGS if options.pivot else _PATIENCE
        self._rest = self._read()
        self.head = Chunk(b"", self._first_line)
        self.extend_head()

    def extend_head(self) -> None:
        chunk = next(self._rest, None)
        self.head = Chunk(self.head.data + (chunk.data if chunk else b""), self._first_line)
        arrived = self.head.data.strip().count(b"\n") + 1
        self.can_wait = self.live and chunk is not None and arrived < self._patience
        if self.live and self.head.data.startswith("\ufffd\ufffd".encode()) and b"\0" in self.head.data:
            raise InputError("a pipe is read as UTF-8, and this is not; give its encoding with --encoding")
        if self.live and "\ufffd".encode() in self.head.data and self._encoding is None:
            self.notes[:] = [_ASSUMED.format("UTF-8")]

    def chunks(self) -> Iterator[Chunk]:
        if self.live:
            yield self.head
        # Not `yield from`, which would close the feed when a caller stops after the head.
        for chunk in self._rest if self.live else self._read():  # noqa: UP028
            yield chunk

    @property
    def progress(self) -> float | None:
        return None if self.live else self._file.tell() / max(os.fstat(self._file.fileno()).st_size, 1)

    def _read(self) -> Iterator[Chunk]:
        pieces = self._decoded((_feed_pieces if self.live else _file_pieces)(self._file))
        chunks = _whole_lines(_with_line_feeds(pieces), live=self.live)
        return (kept for chunk in chunks if (kept := chunk.from_line(self._first_line)).data)

    def _decoded(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """The pieces as UTF-8. ASCII needs no decoding, and says nothing about what follows it."""
        decoder = None
        try:
            for piece in pieces:
                if decoder is None and (self._encoding or not piece.isascii() or b"\0" in piece):
                    encoding = self._encoding or ("utf-8" if self.live else self._detected(piece))
                    decoder = codecs.getincrementaldecoder(encoding)("replace" if self.live else "strict")
                # Files that were joined end to end have a byte order mark each.
                yield piece if decoder is None else decoder.decode(piece).replace("\ufeff", "").encode()
            if decoder is not None:
                decoder.decode(b"", final=True)
        except UnicodeError:
            raise InputError(f"it is not all {encoding} text; give its encoding with --encoding") from None

    def _detected(self, piece: bytes) -> str:
        import chardet

        name = chardet.detect(piece, max_bytes=len(piece), include_encodings=_ENCODINGS)["encoding"]
        if name is None:
            raise InputError("it is not text, Parquet or xlsx; if it is text, give its --encoding")
        if not name.lower().startswith("utf"):
            self.notes[:] = [_ASSUMED.format(name)]
        return name


def with_blanks_as_missing(chunks: Iterator[Chunk], *, live: bool) -> Iterator[Chunk]:
    """In a table of one column, an empty line is a row. Those that close a file are taken for padding."""
    held = 0
    for data, line in chunks:
        end = len(data) if live else len(data.rstrip()) and data.index(b"\n", len(data.rstrip())) + 1
        if end:
            for start in range(line - held, line, READ_BYTES):
                yield Chunk(b"NA\n" * min(READ_BYTES, line - start), start)
            yield Chunk(_BLANK.sub(b"\nNA", b"\n" + data[:end])[1:], line)
        held = data.count(b"\n", end) + (0 if end else held)


def count(data: bytes, character: str) -> int:
    """`bytes.count` for one character, several times faster."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _file_pieces(file: io.BufferedReader) -> Iterator[bytes]:
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    try:
        while piece := stream.read(READ_BYTES):
            for _ in range(2):  # No piece ends amid a line's ending.
                piece += stream.read(1) if piece.endswith(b"\r") else b""
            yield piece
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the gzip data is damaged or cut short ({error})") from None


def _feed_pieces(file: io.BufferedReader) -> Iterator[bytes]:
    piece = _arrived(file)
    if piece.startswith((b"\x1f\x8b", b"PAR1\x15", b"PK\x03\x04")):
        raise InputError("a pipe must carry text; give gzip, Parquet or xlsx as a file name")
    while piece:
        yield piece
        piece = _arrived(file)


def _arrived(file: io.BufferedReader) -> bytes:
    """Wait for some bytes. While they come in bulk, gather more, since a pipe holds too few at once."""
    data = bytearray(piece := file.read1(READ_BYTES))
    with suppress(io.UnsupportedOperation):  # A stream in memory has no descriptor to wait on.
        while (
            os.name == "posix"
            and len(piece) >= 4096
            and len(data) < READ_BYTES
            and select.select([file], [], [], 0.002)[0]
        ):
            data += (piece := file.read1(READ_BYTES - len(data)))
    return bytes(data)


def _with_line_feeds(pieces: Iterator[bytes]) -> Iterator[bytes]:
    # A return ends its line at once: a live feed must not wait to see whether a line feed follows.
    after_return = False
    for piece in filter(None, pieces):
        data = piece.removeprefix(b"\n") if after_return else piece
        after_return = piece.endswith(b"\r")
        if b"\r" in data:  # Python's csv module doubles the return on Windows, and means no empty line by it.
            data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield data


def _whole_lines(pieces: Iterator[bytes], *, live: bool) -> Iterator[Chunk]:
    line, pending, discarding = 1, b"", False
    for piece in pieces:
        first_end = piece.find(b"\n")
        if not discarding and len(pending) + (len(piece) if first_end < 0 else first_end) > MAX_LINE_BYTES:
            if not live:
                raise InputError(f"line {line}: {LONG_LINE_FAULT}")
            yield Chunk(f"{LONG_LINE}\n".encode(), line)
            line, pending, discarding = line + 1, b"", True
        if discarding:
            discarding = first_end < 0
            piece = b"" if discarding else piece[first_end + 1 :]
        end = piece.rfind(b"\n") + 1
        if end:
            yield Chunk(pending + piece[:end], line)
            line, pending = line + count(piece, "\n"), b""
        pending += piece[end:]
    if pending:
        yield Chunk(pending + b"\n", line)
