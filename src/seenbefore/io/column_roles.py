"""The one rule for what a column holds, by its name and first values. docs/files.md states it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore.io import column_names
from seenbefore.io.cells import CellKind, is_clock, is_date, is_value, kind_of, meant_as_number, unit_of

_SAMPLE_CELLS = 20_000
_TELLING_ROWS = 10  # Noise runs in order for this long about once in two million columns.
_MOST_QUALITY_CODES = 5

# Given a number of rows, a number for the key of each of the first so many.
Keys: TypeAlias = Callable[[int], NDArray[np.integer[Any]]]


class Role(Enum):
    """What a column holds. The value is the reason given when it is left out."""

    CHANNEL = "one too many"
    IGNORED = "ignored"
    UNASKED = "not among the columns asked for"
    LEFT_OUT_BEFORE = "left out before"
    TIME = "another time"
    CALENDAR = "part of a date"
    ROW_NUMBER = "a row number"
    IDENTIFIER = "an identifier"
    QUALITY = "a quality code"
    QUERY = "part of the query"
    CONSTANT = "constant"
    TEXT = "text"
    EMPTY = "empty"


class Sample(NamedTuple):
    """A column's first values that are not missing."""

    kind: CellKind
    numbers: Floats
    """Empty if they are not plain numbers, or cannot be seen."""
    is_whole: bool

    @classmethod
    def without_numbers(cls, kind: CellKind) -> Self:
        return cls(kind, np.empty(0), is_whole=False)

    @classmethod
    def of_numbers(cls, numbers: Floats) -> Self:
        numbers = numbers[~np.isnan(numbers)]
        if not (len(numbers) and np.isfinite(numbers).all()):
            return cls.without_numbers(CellKind.NUMBER if len(numbers) else CellKind.MISSING)
        return cls(CellKind.NUMBER, numbers, bool((numbers == np.abs(numbers).round()).all()))

    @classmethod
    def of_text(cls, cells: Sequence[str]) -> Self:
        """Numbers win a tie, so that a bad cell is met as an error instead of hiding its column."""
        if 2 * sum(map(meant_as_number, cells)) < len(cells) and not _are_measures(cells):
            times = sum(kind_of(cell) is CellKind.TIME for cell in cells)
            return cls.without_numbers(CellKind.TIME if 2 * times >= len(cells) else CellKind.TEXT)
        try:
            return cls.of_numbers(np.array([cell.replace(",", ".") for cell in cells], np.float64))
        except ValueError:
            return cls.without_numbers(CellKind.NUMBER)


def _are_measures(cells: Sequence[str]) -> bool:
    """Whether cells like `45ms` are numbers with units, and not labels like `5G`, or seats like `12C`."""
    if not all(map(unit_of, cells)) or len(set(cells)) <= 2:
        return False
    return len(set(map(unit_of, cells))) == 1 or not all(map(str.isalnum, cells))


