"""How a table is to be read. Most fields are flags of the command."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seenbefore._utils.errors import InputError
from seenbefore.io.cells import quoted
from seenbefore.io.words import Words


class Heading(NamedTuple):
    """What has been made of a table's columns, or of those of the tables before it."""

    channels: tuple[str, ...] = ()
    words: Words = {}  # noqa: RUF012
    """For a channel of words, those that its values are places among."""
    left_out: tuple[str, ...] = ()


@dataclass
class TableOptions:
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    time: str | None = None
    by: Sequence[str] = ()
    pivot: Sequence[str] = ()
    reverse: bool = False
    decimal: str | None = None
    sheet: str | None = None
    separator: str | None = None
    skip: int | None = None
    encoding: str | None = None
    missing: Sequence[str] = ()
    keep_constants: bool = False
    known: Heading = field(default_factory=Heading)

    def __post_init__(self) -> None:
        for name in ("columns", "ignore", "by", "pivot", "missing"):  # Each may be given one item, or None.
            given = getattr(self, name)
            items = [given] if isinstance(given, str | int | float) else () if given is None else given
            setattr(self, name, list(map(str, items)))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {quoted(self.decimal)}")
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'):
            raise InputError(f"--separator must be one ASCII sign, or tab or space, not {quoted(mark)}")
        if self.skip is not None and self.skip < 0:
            raise InputError(f"--skip must be a number of lines, not {self.skip}")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"--encoding must be a name like cp1251, not {self.encoding!r}") from None

    def require_format(self, format: str) -> None:
        """Refuse a flag that this kind of file has no use for."""
        needs = {"sheet": ["xlsx"], "skip": ["text", "xlsx"], "separator": ["text"], "encoding": ["text"]}
        for flag, formats in needs.items():
            if getattr(self, flag) is not None and format not in formats:
                raise InputError(f"--{flag} needs {'an xlsx workbook' if flag == 'sheet' else 'a text file'}")
