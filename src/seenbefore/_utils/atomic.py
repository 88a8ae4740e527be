"""Replace a file whole, or not at all."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from seenbefore._utils.files import NamedFile, writing_to


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` once the block ends without an error.

    A reader, or a crash, meets the old content or the new and never a mixture. The target keeps its
    permissions, and a symbolic link keeps pointing at it. A device or a FIFO is written directly.
    """
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old is not None and (not stat.S_ISREG(old.st_mode) or names_open_file(path)):
        # Appending, so that /dev/stdout does not empty a log that the shell opened with >>.
        with io.BufferedWriter(NamedFile(os.fspath(path), "a")) as special:
            yield special
        return

    target = Path(os.path.realpath(path))
    if old is not None:
        os.close(os.open(path, os.O_WRONLY))  # A rename alone would overwrite a read-only file.
    temporary = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
    mode = 0o666 if old is None else stat.S_IMODE(old.st_mode)
    try:
        with _create(temporary, mode, shown_as=path) as file:
            if old is not None:
                _inherit(temporary, old)
            yield file
            with writing_to(path):  # Some file systems report a full disk only now.
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise
    _sync_folder(target.parent)


def names_open_file(path: str | os.PathLike[str]) -> bool:
    """Whether `path` stands for a descriptor, which may well lead to a regular file."""
    return os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))


def _create(temporary: Path, mode: int, shown_as: str | os.PathLike[str]) -> BinaryIO:
    """The user knows nothing of the temporary name, so errors carry the target's."""
    try:
        raw = NamedFile(temporary, "x", opener=lambda name, flags: os.open(name, flags, mode))
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(shown_as)) from None
    raw.name = os.fspath(shown_as)
    return io.BufferedWriter(raw)


def _inherit(temporary: Path, old: os.stat_result) -> None:
    # Only a privileged user may give a file away, and some file systems keep no permissions.
    if hasattr(os, "chown"):
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):
                os.chown(temporary, owner, group)
    with suppress(OSError):
        os.chmod(temporary, stat.S_IMODE(old.st_mode))


def _sync_folder(folder: Path) -> None:
    """Make the rename outlast a power cut, on systems that can open a folder."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
