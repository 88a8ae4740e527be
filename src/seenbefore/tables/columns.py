"""Which columns are channels, which is the time, and why the others are left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore.base import column_names
from seenbefore.base.errors import InputError
from seenbefore.base.limits import MAX_CHANNELS
from seenbefore.tables import names
from seenbefore.tables.cells import MISSING, Kind, kind_of, meant_as_number, quoted
from seenbefore.tables.source import Source, TooLittleError, column_of

_SAMPLE_CELLS = 20_000
_TELLING_ROWS = 10  # Noise runs in order for this long about once in two million columns.


class Role(Enum):
    """What a column holds. The value is the reason given when it is left out."""

    CHANNEL = "not among the columns asked for"
    TIME = "another time"
    CALENDAR = "part of a date"
    ROW_NUMBER = "a row number"
    IDENTIFIER = "an identifier"
    TEXT = "text"
    EMPTY = "empty"


@dataclass(frozen=True)
class Request:
    columns: Sequence[str] | None
    ignore: Sequence[str]
    time: str | None
    by: str | None


@dataclass(frozen=True)
class Choice:
    channels: list[str]
    time: str | None
    by: str | None
    skipped: dict[str, str]
    clocks: list[str]
    """The time, then any other columns that may show which way the rows run."""
    guessed: dict[str, Role]
    """On a live feed, the columns judged as text or empty from its first lines."""


def choose_columns(source: Source, sample: pl.DataFrame, request: Request) -> Choice:
    ignored = [names.find(name, source.names) for name in request.ignore]
    asked = [names.find(name, source.names) for name in request.columns or ()]
    time, by = (
        None if name is None else names.find(name, source.names) for name in (request.time, request.by)
    )
    given = [*dict.fromkeys(ignored), *asked, *filter(None, (time, by))]
    for name in given:
        if given.count(name) > 1:
            raise InputError(f"column {quoted(name)} is named twice in --columns, --ignore, --time and --by")
        dtype = sample.schema[name]
        if name not in ignored and (
            dtype.is_nested() or dtype == pl.Binary or (name in asked and dtype.is_temporal())
        ):
            raise InputError(f"column {quoted(name)} cannot be used that way: its type is {dtype}")

    roles = _roles(source, sample, [name for name in source.names if name not in given], by, bool(asked))
    times = [name for role in (Role.TIME, Role.CALENDAR) for name in roles if roles[name] is role]
    # A date says more than a count of seconds beside it.
    times.sort(key=lambda name: _kind_of_column(_present(column_of(sample, name), 1)) is not Kind.TIME)
    clocks = times if time is None else [time]
    time = clocks[0] if clocks else None

    # A live feed cannot look ahead to see whether an empty column stays so.
    wanted = (Role.CHANNEL, Role.EMPTY) if source.live else (Role.CHANNEL,)
    channels = asked or [name for name, role in roles.items() if role in wanted]
    skipped = {
        name: "ignored" if name in ignored else (Role.CHANNEL if asked else roles[name]).value
        for name in source.names
        if name not in (*channels, time, by)
    }
    if not channels:
        found = [f"{quoted(name)} is {reason}" for name, reason in skipped.items()][:10]
        found += [f"{quoted(name)} is the {use}" for name, use in ((time, "time"), (by, "key")) if name]
        raise TooLittleError(f"no column is a channel: {', '.join(found)}; name one with --columns")
    if len(channels) > MAX_CHANNELS:
        raise InputError(
            f"it has {len(channels):,} channels, and the limit is {MAX_CHANNELS}; choose some with --columns"
        )
    unsure = source.live and not asked
    guessed = {name: roles[name] for name in roles if unsure and roles[name] in (Role.TEXT, Role.EMPTY)}
    return Choice(channels, time, by, skipped, clocks, guessed)


def _roles(
    source: Source, sample: pl.DataFrame, free: list[str], by: str | None, has_channels: bool
) -> dict[str, Role]:
    length = min(max(_SAMPLE_CELLS // sample.width, 2 * _TELLING_ROWS), 1000)
    cells = {name: _present(column_of(sample, name), length) for name in free}
    if not source.live:
        cells.update(_look_ahead(source, [name for name in free if not cells[name]], length))
    kinds = {name: _kind_of_column(cells[name]) for name in free}
    # A column with nothing beside it numbers no other, however regular it is.
    alone = not has_channels and list(kinds.values()).count(Kind.NUMBER) == 1
    keys = None if by is None else column_of(sample, by).head(length).rank("dense").fill_null(0).to_numpy()

    roles = {}
    for name, kind in kinds.items():
        first = name == next(other for other in source.names if other != by)
        if kind is Kind.TIME or column_names.names_time(name):
            roles[name] = Role.EMPTY if kind is Kind.MISSING and not source.live else Role.TIME
        elif column_names.names_row_number(name) or (name == source.names[0] and source.has_row_names):
            roles[name] = Role.ROW_NUMBER
        elif kind is not Kind.NUMBER:
            roles[name] = Role.TEXT if kind is Kind.TEXT else Role.EMPTY
        elif column_names.names_calendar_field(name) and not (alone and len(source.names) == 1):
            roles[name] = Role.CALENDAR if _is_whole(cells[name]) else Role.CHANNEL
        elif column_names.names_identifier(name) and _is_whole(cells[name]):
            roles[name] = Role.IDENTIFIER
        elif len(source.names) == 1:
            roles[name] = Role.CHANNEL
        else:
            roles[name] = _role_of_numbers(name, _floats(cells[name]), keys, first=first, alone=alone)
    return roles


def _role_of_numbers(
    name: str, values: NDArray[np.float64], keys: NDArray[np.integer] | None, *, first: bool, alone: bool
) -> Role:
    """Tell a measurement from a count of rows or of time, by how it moves."""
    if not np.isfinite(values).all():
        return Role.CHANNEL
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


def _steps(values: NDArray[np.float64], keys: NDArray[np.integer] | None) -> Iterator[NDArray[np.float64]]:
    """Differences from row to row: down the table, and then within each key."""
    yield np.diff(values)
    if keys is not None and len(keys) == len(values):
        order = np.argsort(keys, kind="stable")
        yield np.diff(values[order])[np.diff(keys[order]) == 0]


def _ticks(steps: NDArray[np.float64]) -> bool:
    """Whether steps in one direction are a clock's: mostly equal, or kept up longer than a drift."""
    usual = np.median(steps)
    even = np.isclose(steps, usual, rtol=0.01, atol=0).mean() > 0.7
    return bool(usual != 0 and (even or len(steps) >= 500))


