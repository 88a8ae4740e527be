"""Lists, arrays and dicts as floats, or a message that names the cell that is no number."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io.channels import Columns, sample_of
from seenbefore.io.column_roles import Sample


def as_floats(cells: Any, names: Sequence[Any] | None = None, flat_is_row: bool = False) -> Floats:
    """A new array, in which None and masked entries are NaN."""
    cells = _unmasked(cells)
    try:
        array = np.asarray(cells)
    except ValueError:
        widths = [np.size(row) for row in cells]
        odd = next((index for index, width in enumerate(widths) if width != widths[0]), 0)
        raise InputError(f"row {odd} has {widths[odd]} values, and row 0 has {widths[0]}") from None
    if array.dtype.kind in "biuf":
        return np.array(array, np.float64, order="C")
    if array.dtype.kind not in "OUS":
        raise InputError(f"rows must hold real numbers, not {array.dtype}")
    objects, values = np.array(cells, object), np.empty(array.shape)
    for place, cell in np.ndenumerate(objects):
        try:
            if isinstance(cell, str | bytes):
                raise TypeError
            values[place] = np.nan if cell is None or type(cell).__name__ == "NAType" else float(cell)
        except (TypeError, ValueError, OverflowError):
            row, column, *_ = (0, *place, 0) if flat_is_row else (*place, 0, 0)
            channel = repr(str(names[column])) if names else column
            raise InputError(f"row {row}, channel {channel}: {cell!r:.60} is not a number") from None
    return values


def padded(values: Floats, width: int) -> Floats:
    """With missing values in the columns that have joined since."""
    return np.pad(values, ((0, 0), (0, width - values.shape[1])), constant_values=np.nan)


def _unmasked(cells: Any) -> Any:
    """NumPy drops the masks of arrays that it finds in a sequence."""
    if isinstance(cells, np.ma.MaskedArray):
        data = cells.data.astype(np.float64 if cells.dtype.kind in "biuf" else object)
        return np.where(np.ma.getmaskarray(cells), np.nan, data)
    if isinstance(cells, Sequence) and any(
        issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, cells))
    ):
        return list(map(_unmasked, cells))
    return cells


class Dicts(Columns):
    """A list of dicts, as columns."""

    may_lack_channels = True

    def __init__(self, rows: Sequence[Any]) -> None:
        for index, row in enumerate(rows):
            if not hasattr(row, "items"):
                raise InputError(f"row {index} is not a dict, as the first is")
        self._rows, self.length = rows, len(rows)
        self.names = list(dict.fromkeys(key for row in rows for key in row.keys()))  # noqa: SIM118

    def _first(self, name: Any, length: int) -> list[Any]:
        return list(islice((row[name] for row in self._rows if row.get(name) is not None), length))

    def sample(self, name: Any, length: int) -> Sample:
        return sample_of(self._first(name, length))

    def may_hold_text(self, name: Any) -> bool:
        return any(isinstance(cell, str) for cell in self._first(name, 1))

    def cells(self, name: Any) -> list[Any]:
        return [row.get(name) for row in self._rows]

    def numbers(self, names: Sequence[Any]) -> Floats:
        return as_floats([[row.get(name) for name in names] for row in self._rows], names)

    def times(self, name: Any) -> tuple[Any, None]:
        return None if name is None else self.cells(name), None
