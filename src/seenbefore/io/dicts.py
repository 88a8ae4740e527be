"""A list of dicts, as columns."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io.arrays import as_floats
from seenbefore.io.channels import Columns, sample_of
from seenbefore.io.column_roles import Sample


class Dicts(Columns):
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
