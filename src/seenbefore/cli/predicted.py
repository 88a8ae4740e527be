"""Which predictions `--output` holds, when channels join after its header has been written."""

import csv
import gzip
import os
import zlib
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from seenbefore._utils.limits import MAX_LINE_BYTES
from seenbefore.cli.terminal import warn


class Predicted:
    def __init__(self, path: str, format: str, *, append: bool) -> None:
        self._path, self._can_grow = path, format == "jsonl"
        self._header = _header(path, format) if append and format in ("csv", "tsv") else []
        self._count: int | None = None
        self._has_warned = False

    def fitted(self, columns: dict[str, Any], predictions: Collection[str]) -> dict[str, Any]:
        """A channel joins at the end, so its predictions come after the columns that the table has."""
        if self._can_grow:
            return columns
        names = list(columns)
        if self._count is None:
            count = len(self._header)
            goes_on = count > len(names) - len(predictions) and self._header == names[:count]
            self._count = count if goes_on else len(names)
        if len(names) > self._count and not self._has_warned:
            self._has_warned = True
            warn(
                f"{self._path} began without {names[self._count]!r}, so it holds no predictions of channels "
                "that joined; write JSON Lines or a new file to get them"
            )
        return {name: columns[name] for name in names[: self._count]}


def _header(path: str, format: str) -> list[str]:
    """A file that cannot be read is refused when it is added to."""
    with suppress(OSError, EOFError, zlib.error, csv.Error):
        if os.path.isfile(path):
            opener: Any = gzip.open if path.lower().endswith(".gz") else open
            with opener(path, "rt", encoding="utf-8", errors="replace") as file:
                lines = [file.readline(MAX_LINE_BYTES)]
            return next(csv.reader(lines, delimiter="\t" if format == "tsv" else ","))
    return []
