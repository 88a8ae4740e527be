"""Keeping one file from serving two purposes."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress

from seenbefore._utils.errors import InputError

Path = str | os.PathLike[str]


def require_distinct(source: Path, outputs: Mapping[str, Path | None]) -> None:
    """Refuse outputs, given by their options' names, that would overwrite the input or each other.

    Links and shell redirections are seen through. A terminal or /dev/null may be shared.
    """
    uses = {_identity(source, descriptor=0): "the input"}
    for option, path in outputs.items():
        if path is not None and (identity := _identity(path, descriptor=1)) is not None:
            if identity in uses:
                raise InputError(f"{option} and {uses[identity]} are the same file, {os.fspath(path)}")
            uses[identity] = option


def _identity(path: Path, descriptor: int) -> tuple[int, int] | str | None:
    with suppress(OSError):
        status = os.stat(descriptor if os.fspath(path) == "-" else path)
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None if os.fspath(path) == "-" else os.path.normcase(os.path.realpath(path))
