"""A long table of time, tag and value, seen as the wide table that has a column for each tag.

The cells stay as they were given, so the wide table's columns are judged and read like any others.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import polars as pl

from seenbefore.base.cells import quoted
from seenbefore.base.column_names import names_value
from seenbefore.base.column_roles import Role
from seenbefore.base.errors import InputError
from seenbefore.base.files import scratch_file
from seenbefore.base.limits import MAX_COLUMNS, MAX_TAGS
from seenbefore.base.series import Codes
from seenbefore.tables.columns import Choice, choose_columns
from seenbefore.tables.long.readings import key_fields, read
from seenbefore.tables.long.sorting import Sorter
from seenbefore.tables.long.widening import row_numbers, widened
from seenbefore.tables.names import find, listed, matching, unique_names
from seenbefore.tables.request import Request
from seenbefore.tables.source import Rows, Source, TooLittleError

_SETTLED_READINGS = 3  # A live feed's tags are taken as known once each has come so often,
_MOST_AWAITED_READINGS = 20  # or any one this often.
_LONG_RUN = 20
_MOST_NOTICES = 100


def pivoted(long: Source, request: Request, stack: ExitStack, *, can_wait: bool) -> tuple[Source, Request]:
    """The wide table, and what is left to ask of it. A name that is no column of the long one is a tag."""
    (columns, asked), (ignore, ignored) = _parted(request.columns, long), _parted(request.ignore, long)
    choice = _long_choice(long, replace(request, columns=columns, ignore=ignore, keep_constants=False))
    wide = _Feed(long, choice, asked, can_wait) if long.live else _File(long, choice, asked, stack)
    tags = list(wide.columns)
    # A tag to ignore need not be there, if a feed may bring it yet or others were chosen.
    ignored = [name for name in ignored if matching(name, tags) or not (long.live or asked)]
    columns, ignore = ([wide.columns[find(name, tags)] for name in part] for part in (asked, ignored))
    time, reverse = choice.time, request.reverse and choice.time is None
    return wide, replace(request, columns=columns, ignore=ignore, time=time, pivot=(), reverse=reverse)


def _parted(names: Sequence[str], long: Source) -> tuple[list[str], list[str]]:
    """Those that name columns, and those that name tags."""
    columns = [name for name in names if matching(name, long.names)]
    return columns, [name for name in names if name not in columns]


def _long_choice(long: Source, request: Request) -> Choice:
    """Columns named for the values are taken whatever they hold: the first tags may be text, or times."""
    used = [*request.ignore, *request.by, *request.pivot, request.time or ""]
    taken = {name for wanted in used for name in matching(wanted, long.names)}
    named = [name for name in long.names if names_value(name) and name not in taken]
    plain = [name for name in named if name.lower() != "state"]
    sample = long.sample()
    choice = choose_columns(long, sample, replace(request, columns=request.columns or plain or named))
    # Beside columns of numbers, `state` is just one more column.
    is_sure = request.columns or plain or not choice.left_out_as(Role.CHANNEL)
    return choice if is_sure else choose_columns(long, sample, request)


class _Wide(Source):
    columns: dict[str, str]
    """The name of each channel's column."""

    def __init__(self, long: Source, choice: Choice, asked: list[str]) -> None:
        super().__init__()
        self.format, self.unit, self.separator, self.live = long.format, long.unit, long.separator, long.live
        self._long, self._choice, self._asked, self._keys = long, choice, asked, key_fields(choice)
        self._given = [*filter(None, [choice.time]), *choice.keys]
        self._counts: Counter[str] = Counter()
        rest = f", and not from {listed(choice.skipped)}" if choice.skipped else ""
        taken = f"The tags in {listed(choice.tags)} take their values from {listed(choice.channels)}{rest}."
        self.encoding_notes, self.notes = long.encoding_notes, [*long.notes, *choice.notes, taken]

    def as_given(self, cells: pl.DataFrame, name: str) -> pl.Series:
        return self._long.as_given(cells, name)

    def _count(self, readings: pl.DataFrame) -> None:
        self._counts.update(dict(readings.group_by("channel", maintain_order=True).len().iter_rows()))
        if len(self._counts) > (most := MAX_COLUMNS if self._asked else MAX_TAGS):
            raise InputError(
                f"--pivot finds over {most:,} tags in {listed(self._choice.tags)}; "
                f"{'' if self._asked else 'choose some with --columns, or '}track each apart with --by"
            )

    def _name_columns(self, tags: list[str]) -> None:
        tags = list(dict.fromkeys(find(name, tags) for name in self._asked)) or tags
        if not tags:
            raise TooLittleError("no line has a tag and a value")
        self.columns = dict(zip(tags, unique_names([*self._given, *tags])[len(self._given) :], strict=True))
        self.names, self._tags = [*self._given, *self.columns.values()], pl.Enum(tags)

    def _known(self, readings: pl.DataFrame) -> pl.DataFrame:
        """Those whose tags are columns, each with its column's place as its channel."""
        places = readings["channel"].cast(self._tags, strict=False).to_physical()
        placed = readings.with_columns(places)
        return placed.drop_nulls("channel") if places.has_nulls() else placed

    def _widened(self, readings: pl.DataFrame, numbers: Codes | None = None) -> Iterator[Rows]:
        numbers = row_numbers(readings, self._keys)[0] if numbers is None else numbers
        return widened(readings, numbers, self._given, self.names[len(self._given) :])


