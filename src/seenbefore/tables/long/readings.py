"""A long table's lines as readings.

A reading is one `cell` with its `channel`, its `line` and its `moment`, which is its time as a number. Its
time and keys as given are named `0`, `1` and so on, clear of any name that a user's column may have.
In a file, its `turn` counts the changes of tag before it.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from seenbefore._utils.errors import InputError
from seenbefore.io.cells import quoted
from seenbefore.io.times.columns import read_column, rough_seconds
from seenbefore.io.times.reading import Kind, Reading
from seenbefore.tables.columns import BlendDetector, Selection
from seenbefore.tables.names import listed
from seenbefore.tables.source import Batch, Source, column_of

Fields = dict[str, pl.Series]


def key_fields(selection: Selection) -> list[str]:
    return [str(place) for place, _ in enumerate(selection.keys, selection.time is not None)]


def read(source: Source, selection: Selection) -> Iterator[tuple[pl.DataFrame, list[str]]]:
    """Each batch's readings, and notices. A faulty line stops a file, and is left out of a live feed."""
    keys, watch, rounds = key_fields(selection), BlendDetector(selection), _Rounds()
    reading, turns = _reading_of(source, selection), 0
    for rows in source.rows():
        fields, cells = _placed(rows, selection, reading), rows.cells
        faults = _unplaced(fields, selection) | rows.faults
        messages = [f"{source.unit} {rows.lines[row]}: {faults[row]}" for row in sorted(faults)]
        if faults and not source.live:
            raise InputError(messages[0])
        if faults:
            is_sound = ~np.isin(np.arange(len(cells)), list(faults))
            fields, cells = pl.DataFrame(fields).filter(is_sound).to_dict(), cells.filter(is_sound)
        values = {name: column_of(cells, name) for name in selection.channels}
        if watch.has_suspects:
            watch.check(cells, np.column_stack(list(map(_rough_numbers, values.values()))))
        if not source.live and len(cells):
            fields["turn"] = fields["channel"].rle_id().cast(pl.Int64) + turns
            turns = fields["turn"][-1]
        readings = _melted(fields, values)
        if selection.time is None:
            readings = readings.with_columns(moment=rounds.number(readings, keys))
        yield readings, rows.notices + [f"{message}; it is left out" for message in messages]
    if selection.time is None and not source.live:
        rounds.require_turns(selection.tags)


def _reading_of(source: Source, selection: Selection) -> Reading:
    """How the times are spelled. A file is read as far as it takes to tell the day from the month."""
    for rows in source.rows() if selection.time is not None and not source.live else ():
        reading = read_column(selection.times(rows.cells), Reading()).reading
        if reading.kind is not Kind.NONE:
            return reading
        if len(rows.cells) and np.isnan(rough_seconds(selection.times(rows.cells), Reading())).all():
            break
    return Reading()


def _placed(rows: Batch, selection: Selection, reading: Reading) -> Fields:
    """Where each line belongs in the wide table."""
    tags, *more = (column_of(rows.cells, name).cast(pl.String) for name in selection.tags)
    if more:
        joined = pl.concat_str(map(pl.lit, [tags, *more]), separator=" ", ignore_nulls=True)
        tags = pl.select(joined).to_series()
    given = [column_of(rows.cells, name) for name in selection.keys]
    tags = tags.replace("", None) if (tags == "").any() else tags
    fields = {"channel": tags, "line": pl.Series(rows.lines)}
    if (times := selection.times(rows.cells)) is not None:
        given.insert(0, times)
        fields["moment"] = pl.Series(rough_seconds(times, reading), nan_to_null=True)
    return fields | {str(place): column for place, column in enumerate(given)}


def _unplaced(fields: Fields, selection: Selection) -> dict[int, str]:
    needs = {"channel": f"tag in {quoted(selection.tags[0])}"}
    if selection.time is not None:
        needs["moment"] = f"time that can be read in {quoted(selection.time)}"
    lacking = [name for name in needs if fields[name].has_nulls()]
    return {row: f"it has no {needs[name]}" for name in lacking for row in fields[name].is_null().arg_true()}


def _rough_numbers(column: pl.Series) -> pl.Series:
    """Enough to tell series apart. Each tag's cells are read with care once they are a column."""
    return (column if column.dtype.is_numeric() else column.cast(pl.String)).cast(pl.Float64, strict=False)


def _melted(fields: Fields, values: Fields) -> pl.DataFrame:
    """A reading for each value. Where lines have several, their channels are named by tag and column."""
    if len(values) == 1:
        return pl.DataFrame(fields | {"cell": next(iter(values.values()))})
    dtype = pl.Float64 if all(cells.dtype.is_numeric() for cells in values.values()) else pl.String
    parts = [
        pl.DataFrame(fields | {"channel": fields["channel"] + f" {name}", "cell": cells.cast(dtype)})
        for name, cells in values.items()
    ]
    return pl.concat(parts).drop_nulls("cell").sort("line", maintain_order=True)


class _Rounds:
    """Stands in for the time where there is none: a key's round ends when one of its tags comes again."""

    def __init__(self) -> None:
        self._open: dict[tuple[object, ...], tuple[int, set[str]]] = {}
        self._channels: set[str] = set()
        self._rounds = self._shared_rounds = 0

    def number(self, readings: pl.DataFrame, keys: Sequence[str]) -> pl.Series:
        numbers = []
        for row in readings.select("channel", *keys).iter_rows():
            channel, key = row[0], row[1:]
            if key not in self._open or channel in self._open[key][1]:
                self._rounds += 1
                self._open[key] = self._rounds, set()
            number, channels = self._open[key]
            channels.add(channel)
            self._shared_rounds += len(channels) == 2
            numbers.append(number)
        self._channels.update(readings["channel"].unique())
        return pl.Series(numbers, dtype=pl.Float64)

    def require_turns(self, tags: Sequence[str]) -> None:
        """Tags that follow one another share a round only where one ends and the next begins."""
        if 0 < self._shared_rounds <= len(self._open) * (len(self._channels) - 1) < self._rounds / 4:
            raise InputError(
                f"the tags in {listed(tags)} come one after another, and no time lines them up; "
                "name one with --time, or track each apart with --by"
            )
