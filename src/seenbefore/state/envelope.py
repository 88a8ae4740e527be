"""The envelope of saved state (see docs/internals/format.md). Loading runs no code from the file."""

import hashlib
import io
import json
import os
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, BinaryIO, Self

import numpy as np

from seenbefore._utils.atomic import replacing
from seenbefore._utils.errors import InputError
from seenbefore.state import durable, format1

VERSION = 3
_MAGIC = b"seenbefore state"
_OPENING = struct.Struct("<16sII")  # The magic, the version, and the length of the header.
_DIGEST_SIZE = hashlib.sha256().digest_size
_CHUNK_BYTES = 1 << 20

Header = dict[str, Any]


class Body:
    """What follows a header, to be read in pieces."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self.left = file, size

    def read(self, size: int) -> bytes:
        if not 0 <= size <= self.left:
            raise ValueError("it ends too soon")
        self.left -= size
        return self._file.read(size)


class Saveable(ABC):
    """Files, bytes and pickles. A state may be too large to hold twice, so it goes and comes in pieces."""

    @abstractmethod
    def write_to(self, file: BinaryIO, added: Header) -> None:
        """The whole state, with these fields of the caller's in its header."""

    @classmethod
    @abstractmethod
    def read_from(cls, header: Header, body: Body) -> Self: ...

    def to_bytes(self) -> bytes:
        """The whole state, in the format of docs/internals/format.md."""
        self.write_to(file := io.BytesIO(), {})
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.read_from(*read(_as_file(data)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state. A crash leaves the old file or the new one, never a mixture."""
        with replacing(path) as file:
            self.write_to(file, {})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        with opened(path) as file:
            return cls.read_from(*read(file))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A state's file, which can be read twice even if it is a pipe. Refusals are given its name."""
    try:
        with open(path, "rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Around code that reads a state, in which any value may be absent, or of any type or size."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise InputError(f"the state is damaged: {cause}") from error


def is_state(path: str) -> bool:
    """Whether this is a regular file that begins as a saved state does."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def write(file: BinaryIO, header: Header, body: Iterable[bytes]) -> None:
    text, digest = json.dumps(header, separators=(",", ":"), check_circular=False).encode(), hashlib.sha256()
    for piece in chain([_OPENING.pack(_MAGIC, VERSION, len(text)), text], body):
        digest.update(piece)
        file.write(piece)
    file.write(digest.digest())


def read(file: BinaryIO) -> tuple[Header, Body]:
    """The header and body, in today's format whichever they were saved in."""
    magic, version, length = _OPENING.unpack(file.read(_OPENING.size).ljust(_OPENING.size, b"\0"))
    if magic != _MAGIC:
        raise InputError("this is not a state that seenbefore saved")
    if version > VERSION:
        raise InputError(
            f"the state is from a newer seenbefore, or damaged: its format is {version}, "
            f"and this release reads up to {VERSION}"
        )
    body = Body(file, _checked_size(file) - _OPENING.size)
    file.seek(_OPENING.size)
    try:
        header = dict(json.loads(body.read(length)))
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError("the state is damaged: its header cannot be read") from error
    if version > 1:  # Format 3 has other fields in its header, whose readers know format 2's too.
        return header, body
    with refusing_damage():
        header, migrated = _migrate(header, body.read(body.left))
    return header, Body(io.BytesIO(migrated), len(migrated))


def _migrate(header: Header, body: bytes) -> tuple[Header, bytes]:
    if "sizes" in header:
        return format1.migrate_fleet(header, body)
    if "arrays" not in header:  # A tracker that had no rows.
        return header, body
    with np.errstate(all="ignore"):  # Damage shows when the result is checked.
        learned = durable.without_overflows(format1.to_durable(durable.decode(header["arrays"], body)[0]))
    listed, body = durable.encode(learned)
    return header | {"arrays": listed}, body


def _checked_size(file: BinaryIO) -> int:
    """How many bytes come before the checksum, which must match them."""
    size, digest = file.seek(0, os.SEEK_END) - _DIGEST_SIZE, hashlib.sha256()
    for start in range(file.seek(0), size, _CHUNK_BYTES):
        digest.update(file.read(min(_CHUNK_BYTES, size - start)))
    if digest.digest() != file.read():
        raise InputError("the state is damaged: its checksum does not match")
    return size


def _as_file(data: bytes) -> BinaryIO:
    """What is not bytes is refused like an empty file."""
    return io.BytesIO(data if isinstance(data, bytes | bytearray | memoryview) else b"")
