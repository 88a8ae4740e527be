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

from seenbefore.base.errors import InputError
from seenbefore.base.limits import MAX_LINE_BYTES

READ_BYTES = 2 << 20  # At most MAX_LINE_BYTES, so that only a line that spans reads can be too long.
LONG_LINE = "\ufffe"  # Not a character. It stands in for a line of a live feed that passed the limit.
LONG_LINE_FAULT = f"the line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
_PATIENCE = 50  # Lines of a live feed that may pass before they must make a table.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


class Chunk(NamedTuple):
    data: bytes
    """Lines that each end in a line feed."""
    first_line: int

    def lines(self) -> list[str]:
        return self.data.decode().split("\n")[:-1]

    def from_line(self, line: int) -> "Chunk":
        skip = line - self.first_line
        if skip <= 0:
            return self
        parts = self.data.split(b"\n", skip)
        return Chunk(parts[-1], self.first_line + len(parts) - 1)


class Lines:
    """A text input whose `head` can be studied before `chunks` goes through all of it."""

    def __init__(self, file: io.BufferedReader, *, live: bool) -> None:
        self.live = live
        self._file = file
        self._rest = self._read()
        self._ended = False
        self.head = Chunk(b"", 1)
        self.extend_head()

    @property
    def can_wait(self) -> bool:
        """Whether it is worth waiting for a longer head."""
        return self.live and not self._ended and len(self.head.data.strip().splitlines()) < _PATIENCE

    def extend_head(self) -> None:
        chunk = next(self._rest, None)
        if chunk is None:
            self._ended = True
        else:
            self.head = Chunk(self.head.data + chunk.data, 1)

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
        pieces = _feed_pieces(self._file) if self.live else _decoded(_file_pieces(self._file))
        return _whole_lines(_with_line_feeds(pieces), live=self.live)


def count(data: bytes, character: str) -> int:
    """`bytes.count` for one character, several times faster."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _file_pieces(file: io.BufferedReader) -> Iterator[bytes]:
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    try:
        while piece := stream.read(READ_BYTES):
            yield piece
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the gzip data is damaged or cut short ({error})") from None


def _decoded(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """A file's pieces as UTF-8. ASCII needs no decoding, and says nothing about what follows it."""
    decoder = None
    try:
        for piece in pieces:
            if decoder is None and piece.isascii() and b"\0" not in piece:
                yield piece
            else:
                decoder = decoder or codecs.getincrementaldecoder(_encoding(piece))()
                yield decoder.decode(piece).encode()
        if decoder is not None:
            decoder.decode(b"", final=True)
    except UnicodeError:
        raise InputError("it mixes text encodings or is damaged; save it as UTF-8") from None


def _encoding(piece: bytes) -> str:
    import chardet

    telling = re.sub(rb"\A[\x01-\x7f]*\n(?!\0)", b"", piece)
    name = chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"]
    if name is None:
        raise InputError("it is not text, Parquet or xlsx")
    return name


def _feed_pieces(file: io.BufferedReader) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
    piece = _arrived(file)
    if piece.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, b"\x1f\x8b", b"PAR1\x15", b"PK\x03\x04")):
        raise InputError("a pipe must carry UTF-8 text; give UTF-16, gzip, Parquet or xlsx as a file name")
    while piece:
        yield decoder.decode(piece).encode()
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
        yield data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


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
