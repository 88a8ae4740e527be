"""Writes whose failures say which file it was. Python names the file only when opening fails."""

import errno
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

STANDARD_OUTPUT_NAME = "standard output"


@contextmanager
def writing_to(name: str | os.PathLike[str], *, may_be_pipe: bool = False) -> Iterator[None]:
    """Gives `name` to an `OSError` that has none. A closed pipe is a `BrokenPipeError` on every system."""
    try:
        yield
    except OSError as error:
        if error.filename is not None:
            raise
        closed = may_be_pipe and sys.platform == "win32" and error.errno == errno.EINVAL
        number = errno.EPIPE if closed else error.errno
        raise OSError(number, error.strerror or str(error), os.fspath(name)) from None


class NamedFile(io.FileIO):
    """An unbuffered file whose failed writes carry `name`, which may be set to what the user knows."""

    def write(self, data: Any) -> int:
        with writing_to(str(self.name), may_be_pipe=not self.seekable()):
            return super().write(data)


@contextmanager
def scratch_file() -> Iterator[BinaryIO]:
    """A temporary file. It has no name, so its failures carry its folder's."""
    with tempfile.TemporaryFile(buffering=0) as owner:
        raw = NamedFile(owner.fileno(), "r+", closefd=False)
        raw.name = tempfile.gettempdir()
        with io.BufferedRandom(raw) as file:
            yield file


def abandon_standard_output() -> None:
    """After a failure. Python would try once more to flush it on the way out, and complain."""
    with suppress(io.UnsupportedOperation), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
