"""The envelope of saved state, which docs/state.md describes. Loading runs no code from the file."""

import hashlib
import json
import os
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from seenbefore.base.atomic import replacing
from seenbefore.base.errors import InputError
from seenbefore.state import format1

VERSION = 2
_MAGIC = b"seenbefore state"
_OPENING = struct.Struct("<16sII")  # The magic, the version, and the length of the header.
_DIGEST_SIZE = hashlib.sha256().digest_size

Header = dict[str, Any]


class Saveable(ABC):
    """Files and pickles, for whatever can be turned into bytes and back."""

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @classmethod
    @abstractmethod
    def from_bytes(cls, data: bytes) -> Self: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state. A crash leaves the old file or the new one, never a mixture."""
        with replacing(path) as file:
            file.write(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except InputError as error:
            raise InputError(f"{os.fspath(path)}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)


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


def pack(header: Header, body: bytes) -> bytes:
    text = json.dumps(header, separators=(",", ":")).encode()
    content = _OPENING.pack(_MAGIC, VERSION, len(text)) + text + body
    return content + hashlib.sha256(content).digest()


def unpack(data: bytes) -> tuple[Header, bytes]:
    """The header and body, in today's format whichever they were saved in."""
    if not isinstance(data, bytes | bytearray | memoryview) or bytes(data[: len(_MAGIC)]) != _MAGIC:
        raise InputError("this is not a state that seenbefore saved")
    content, digest = bytes(data[:-_DIGEST_SIZE]), bytes(data[-_DIGEST_SIZE:])
    _, version, length = _OPENING.unpack_from(bytes(data[: _OPENING.size]).ljust(_OPENING.size, b"\0"))
    if version > VERSION:
        raise InputError(
            f"the state is from a newer seenbefore, or damaged: its format is {version}, "
            f"and this release reads up to {VERSION}"
        )
    if hashlib.sha256(content).digest() != digest:
        raise InputError("the state is damaged: its checksum does not match")
    end = _OPENING.size + length
    try:
        header, body = dict(json.loads(content[_OPENING.size : end])), content[end:]
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError("the state is damaged: its header cannot be read") from error
    with refusing_damage():
        return (header, body) if version == VERSION else format1.migrate(header, body)