class _File(_Wide):
    """Read once, to learn its tags. Its readings then come back in order of time."""

    def __init__(self, long: Source, choice: Choice, asked: list[str], stack: ExitStack) -> None:
        super().__init__(long, choice, asked)
        self._sorter = Sorter(stack.enter_context(scratch_file()))
        for readings, _ in read(long, self._choice):
            self._count(readings)
            if asked:
                tags = readings["channel"].unique().to_list()
                wanted = [tag for name in asked for tag in matching(name, tags)]
                readings = readings.filter(pl.col("channel").is_in(wanted))
            self._sorter.add(readings)
        self._name_columns(list(self._counts))

    @property
    def progress(self) -> float:
        return self._sorter.progress

    def rows(self) -> Iterator[Rows]:
        for readings in map(self._known, self._sorter.in_order()):
            if len(readings):
                yield from self._widened(readings)


class _Feed(_Wide):
    """Its tags are those of its first lines, and its readings are taken as they arrive."""

    progress = None

    def __init__(self, long: Source, choice: Choice, asked: list[str], can_wait: bool) -> None:
        super().__init__(long, choice, asked)
        self._head = next(read(long, self._choice))[0]
        self._count(self._head)
        self._reported: set[str] = set()
        awaited = [name for name in asked if not matching(name, list(self._counts))]
        if can_wait and not self._is_settled(awaited):
            raise TooLittleError("its tags are not known yet")
        if len(awaited) == len(asked):  # If none has come, they are misspelled.
            awaited = []
        self.notes += [f"No line has had the tag {quoted(tag)} so far." for tag in awaited]
        self._name_columns([*self._counts, *awaited])

    def _is_settled(self, awaited: list[str]) -> bool:
        counts = list(self._counts.values())
        if max(counts, default=0) >= _MOST_AWAITED_READINGS:
            return True
        return not awaited if self._asked else len(counts) > 1 and min(counts) >= _SETTLED_READINGS

    def sample(self) -> pl.DataFrame:
        return next(self._widened(self._known(self._head))).cells

    def rows(self) -> Iterator[Rows]:
        """A row is given once every tag is in it, or its key has moved on to another time."""
        held = self._known(self._head.clear())
        for readings, notices in read(self._long, self._choice):
            self._require_turns(readings)
            known = self._known(readings)
            if len(known) < len(readings) and not self._asked:
                notices += self._on_new_tags(readings)
            if notices:
                yield Rows(pl.DataFrame(), np.empty(0, np.int64), notices=notices)
            held = pl.concat([held, known], how="vertical_relaxed") if len(held) else known
            numbers, is_latest = row_numbers(held, self._keys)
            waits = is_latest & (np.bincount(numbers)[numbers] < len(self.columns))
            if not waits.all():
                yield from self._widened(held.filter(~waits), numbers[~waits])
                held = held.filter(waits)
        yield from self._widened(held)

    def _on_new_tags(self, readings: pl.DataFrame) -> list[str]:
        firsts = readings.unique("channel", keep="first", maintain_order=True)["channel", "line"].rows()
        new = [first for first in firsts if first[0] not in self.columns and first[0] not in self._reported]
        del new[_MOST_NOTICES - len(self._reported) :]
        self._reported.update(tag for tag, _ in new)
        return [
            f"line {line}: the tag {quoted(tag)} is new, and is left out; name all the tags with --columns"
            for tag, line in new
        ]

    def _require_turns(self, readings: pl.DataFrame) -> None:
        """Refuse a table that is piped in tag by tag, since its first rows would need its last lines."""
        if len(readings) < 2 * _LONG_RUN:
            return
        channel, moment = pl.col("channel"), pl.col("moment")
        is_long = pl.len().over(channel.rle_id()) >= _LONG_RUN
        goes_back = (channel != channel.shift()) & (moment < moment.shift(_LONG_RUN // 2))
        same_key = [pl.col(key).eq_missing(pl.col(key).shift()) for key in self._keys]
        if len(lines := readings.filter(is_long, is_long.shift(), goes_back, *same_key)["line"]):
            raise InputError(
                f"line {lines[0]}: the times start over with each tag; give a file, which can be sorted"
            )
