"""Adding to a file so that it stays readable, though the disk fills or the process is killed."""

import gzip
import mmap
import os
import zlib
from contextlib import suppress
from typing import IO, NamedTuple

from seenbefore._utils.errors import InputError
from seenbefore._utils.files import NamedFile
from seenbefore._utils.limits import MAX_LINE_BYTES

_MEMBER_OPENING = b"\x1f\x8b\x08\0\0\0\0\0"  # The magic, the method, no flags and no time.


class Addition(NamedTuple):
    """Bytes that are about to be added to a file of `offset` bytes."""

    path: str
    offset: int
    data: bytes

    def complete(self) -> None:
        """Write what an interrupted run did not. A file that has changed in any other way is left alone."""
        if not os.path.isfile(self.path):
            return
        written = os.path.getsize(self.path) - self.offset
        if 0 <= written < len(self.data):
            with NamedFile(self.path, "r+") as file:
                file.seek(self.offset)
                if file.readall() == self.data[:written]:
                    append_or_undo(file, self.data[written:])


def gzip_member(data: bytes) -> bytes:
    """Members can be laid end to end, so a file of them unpacks after each one."""
    return gzip.compress(data, compresslevel=1, mtime=0)


def write_all(file: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    while rest:  # An unbuffered file may take only a part.
        rest = rest[file.write(rest) :]
    file.flush()


def append_or_undo(file: IO[bytes], data: bytes) -> None:
    """Add all of `data` to an unbuffered regular file, or none."""
    end = file.seek(0, os.SEEK_END)
    try:
        write_all(file, data)
    except OSError:
        with suppress(OSError):
            file.truncate(end)
        raise


def joint(path: str, header: bytes, *, compressed: bool) -> bytes:
    """What must come between the rows of an earlier run and ours. JSON Lines has an empty `header`."""
    try:
        first_line, last_byte = _ends_of_gzip(path) if compressed else _ends_of_text(path)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(
            f"{path}: cannot add to it, because its gzip data is damaged; move it away"
        ) from None
    same = header.splitlines()[0] == first_line.rstrip(b"\r\n") if header else first_line[:1] in b"{"
    if not same:
        raise InputError(f"{path}: cannot add to it, because it holds other columns; move it away")
    return b"" if last_byte in b"\n" else b"\n"


def _ends_of_text(path: str) -> tuple[bytes, bytes]:
    with open(path, "rb") as file:
        first_line = file.readline(MAX_LINE_BYTES)
        file.seek(-1, os.SEEK_END)
        return first_line, file.read(1)


def _ends_of_gzip(path: str) -> tuple[bytes, bytes]:
    """Unpacks the last member whole, since nothing could be read after a torn one."""
    with gzip.open(path) as file:
        first_line = file.readline(MAX_LINE_BYTES)
    with open(path, "rb") as packed, mmap.mmap(packed.fileno(), 0, access=mmap.ACCESS_READ) as content:
        packed.seek(max(content.rfind(_MEMBER_OPENING), 0))
        last_byte = b""
        with gzip.open(packed) as file:
            while piece := file.read(MAX_LINE_BYTES):
                last_byte = piece[-1:]
    return first_line, last_byte
