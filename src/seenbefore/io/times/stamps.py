"""The times of many rows, read once, and the refusal of rows whose order is wrong."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io.times.columns import read_column
from seenbefore.io.times.disorder import disorder
from seenbefore.io.times.reading import Kind, Reading, unread


class Stamps(NamedTuple):
    given: Any
    """As the caller spelled them, with an item for each row. None if nothing will show them."""
    seconds: Floats
    offsets: Floats | float
    reading: Reading
    extent: Literal["whole", "part", "unchecked"] = "whole"
    """Whether these are all the caller's rows, a block of a file, or rows that nothing may refuse."""
    opens: bool = True
    """Whether they begin a call, a file or a feed."""
    are_new: bool = False
    """Whether the rows already tracked have been taken out."""

    @classmethod
    def read(cls, given: Any, reading: Reading) -> Self:
        return cls(given, *read_column(given, reading))

    @classmethod
    def as_labels(cls, given: Any, reading: Reading) -> Self:
        """Times that are only to be shown."""
        return cls(given, *unread(len(given), reading))

    @property
    def is_unread(self) -> bool:
        return self.reading.kind is Kind.NONE and len(self.seconds) > 0

    def at(self, rows: Any, given: Any) -> Self:
        offsets = self.offsets[rows] if isinstance(self.offsets, np.ndarray) else self.offsets
        return self._replace(given=given, seconds=self.seconds[rows], offsets=offsets)

    def require_order(self, learn: bool, rows: Any = slice(None), keys: Any = None) -> None:
        """`rows` brings each key's rows together, and `keys` numbers them in that order."""
        if self.extent == "unchecked":
            return
        fault, is_file = disorder(self.seconds[rows], keys), self.extent == "part"
        if fault == "newest first":
            remedy = "give --reverse to read the file from its end" if is_file else "reverse the rows"
            raise InputError(f"the times run newest first; {remedy}")
        if fault == "shuffled" and learn and self.reading.kind is not Kind.TIME_OF_DAY:
            raise InputError("the rows are shuffled: their times are in no order; sort them by time first")
