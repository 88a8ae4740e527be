"""Which of a table's columns are channels, which is the time, and why the others are left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from seenbefore.base import column_names, column_roles
from seenbefore.base.cells import (
    DOTTED_CLOCK,
    MIDNIGHT,
    MISSING,
    is_clock,
    is_date,
    is_value,
    quoted,
    unit_of,
)
from seenbefore.base.column_roles import Role, Sample
from seenbefore.base.errors import InputError
from seenbefore.base.limits import MAX_CHANNELS
from seenbefore.tables import names
from seenbefore.tables.request import Request
from seenbefore.tables.source import Source, TooLittleError, codes_of, column_of, first_cells

_LEAST_CONSTANT_ROWS = 10


@dataclass(frozen=True)
class Choice:
    channels: list[str]
    time: str | None
    clock: str | None
    """The time of day, if `time` gives only the date."""
    keys: list[str]
    tags: list[str]
    skipped: dict[str, str]
    roles: dict[str, Role]
    """What the plain columns that the user did not name were taken for."""

    @property
    def notes(self) -> list[str]:
        return (
            [f"The time is {quoted(self.time or '')} and {quoted(self.clock)} together."]
            if self.clock
            else []
        )

    def left_out_as(self, role: Role) -> list[str]:
        return [name for name in self.skipped if self.roles.get(name) is role]

    def times(self, cells: pl.DataFrame) -> pl.Series | None:
        if self.time is None or self.clock is None:
            return None if self.time is None else column_of(cells, self.time)
        date, clock = column_of(cells, self.time), column_of(cells, self.clock)
        if date.dtype.is_temporal() and clock.dtype == pl.Time:
            return pl.select(pl.lit(date).dt.combine(pl.lit(clock))).to_series()
        texts = (part.cast(pl.String) for part in (date, clock))
        date, clock = (
            text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None) for text in texts
        )
        return date.str.replace(MIDNIGHT, "") + " " + clock.str.replace(DOTTED_CLOCK, "$1:$2:$3")


def choose_columns(source: Source, sample: pl.DataFrame, request: Request) -> Choice:
    timing = [] if request.time is None else [request.time]
    if timing and timing[0].count(",") == 1 and not names.matching(timing[0], source.names):
        timing = timing[0].split(",")
    ignored, asked, timing, keys, tags = (
        [names.find(name, source.names) for name in part]
        for part in (request.ignore, request.columns, timing, request.by, request.pivot)
    )
    given = [*dict.fromkeys(ignored), *asked, *timing, *keys, *tags]
    for name in given:
        dtype = sample.schema[name]
        if given.count(name) > 1:
            raise InputError(
                f"column {quoted(name)} is named twice in --columns, --ignore, --time, --by and --pivot"
            )
        if name not in ignored and (not _is_plain(dtype) or (name in asked and dtype.is_temporal())):
            raise InputError(f"column {quoted(name)} cannot be used that way: its type is {dtype}")

    free = [name for name in source.names if name not in given]
    cells, constants = _look(source, sample, free, request.missing)
    samples = {name: Sample.of_text(cells[name]) for name in free}
    roles = column_roles.judge(
        samples,
        [name for name in source.names if name not in (*keys, *tags)],
        keys=(lambda length: codes_of(sample.head(length), keys + tags)) if keys or tags else None,
        has_channels=bool(asked),
        is_whole_table=not source.live,
        row_names=source.names[0] if source.has_row_names else None,
    )
    clocks = column_roles.clocks(roles, samples)
    timing = (
        timing or _date_and_clock(clocks, cells) or [name for name in clocks if name not in constants][:1]
    )
    # A live feed cannot look ahead to see whether an empty column stays so.
    found = [
        name
        for name in roles
        if roles[name] is Role.CHANNEL or (source.live and not tags and roles[name] is Role.EMPTY)
    ]
    varying = [name for name in found if request.keep_constants or name not in constants]
    channels = asked or varying or found
    roles |= {name: Role.CONSTANT for name in constants if name in (*clocks, *found)}
    skipped = {
        name: "ignored" if name in ignored else (Role.CHANNEL if asked else roles[name]).value
        for name in source.names
        if name not in (*channels, *timing, *keys, *tags)
    }
    if not channels:
        uses = skipped | dict.fromkeys(timing, "the time") | dict.fromkeys(keys + tags, "a key")
        reasons = [f"{quoted(name)} is {use}" for name, use in uses.items()][:12]
        raise TooLittleError(f"no column is a channel: {', '.join(reasons)}; name one with --columns")
    if len(channels) > MAX_CHANNELS:
        raise InputError(
            f"it has {len(channels):,} channels, and the limit is {MAX_CHANNELS}; choose some with --columns"
        )
    time, clock, *_ = *timing, None, None
    plain = {name: role for name, role in roles.items() if _is_plain(sample.schema[name])}
    return Choice(channels, time, clock, keys, tags, skipped, plain)


def _is_plain(dtype: pl.DataType) -> bool:
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object))


def _date_and_clock(clocks: list[str], cells: dict[str, list[str]]) -> list[str]:
    """A column of dates and one of times of day, if the best time is one of them."""
    dates, days = (
        [n for n in clocks if 2 * sum(map(test, cells[n])) > len(cells[n])] for test in (is_date, is_clock)
    )
    repeats = dates and 2 * len(set(cells[dates[0]])) <= len(cells[dates[0]])
    days = [name for name in days if column_names.may_name_clock(name)] or (days if repeats else [])
    pair = [*[name for name in dates if name not in days][:1], *days[:1]]
    return pair if len(pair) == 2 and clocks[0] in pair else []


def _may_be_setting(cell: str) -> bool:
    """Text is left out whether it changes or not, and 0 or 1 is a switch that has not moved yet."""
    return bool(is_value(cell) or unit_of(cell)) and not re.fullmatch(r"(?i)[01](?:[.,]0+)?|true|false", cell)


def _look(
    source: Source, sample: pl.DataFrame, free: list[str], missing: Sequence[str]
) -> tuple[dict[str, list[str]], list[str]]:
    """Each column's first cells, however far down a file they are, and the columns that never change."""
    length = column_roles.sample_length(sample.width)
    cells = {name: first_cells(column_of(sample, name), length, missing) for name in free}
    if source.live:
        return cells, []
    alike = [name for name in free if len(set(cells[name])) == 1 and _may_be_setting(cells[name][0])]
    constants = alike if len(sample) >= _LEAST_CONSTANT_ROWS else []
    for rows in source.rows() if constants or not all(cells.values()) else ():
        cells |= {n: first_cells(column_of(rows.cells, n), length, missing) for n in free if not cells[n]}
        constants = [n for n in constants if column_of(rows.cells, n).eq_missing(sample[n].head(1)).all()]
        if all(cells.values()) and not constants:
            break
    return cells, constants
