"""A long table of time, tag and value, seen as the wide table that has a column for each tag.

The cells stay as they were given, so the wide table's columns are judged and read like any others.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from seenbefore._utils.errors import InputError
from seenbefore._utils.files import scratch_file
from seenbefore._utils.limits import MAX_COLUMNS, MAX_TAGS
from seenbefore.io.cells import quoted
from seenbefore.io.column_names import names_value
from seenbefore.io.column_roles import Role
from seenbefore.tables.columns import Selection, choose_columns
from seenbefore.tables.long.external_sort import Sorter
from seenbefore.tables.long.live_rows import REMEMBERED_CELLS, Row, RowAssembler
from seenbefore.tables.long.passes import Passes
from seenbefore.tables.long.readings import key_fields, read
from seenbefore.tables.names import find, listed, matching, unique_names
from seenbefore.tables.options import TableOptions
from seenbefore.tables.source import Batch, Source, TooLittleError, text_frame

_SETTLED_READINGS = 3  # A live feed's tags are taken as known once each has come so often,
_MOST_AWAITED_READINGS = 20  # or any one this often.
_LONG_RUN = 20
_BATCH_CELLS = 500_000
_BULK_READINGS = 2000


def pivoted(
    long: Source, options: TableOptions, stack: ExitStack, *, can_wait: bool
) -> tuple[Source, TableOptions]:
    """The wide table, and what is left to ask of it. A name that is no column of the long one is a tag."""
    (columns, asked), (ignore, ignored) = _parted(options.columns, long), _parted(options.ignore, long)
    selection = _select_in_long(long, replace(options, columns=columns, ignore=ignore, keep_constants=False))
    given, known = (long, selection, asked), options.known.channels
    wide = _Feed(*given, known, can_wait) if long.live else _File(*given, stack)
    tags = list(wide.columns)
    # A tag to ignore need not be there, if a feed may bring it yet or others were chosen.
    ignored = [name for name in ignored if matching(name, tags) or not (long.live or asked)]
    columns, ignore = ([wide.columns[find(name, tags)] for name in part] for part in (asked, ignored))
    time, reverse = selection.time, options.reverse and selection.time is None
    return wide, replace(options, columns=columns, ignore=ignore, time=time, pivot=(), reverse=reverse)


def _parted(names: Sequence[str], long: Source) -> tuple[list[str], list[str]]:
    """Those that name columns, and those that name tags."""
    columns = [name for name in names if matching(name, long.names)]
    return columns, [name for name in names if name not in columns]


def _select_in_long(long: Source, options: TableOptions) -> Selection:
    """Columns named for the values are taken whatever they hold: the first tags may be text, or times."""
    used = [*options.ignore, *options.by, *options.pivot, options.time or ""]
    taken = {name for wanted in used for name in matching(wanted, long.names)}
    named = [name for name in long.names if names_value(name) and name not in taken]
    plain = [name for name in named if name.lower() != "state"]
    sample = long.sample()
    selection = choose_columns(long, sample, replace(options, columns=options.columns or plain or named))
    # Beside columns of numbers, `state` is just one more column.
    is_sure = options.columns or plain or not selection.left_out_as(Role.CHANNEL)
    return selection if is_sure else choose_columns(long, sample, options)


class _Wide(Source):
    columns: dict[str, str]
    """The name of each channel's column."""

    def __init__(self, long: Source, selection: Selection, asked: list[str]) -> None:
        super().__init__()
        self.format, self.unit, self.separator, self.live = long.format, long.unit, long.separator, long.live
        self._long, self._selection, self._asked, self._keys = long, selection, asked, key_fields(selection)
        self._given = [*filter(None, [selection.time]), *selection.keys]
        self._counts: Counter[str] = Counter()
        rest = f", and not from {listed(selection.skipped)}" if selection.skipped else ""
        tags, values = listed(selection.tags), listed(selection.channels)
        taken = f"The tags in {tags} take their values from {values}{rest}."
        self.encoding_notes, self.notes = long.encoding_notes, [*long.notes, *selection.notes, taken]

    def as_given(self, cells: pl.DataFrame, name: str) -> pl.Series:
        return self._long.as_given(cells, name)

    def _count(self, readings: pl.DataFrame) -> None:
        self._counts.update(dict(readings.group_by("channel", maintain_order=True).len().iter_rows()))
        if len(self._counts) > (most := MAX_COLUMNS if self._asked else MAX_TAGS):
            raise InputError(
                f"--pivot finds over {most:,} tags in {listed(self._selection.tags)}; "
                f"{'' if self._asked else 'choose some with --columns, or '}track each apart with --by"
            )

    def _name_columns(self, tags: list[str]) -> None:
        tags = list(dict.fromkeys(find(name, tags) for name in self._asked)) or tags
        if not tags:
            raise TooLittleError("no line has a tag and a value")
        self.columns = dict(zip(tags, unique_names([*self._given, *tags])[len(self._given) :], strict=True))
        self.names = [*self._given, *self.columns.values()]

    def _widened(self, readings: pl.DataFrame) -> Iterator[Batch]:
        """Of readings in order. A few rows at once, as tags that seldom coincide leave most cells empty."""
        size, names = max(_BATCH_CELLS // len(self.columns), 1), list(self.columns.values())
        places = readings["channel"].cast(pl.Enum(list(self.columns)), strict=False).to_physical()
        readings = self._in_rows(readings.with_columns(places).drop_nulls("channel"))
        _, firsts, rows = np.unique(readings["row"].to_numpy(), return_index=True, return_inverse=True)
        channels, lines = readings["channel"].to_numpy(), readings["line"].to_numpy()
        for start in range(0, len(firsts), size):
            heads = firsts[start : start + size]
            chosen = np.flatnonzero((rows >= start) & (rows < start + size))
            sources = np.full((len(names), len(heads)), -1)
            sources[channels[chosen], rows[chosen] - start] = chosen
            picks = pl.Series(sources.ravel()).cast(pl.UInt32, strict=False)  # -1 becomes null.
            cells = readings["cell"].gather(picks)
            wide = {name: readings[str(place)].gather(heads) for place, name in enumerate(self._given)}
            wide |= {name: cells.slice(n * len(heads), len(heads)) for n, name in enumerate(names)}
            yield Batch(
                pl.DataFrame(wide), lines[heads], cell_lines=dict(zip(names, lines[sources], strict=True))
            )

    def _in_rows(self, readings: pl.DataFrame, *apart: str) -> pl.DataFrame:
        """With the `row` of each. A tag that comes twice at one time starts another.

        An overlap that is cut within a time gives part of a row again, and those readings are dropped.
        """
        at, place = [*self._keys, "moment"], pl.int_range(pl.len())
        readings = readings.with_columns(row=place, is_first=pl.struct(*at, "channel").is_first_distinct())
        if readings["is_first"].all():
            return readings.with_columns(pl.col("row").min().over(*at, *apart)).drop("is_first")
        readings = readings.with_columns(repeat=place.over(*at, *apart, "channel"))
        readings = readings.with_columns(pl.col("row").min().over(*at, *apart, "repeat"))
        readings = readings.sort("row", maintain_order=True).with_columns(
            tags=pl.col("channel").hash().sum().over("row"),
            is_new=pl.struct(*at, "channel", "cell").is_first_distinct(),
        )
        is_whole = pl.col("tags") == pl.col("tags").first().over(at)
        differs = (pl.col("is_new") & ~pl.col("is_first")).any().over("row")
        readings = readings.filter(pl.col("is_new") | is_whole | differs)
        return readings.drop("is_first", "repeat", "tags", "is_new")


class _File(_Wide):
    """Read once, to learn its tags. Its readings then come back by pass of the clock, and by time in each."""

    def __init__(self, long: Source, selection: Selection, asked: list[str], stack: ExitStack) -> None:
        super().__init__(long, selection, asked)
        self._sorter, passes = Sorter(stack.enter_context(scratch_file())), Passes(self._keys)
        for readings, _ in read(long, self._selection):
            self._count(readings)
            if asked:
                tags = readings["channel"].unique().to_list()
                wanted = [tag for name in asked for tag in matching(name, tags)]
                readings = readings.filter(pl.col("channel").is_in(wanted))
            if len(readings):
                passes.watch(readings)
                self._sorter.add(readings.drop("turn"))
        self._name_columns(list(self._counts))
        if passes.settle():
            by_time, self._sorter, done = self._sorter, Sorter(stack.enter_context(scratch_file())), 0
            for readings in by_time.in_order():
                rows = self._in_rows(readings.with_columns(passes.number(readings)), "pass")
                place = pl.col("pass") * self._counts.total() + done + pl.col("row").cast(pl.Int64)
                self._sorter.add(rows.with_columns(moment=place).drop("pass", "row"))
                done += len(readings)

    @property
    def progress(self) -> float:
        return self._sorter.progress

    def rows(self) -> Iterator[Batch]:
        for readings in self._sorter.in_order():
            yield from self._widened(readings)


class _Feed(_Wide):
    """Its readings are taken as they arrive. Unless tags were chosen, a new one adds a column at the end."""

    progress = None

    def __init__(
        self, long: Source, selection: Selection, asked: list[str], known: Sequence[str], can_wait: bool
    ) -> None:
        super().__init__(long, selection, asked)
        self._head = next(read(long, self._selection))[0]
        self._count(self._head)
        expected = asked or known  # The first lines may lack slow tags.
        awaited = [name for name in expected if not matching(name, list(self._counts))]
        if can_wait and not self._is_settled(expected, awaited):
            raise TooLittleError("its tags are not known yet")
        if len(awaited) == len(expected):  # If none has come, they are misspelled.
            awaited = []
        self.notes += [f"No line has had the tag {quoted(tag)} so far." for tag in awaited]
        self._name_columns([*self._counts, *awaited])

    def _is_settled(self, expected: Sequence[str], awaited: list[str]) -> bool:
        counts = list(self._counts.values())
        if max(counts, default=0) >= _MOST_AWAITED_READINGS:
            return True
        return not awaited if expected else len(counts) > 1 and min(counts) >= _SETTLED_READINGS

    def sample(self) -> pl.DataFrame:
        assembler = RowAssembler(self.columns, has_time=self._selection.time is not None)
        return next(self._joined(assembler.take(self._chosen(self._head), are_last=True))).cells

    def rows(self) -> Iterator[Batch]:
        assembler, met = RowAssembler(self.columns, has_time=self._selection.time is not None), set[str]()
        latest, passed = -np.inf, deque[pl.DataFrame]()
        for readings, notices in read(self._long, self._selection):
            if notices:
                yield Batch(pl.DataFrame(), np.empty(0, np.int64), notices=notices)
            self._meet(readings, met)
            moments = readings["moment"].to_numpy()
            if len(moments) >= _BULK_READINGS and (np.diff(moments, prepend=latest) >= 0).all():
                # Readings in order can be widened at once, but for those whose rows other batches may share.
                end = int(moments.searchsorted(moments[-1]))
                start = min(int(moments.searchsorted(moments[0], "right")), end)
                yield from self._joined(assembler.take(self._chosen(readings[:start]), are_last=start > 0))
                yield from self._widened(readings[start:end])
                passed.append(readings[start:end])
                while sum(map(len, passed)) - len(passed[0]) > REMEMBERED_CELLS:
                    passed.popleft()
                readings = readings[end:]
            elif passed and (np.diff(moments, prepend=latest) < 0).any():
                assembler.remember(self._chosen(pl.concat(passed)))
                passed.clear()
            latest = moments.max(initial=latest)
            yield from self._joined(assembler.take(self._chosen(readings)))
        yield from self._joined(assembler.take((), are_last=True))

    def _meet(self, readings: pl.DataFrame, met: set[str]) -> None:
        """Give each new tag its column."""
        if new := set(readings["channel"].unique()) - met:
            self._require_turns(readings, new)
            if not self._asked:
                self._count(readings)
                for tag in [tag for tag in self._counts if tag not in self.columns]:
                    self.columns[tag] = unique_names([*self.names, tag])[-1]
                    self.names = [*self.names, self.columns[tag]]
            met.update(new if len(met) < MAX_COLUMNS else ())

    def _chosen(self, readings: pl.DataFrame) -> Iterator[tuple[Any, ...]]:
        fields = ["channel", "moment", "line", "cell", *map(str, range(len(self._given)))]
        every = zip(*(readings[name].to_list() for name in fields), strict=True)
        return (reading for reading in every if reading[0] in self.columns)

    def _joined(self, rows: list[Row]) -> Iterator[Batch]:
        if not rows:
            return
        cells = text_frame([[*row.given, *map(row.cells.get, self.columns)] for row in rows], self.names)
        lines = {
            name: np.array([row.lines.get(tag, 0) for row in rows]) for tag, name in self.columns.items()
        }
        yield Batch(cells, np.array([min(row.lines.values()) for row in rows]), cell_lines=lines)

    def _require_turns(self, readings: pl.DataFrame, new: set[str]) -> None:
        """Refuse a table that is piped in tag by tag, since its first rows would need its last lines."""
        if len(readings) < 2 * _LONG_RUN:
            return
        channel, moment = pl.col("channel"), pl.col("moment")
        is_long = pl.len().over(channel.rle_id()) >= _LONG_RUN
        goes_back = (channel != channel.shift()) & (moment < moment.shift(_LONG_RUN // 2))
        is_new = channel.is_first_distinct() & channel.is_in(new)  # A known tag is only catching up.
        same_key = [pl.col(key).eq_missing(pl.col(key).shift()) for key in self._keys]
        if len(lines := readings.filter(is_long, is_long.shift(), goes_back, is_new, *same_key)["line"]):
            raise InputError(
                f"line {lines[0]}: the times start over with each tag; give a file, which can be sorted"
            )
