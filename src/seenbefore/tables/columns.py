"""Which of a table's columns are channels, which is the time, and why the others are left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.limits import MAX_CHANNELS
from seenbefore.io import column_roles
from seenbefore.io.blends import BlendError, Suspects, separating
from seenbefore.io.cells import DOTTED_CLOCK, MIDNIGHT, quoted
from seenbefore.io.column_roles import Role, Sample
from seenbefore.io.times.columns import rough_seconds
from seenbefore.io.times.reading import Reading
from seenbefore.tables.names import find, matching
from seenbefore.tables.options import TableOptions
from seenbefore.tables.source import (
    Source,
    TooLittleError,
    codes_of,
    column_of,
    first_cells,
    is_plain,
    without_missing,
)

_TAIL_ROWS = 2000  # Kept from earlier rows, to compare the next ones with.
_WATCHED_ROWS = 200  # After a new value, since its first rows prove little.
_MOST_VALUES = 10_000  # A column with more is free text.


@dataclass(frozen=True)
class Selection:
    channels: list[str]
    timing: list[str]
    """The time, or a date and a time of day, or neither."""
    keys: list[str]
    tags: list[str]
    skipped: dict[str, str]
    roles: dict[str, Role]
    """What the plain columns that the user did not name were taken for."""

    @property
    def time(self) -> str | None:
        return self.timing[0] if self.timing else None

    @property
    def notes(self) -> list[str]:
        return [f"The time joins {' and '.join(map(quoted, self.timing))}."] if len(self.timing) > 1 else []

    def left_out_as(self, *roles: Role) -> list[str]:
        return [name for role in roles for name in self.skipped if self.roles.get(name) is role]

    def times(self, cells: pl.DataFrame) -> pl.Series | None:
        parts = [column_of(cells, name) for name in self.timing]
        if len(parts) < 2:
            return parts[0] if parts else None
        if parts[0].dtype.is_temporal() and parts[1].dtype == pl.Time:
            return pl.select(pl.lit(parts[0]).dt.combine(pl.lit(parts[1]))).to_series()
        date, clock = map(without_missing, parts)
        return date.str.replace(MIDNIGHT, "") + " " + clock.str.replace(DOTTED_CLOCK, "$1:$2:$3")


def choose_columns(source: Source, sample: pl.DataFrame, options: TableOptions) -> Selection:
    ignored, asked, timing, keys, tags = given = _named_columns(sample, options)
    cells, constants = _scan_columns(source, sample, set().union(*given), options.missing)
    samples = {name: Sample.of_text(first) for name, first in cells.items()}
    kept = [] if asked else [name for name in samples if name in options.known.channels]
    roles = column_roles.judge(
        samples,
        [name for name in source.names if name not in keys + tags],
        keys=(lambda length: codes_of(sample.head(length), keys + tags)) if keys or tags else None,
        has_channels=bool(asked or kept),
        is_whole_table=not source.live,
        row_names=source.names[0] if source.has_row_names else None,
    )
    roles |= dict.fromkeys(kept, Role.CHANNEL)
    constants = [name for name in constants if name not in kept]
    clocks = column_roles.clocks(roles, samples)
    running = [name for name in clocks if name not in constants]
    pair = column_roles.date_and_clock(clocks, cells) if len(clocks) > 1 else []
    timing = timing or pair or running[:1]
    # A live feed cannot look ahead to see whether an empty column stays so.
    wanted = (Role.CHANNEL, Role.EMPTY) if source.live and not tags else (Role.CHANNEL,)
    found = [name for name, role in roles.items() if role in wanted]
    before = [name for name in found if name in options.known.left_out]
    found = [name for name in found if name not in before]
    channels = asked or [name for name in found if options.keep_constants or name not in constants] or found
    roles |= {name: Role.CONSTANT for name in constants if name in clocks + found}
    roles |= dict.fromkeys(before, Role.LEFT_OUT_BEFORE)
    skipped = {
        name: (Role.IGNORED if name in ignored else Role.UNASKED if asked else roles[name]).value
        for name in source.names
        if name not in (*channels, *timing, *keys, *tags)
    }
    _require_channels(channels, skipped | dict.fromkeys(timing, "the time") | dict.fromkeys(keys, "a key"))
    roles = {name: role for name, role in roles.items() if is_plain(sample[name].dtype)}
    return Selection(channels, timing, keys, tags, skipped, roles)


def role_of_late(name: str, cells: pl.DataFrame, options: TableOptions) -> Role:
    """What a column that appears further down is taken for."""
    if matching(name, options.ignore):
        return Role.IGNORED
    if matching(name, options.columns or options.known.channels):
        return Role.CHANNEL
    if options.columns or name in options.known.left_out:
        return Role.UNASKED if options.columns else Role.LEFT_OUT_BEFORE
    first = first_cells(column_of(cells, name), column_roles.sample_length(cells.width), options.missing)
    samples = {name: Sample.of_text(first)}
    return column_roles.judge(samples, cells.columns, keys=None, has_channels=True)[name]


def _named_columns(sample: pl.DataFrame, options: TableOptions) -> list[list[str]]:
    """Those to ignore, the channels, the times, the keys and the tags, as the table spells them."""
    names, time = sample.columns, options.time
    timing = [] if time is None else [time] if matching(time, names) else time.split(",", 1)
    # A channel that has been tracked is no misspelling, if this table lacks it.
    columns = [n for n in options.columns if matching(n, names) or not matching(n, options.known.channels)]
    parts = (dict.fromkeys(options.ignore), columns or options.columns, timing, options.by, options.pivot)
    ignored, *used = [[find(name, names) for name in part] for part in parts]
    every = [name for part in used for name in part]
    for name in every:
        if every.count(name) + (name in ignored) > 1:
            raise InputError(f"column {quoted(name)} is named twice, and can have only one use")
        if not is_plain(dtype := sample[name].dtype) or (name in used[0] and dtype.is_temporal()):
            raise InputError(f"column {quoted(name)} cannot be used that way: its type is {dtype}")
    return [ignored, *used]


def _require_channels(channels: list[str], others: dict[str, str]) -> None:
    if not channels:
        reasons = [f"{quoted(name)} is {use}" for name, use in others.items()][:12]
        raise TooLittleError(f"no column is a channel: {', '.join(reasons)}; name one with --columns")
    if len(channels) > MAX_CHANNELS:
        raise InputError(
            f"it has {len(channels):,} channels, and the limit is {MAX_CHANNELS}; choose some with --columns"
        )


def _scan_columns(
    source: Source, sample: pl.DataFrame, given: set[str], missing: Sequence[str]
) -> tuple[dict[str, list[str]], list[str]]:
    """The other columns' first cells, however far down a file they are, and those that never change."""
    length = column_roles.sample_length(sample.width)
    cells = {n: first_cells(column_of(sample, n), length, missing) for n in source.names if n not in given}
    constants = [name for name in cells if not source.live and column_roles.may_be_constant(cells[name])]
    for rows in source.rows() if constants or not (source.live or all(cells.values())) else ():
        cells |= {n: first_cells(column_of(rows.cells, n), length, missing) for n in cells if not cells[n]}
        constants = [n for n in constants if column_of(rows.cells, n).eq_missing(sample[n].head(1)).all()]
        if all(cells.values()) and not constants:
            break
    return cells, constants