def _is_unix_time(values: NDArray[np.float64]) -> bool:
    """Whether the values lie between 2008 and 2049, in seconds or down to nanoseconds."""
    return any(values.min() > 1.2e9 * unit and values.max() < 2.5e9 * unit for unit in (1, 1e3, 1e6, 1e9))


def _is_whole(cells: list[str]) -> bool:
    return all(cell.removesuffix(".0").isdigit() for cell in cells)


def _floats(cells: list[str]) -> NDArray[np.float64]:
    try:
        return np.array([cell.replace(",", ".") for cell in cells], np.float64)
    except ValueError:
        return np.array([np.nan])


def _present(column: pl.Series, most: int) -> list[str]:
    """The first cells that are not missing, as text."""
    if column.dtype.is_temporal():
        return ["00:00"] * min(column.count(), most)
    cells = [text for cell in column.head(most) if (text := str(cell)).strip().lower() not in MISSING]
    if len(cells) < most < len(column):  # A sparse column: look further down.
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            return [str(cell) for cell in column.drop_nulls().head(most)]
        texts = column.cast(pl.String)
        cells = texts.filter(~texts.str.strip_chars().str.to_lowercase().is_in(MISSING)).head(most).to_list()
    return cells


def _look_ahead(source: Source, empty: list[str], most: int) -> dict[str, list[str]]:
    """The first cells of columns that start out empty, however far down the file they are."""
    found: dict[str, list[str]] = {}
    for rows in source.rows() if empty else ():
        found |= {
            name: cells
            for name in empty
            if name not in found and (cells := _present(column_of(rows.cells, name), most))
        }
        if len(found) == len(empty):
            break
    return found


def _kind_of_column(cells: list[str]) -> Kind:
    """Numbers win a tie, so that a bad cell is met as an error instead of hiding its column."""
    if not cells:
        return Kind.MISSING
    if 2 * sum(map(meant_as_number, cells)) >= len(cells):
        return Kind.NUMBER
    return Kind.TIME if 2 * sum(kind_of(cell) is Kind.TIME for cell in cells) >= len(cells) else Kind.TEXT