def sample_length(columns: int) -> int:
    """How many of each column's values to judge by."""
    return min(max(_SAMPLE_CELLS // max(columns, 1), 2 * _TELLING_ROWS), 1000)


def judge(
    samples: Mapping[str, Sample],
    header: Sequence[str],
    *,
    keys: Keys | None,
    has_channels: bool,
    is_whole_table: bool = False,
    row_names: str | None = None,
) -> dict[str, Role]:
    """The role of each column that the user has given none.

    Args:
        samples: Those columns.
        header: All the columns in order, but for the key.
        keys: The rows' keys, if they have any.
        has_channels: Whether another column is already known to be a channel.
        is_whole_table: Whether a column that is empty is known to stay so.
        row_names: A column that the file's layout shows to hold the rows' names.
    """
    if not samples:
        return {}
    # A column with nothing beside it numbers no other, however regular it is.
    alone = not has_channels and [sample.kind for sample in samples.values()].count(CellKind.NUMBER) == 1
    is_only_column = len(header) == 1 and keys is None
    numbered = keys(sample_length(len(header) + 1)) if keys else None
    roles = {}
    for name, (kind, numbers, is_whole) in samples.items():
        if column_names.names_query_part(name, header):
            roles[name] = Role.QUERY
        elif kind is CellKind.TIME or column_names.names_time(name):
            roles[name] = Role.EMPTY if kind is CellKind.MISSING and is_whole_table else Role.TIME
        elif column_names.names_row_number(name) or name == row_names:
            roles[name] = Role.ROW_NUMBER
        elif kind is not CellKind.NUMBER:
            roles[name] = Role.TEXT if kind is CellKind.TEXT else Role.EMPTY
        elif column_names.names_calendar_field(name) and not is_only_column:
            roles[name] = Role.CALENDAR if is_whole else Role.CHANNEL
        elif column_names.names_identifier(name) and is_whole:
            roles[name] = Role.IDENTIFIER
        elif is_whole and not alone and _is_quality_code(name, numbers, header):
            roles[name] = Role.QUALITY
        elif is_only_column or not len(numbers):
            roles[name] = Role.CHANNEL
        else:
            roles[name] = _role_of_numbers(name, numbers, numbered, first=name == header[0], alone=alone)
    return roles


def clocks(roles: Mapping[str, Role], samples: Mapping[str, Sample]) -> list[str]:
    """The columns that could be the time, the best first. A date says more than a count of seconds."""
    times = [name for role in (Role.TIME, Role.CALENDAR) for name in roles if roles[name] is role]
    return sorted(times, key=lambda name: samples[name].kind is not CellKind.TIME)


def date_and_clock(times: Sequence[str], cells: Mapping[str, Sequence[str]]) -> list[str]:
    """A column of dates and one of times of day, if the first of `times` is one of such a pair."""
    of_day = [name for name in times if 2 * sum(map(is_clock, cells[name])) > len(cells[name])]
    dates = [name for name in times if 2 * sum(map(is_date, cells[name])) > len(cells[name])]
    date = next((name for name in dates if name not in of_day), None)
    if date is None:
        return []
    repeats = 2 * len(set(cells[date])) <= len(cells[date])
    found = [name for name in of_day if column_names.may_name_clock(name)] or (of_day if repeats else [])
    return [date, found[0]] if found and times[0] in (date, found[0]) else []


def may_be_constant(cells: Sequence[str]) -> bool:
    """Whether these are all one time or number. A 0 or a 1 is rather a switch that has not moved yet."""
    if len(set(cells)) != 1 or len(cells) < _TELLING_ROWS:
        return False
    is_switch = re.fullmatch(r"[01](?:[.,]0+)?|true|false", cells[0], re.IGNORECASE)
    return bool(is_value(cells[0]) or unit_of(cells[0])) and not is_switch


def _is_quality_code(name: str, values: Floats, header: Sequence[str]) -> bool:
    return column_names.names_quality(name, header) and len(np.unique(values)) <= _MOST_QUALITY_CODES


def _role_of_numbers(
    name: str, values: Floats, keys: NDArray[np.integer] | None, *, first: bool, alone: bool
) -> Role:
    """Tell a measurement from a count of rows or of time, by how it moves."""
    for steps in _steps(values, keys):
        telling = len(values) >= _TELLING_ROWS and 2 * len(steps) >= _TELLING_ROWS
        in_order = bool((steps >= 0).all() or (steps <= 0).all())
        if in_order and column_names.may_name_time(name):
            return Role.TIME
        if in_order and not alone and _is_unix_time(values) and (steps.any() or not telling):
            return Role.TIME
        if telling and in_order and (np.abs(steps) == 1).all():
            return Role.ROW_NUMBER
        if telling and in_order and first and not alone and _ticks(steps):
            return Role.TIME
    return Role.CHANNEL


def _steps(values: Floats, keys: NDArray[np.integer] | None) -> Iterator[Floats]:
    """Differences from row to row: down the table, and then within each key."""
    yield np.diff(values)
    if keys is not None and len(keys) == len(values):
        order = np.argsort(keys, kind="stable")
        yield np.diff(values[order])[np.diff(keys[order]) == 0]


def _ticks(steps: Floats) -> bool:
    """Whether steps in one direction are a clock's: mostly equal, or kept up longer than a drift."""
    usual = np.median(steps)
    even = np.isclose(steps, usual, rtol=0.01, atol=0).mean() > 0.7
    return bool(usual != 0 and (even or len(steps) >= 500))


def _is_unix_time(values: Floats) -> bool:
    """Whether the values lie between 2008 and 2049, in seconds or down to nanoseconds."""
    return any(values.min() > 1.2e9 * unit and values.max() < 2.5e9 * unit for unit in (1, 1e3, 1e6, 1e9))
