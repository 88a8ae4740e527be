"""Which of a table's columns are channels, which is the time, and why the others are left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from seenbefore.base import column_roles
from seenbefore.base.cells import MISSING, quoted
from seenbefore.base.column_roles import Role as Role
from seenbefore.base.column_roles import Sample
from seenbefore.base.errors import InputError
from seenbefore.base.limits import MAX_CHANNELS
from seenbefore.tables import names
from seenbefore.tables.source import Source, TooLittleError, column_of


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

    samples = _samples(source, sample, [name for name in source.names if name not in given])
    roles = column_roles.judge(
        samples,
        [name for name in source.names if name != by],
        keys=None if by is None else partial(_numbered, column_of(sample, by)),
        has_channels=bool(asked),
        is_whole_table=not source.live,
        row_names=source.names[0] if source.has_row_names else None,
    )
    clocks = column_roles.clocks(roles, samples) if time is None else [time]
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


def _samples(source: Source, sample: pl.DataFrame, free: list[str]) -> dict[str, Sample]:
    length = column_roles.sample_length(sample.width)
    cells = {name: _present(column_of(sample, name), length) for name in free}
    if not source.live:
        cells.update(_look_ahead(source, [name for name in free if not cells[name]], length))
    return {name: Sample.of_text(cells[name]) for name in free}


def _numbered(keys: pl.Series, length: int) -> NDArray[np.integer]:
    return keys.head(length).rank("dense").fill_null(0).to_numpy()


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