class BlendDetector:
    """Applies the rule for blended series to the rows around each new value of a column that is left out."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._texts, self._identifiers = map(selection.left_out_as, (Role.TEXT, Role.IDENTIFIER))
        self._seen: dict[str, set[Any]] = {name: set() for name in self._texts + self._identifiers}
        self._tail: tuple[pl.DataFrame, Floats] | None = None
        self._rows_to_watch = 0
        self.has_suspects = bool(self._seen)

    def check(self, cells: pl.DataFrame, values: Floats) -> None:
        if not self.has_suspects:
            return
        for name, seen in self._seen.items():
            if len(seen) < _MOST_VALUES and (new := set(column_of(cells, name).unique().to_list()) - seen):
                seen |= new
                self._rows_to_watch = len(cells) + _WATCHED_ROWS
        is_watched, self._rows_to_watch = self._rows_to_watch > 0, self._rows_to_watch - len(cells)
        if self._tail is not None:
            cells, values = pl.concat([self._tail[0], cells]), np.concatenate([self._tail[1], values])
        self._tail = cells.tail(_TAIL_ROWS).rechunk(), values[-_TAIL_ROWS:].copy()
        if is_watched and any(len(seen) > 1 for seen in self._seen.values()):
            self._examine(cells, values)

    def _examine(self, cells: pl.DataFrame, values: Floats) -> None:
        selection, kinds = self._selection, (self._texts, self._identifiers)
        suspects = Suspects(*({name: column_of(cells, name).to_list() for name in names} for names in kinds))
        seconds = partial(rough_seconds, selection.times(cells), Reading()) if selection.time else None
        if names := separating(suspects, codes_of(cells, selection.keys + selection.tags), seconds, values):
            raise BlendError(suspects, names, selection.keys, selection.tags)
