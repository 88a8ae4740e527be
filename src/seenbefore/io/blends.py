"""Refusing long rows whose series would be tracked as one. The command uses the same rule."""

from collections.abc import Callable, Sequence, Sized
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore.io import column_names, column_roles
from seenbefore.io.cells import Kind
from seenbefore.io.channels import Choice, Columns
from seenbefore.io.column_roles import Keys
from seenbefore.io.series import BlendError, Codes, labels, separating
from seenbefore.io.times.columns import read_column
from seenbefore.io.times.reading import Reading


class Suspects(NamedTuple):
    """The cells of the columns that are left out, and might tell series apart. None is missing."""

    texts: dict[str, list[Any]]
    identifiers: dict[str, list[Any]]


def require_one_series(
    columns: Columns, choice: Choice, times: Any, keys: Keys | None, by: Sequence[str], named: Sequence[Any]
) -> None:
    """`times` are any that were given apart from the columns. The `named` channels may hold words."""
    if columns.length < 2:
        return
    length = column_roles.sample_length(len(columns.names))
    others = [name for name in columns.names if name != choice.time and name not in named]
    worded = [name for name in others if columns.may_hold_text(name)]
    texts = {str(n): columns.cells(n) for n in worded if columns.sample(n, length).kind is Kind.TEXT}
    left_out = [name for name in columns.names if str(name) in choice.left_out and name not in worded]
    identifiers = {str(n): columns.cells(n) for n in left_out if column_names.names_identifier(str(n))}
    if not (texts or identifiers):
        return
    owners = np.zeros(columns.length, np.intp) if keys is None else keys(columns.length)
    if len(owners) != columns.length:  # The caller refuses such keys.
        return
    times = columns.times(choice.time)[0] if times is None else times
    seconds = partial(_seconds, times) if isinstance(times, Sized) and len(times) == columns.length else None
    values = columns.numbers([name for name in choice.channels if name not in (*worded, *named)])
    require_unblended(Suspects(texts, identifiers), owners, seconds, values, by)


def require_unblended(
    suspects: Suspects, owners: Codes, seconds: Callable[[], Floats] | None, values: Floats, by: Sequence[str]
) -> None:
    texts, identifiers = suspects
    text_codes, identifier_codes = ({n: _labels(part[n]) for n in part} for part in (texts, identifiers))
    if names := separating(text_codes, identifier_codes, owners, seconds, values):
        examples = dict.fromkeys(str(cell) for cell in (texts | identifiers)[names[0]] if cell is not None)
        raise InputError(BlendError(names, list(examples), by, ()).in_python)


def _seconds(times: Any) -> Floats:
    return read_column(times, Reading()).seconds


def _labels(cells: list[Any]) -> Codes:
    numbers: dict[str, int] = {}
    codes = np.array([numbers.setdefault(str(cell), len(numbers)) for cell in cells], np.intp)
    return labels(codes, np.array([cell is None for cell in cells]))
