"""The times of many rows, read once, and the refusal of rows whose order is wrong."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np

from seenbefore.base.checks import Floats
from seenbefore.base.errors import InputError
from seenbefore.times.columns import read_column
from seenbefore.times.disorder import disorder
from seenbefore.times.order import Admission, Order
from seenbefore.times.reading import Kind, Reading, unread

_TELLING_ROWS = 8  # A few revised values do not make an export another recording.


class Stamps(NamedTuple):
    given: Any
    """As the caller spelled them, with an item for each row. None if nothing will show them."""
    seconds: Floats
    offsets: Floats | float
    reading: Reading
    extent: Literal["whole", "part", "unchecked"] = "whole"
    """Whether these are all the caller's rows, a block of a file, or rows that nothing may refuse."""
    opens_file: bool = False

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

    def admitted(self, order: Order, values: Floats) -> Admission:
        """Rows that look seen but cannot have been are refused, as skipping would lose them."""
        if self.reading.kind is Kind.TIME_OF_DAY:  # Without a date, any time may be the next.
            return Admission(order, self.seconds, None)
        found = order.admit(self.seconds, values, self.reading.kind, opens_file=self.opens_file)
        if self.extent == "unchecked" or found.seen is None or not found.seen[0] or order.first is None:
            return found
        remedy = "give --restart" if self.extent == "part" else "call restart() first"
        if found.compared >= _TELLING_ROWS and not found.matched:
            raise InputError(
                f"the rows have the times of rows already tracked, but other values; {remedy} "
                "if they are another recording"
            )
        is_older = found.seen.all() and found.order.ties_ahead and self.seconds[0] <= order.first[0]
        if self.extent == "whole" and is_older and len(values) > 1:
            raise InputError(
                f"the rows are all older than the last one tracked; {remedy} if they are another recording"
            )
        return found
