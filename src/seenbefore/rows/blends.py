"""Refusing a long frame whose series would be tracked as one. The command uses the same rule."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from seenbefore.base import column_names, column_roles
from seenbefore.base.cells import Kind
from seenbefore.base.checks import Floats
from seenbefore.base.column_roles import Keys
from seenbefore.base.errors import InputError
from seenbefore.base.series import BlendError, Codes, labels, separating
from seenbefore.rows.channels import Channels, choose
from seenbefore.times.columns import read_column
from seenbefore.times.reading import Reading


def require_one_series(
    rows: Any,
    time: Any,
    channels: Sequence[str] | None,
    known: Channels,
    keys: Keys | None = None,
    by: Sequence[str] = (),
) -> None:
    """Takes what `read_rows` does, and the names of the keys' columns. Only a frame can be refused."""
    if not hasattr(rows, "columns"):
        return
    from seenbefore.rows import frames  # Narwhals takes a while to import.

    if (frame := frames.as_frame(rows)) is None or len(frame) < 2:
        return
    texts = [name for name, dtype in frame.schema.items() if _may_hold_text(dtype)]
    identifiers = [n for n in frame.columns if n not in texts and column_names.names_identifier(str(n))]
    if not texts + identifiers:
        return
    sample, length = partial(frames.sample, frame), column_roles.sample_length(len(frame.columns))
    named = time if isinstance(time, str) else None
    choice = choose(
        frame.columns, sample, named, channels, known, keys, is_timed=frames.has_clock_index(frame)
    )
    texts = [name for name in texts if name != choice.time and sample(name, length).kind is Kind.TEXT]
    identifiers = [name for name in identifiers if str(name) in choice.left_out]
    times = frames.times_apart(frame, choice.time)[1] if time is None or named else time
    seconds = partial(_seconds, times) if hasattr(times, "__len__") and len(times) == len(frame) else None
    owners = np.zeros(len(frame), np.intp) if keys is None else keys(len(frame))
    values = frames.numbers(frame, [name for name in choice.channels if frame.schema[name].is_numeric()])
    if len(owners) == len(frame) and (
        names := separating(_labels(frame, texts), _labels(frame, identifiers), owners, seconds, values)
    ):
        column = frame.get_column(next(name for name in frame.columns if str(name) == names[0]))
        examples = list(map(str, column.drop_nulls().unique(maintain_order=True).head(4).to_list()))
        raise InputError(BlendError(names, examples, by, ()).in_python)


def _may_hold_text(dtype: Any) -> bool:
    return not (dtype.is_numeric() or dtype.is_temporal() or dtype.is_nested() or dtype.is_boolean())


def _seconds(times: Any) -> Floats:
    return read_column(times, Reading()).seconds


def _labels(frame: Any, names: Sequence[Any]) -> dict[str, Codes]:
    columns = {str(name): frame.get_column(name) for name in names}
    return {
        name: labels(_codes(cells.to_list()), cells.is_null().to_numpy()) for name, cells in columns.items()
    }


def _codes(cells: list[Any]) -> Codes:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(str(cell), len(numbers)) for cell in cells], np.intp)
