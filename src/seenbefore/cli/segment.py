"""`seenbefore segment`: read whole files, find their regimes, and write the answers."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from seenbefore._utils.errors import InputError
from seenbefore._utils.wording import counted, judged, number, word
from seenbefore.cli import pictures
from seenbefore.cli.outputs import beside
from seenbefore.cli.request import Request
from seenbefore.cli.state_file import Pipeline
from seenbefore.cli.terminal import Screen, warn
from seenbefore.io import alignment
from seenbefore.io.channels import Channels
from seenbefore.io.keys import group_by_columns, key_columns, numbered
from seenbefore.io.rows import Rows, relayed
from seenbefore.segmentation import Segmentation, segment
from seenbefore.segmentation.handover import without_error_codes
from seenbefore.tables import Block, open_table, open_writer
from seenbefore.tables.options import Heading
from seenbefore.tracker.teaching.examples import moments

_SHOWN_CHANNELS, _SHOWN_ALTERNATIVES = 4, 3


@dataclass(kw_only=True)
class SegmentRequest(Request):
    n_regimes: int | None

    def check(self) -> None:
        pictures.require_format(self.plot)
        super().check()
        if self.state is not None and os.path.exists(self.state):
            raise InputError(f"{self.state} exists, and would lose what it has learned; name a new --state")


class _Input(NamedTuple):
    rows: Rows
    time: tuple[str | None, pl.Series | None]
    keys: list[tuple[str, pl.Series]]
    """The columns that tell the recordings apart, by name."""


def _read(request: SegmentRequest) -> _Input:
    known, heading, time, parts = Channels(), Heading(), None, list[Block]()
    for path in request.files:
        options: dict[str, Any] = request.reading | {"known": heading}
        with open_table(path, on_malformed=warn, **options) as table:
            block, time = Block.joined(list(table.blocks())), time or table.time
        for line in table.notes:
            warn(f"{path}: {line}")
        if parts and set(table.channels).isdisjoint(heading.channels):
            raise InputError(f"{path} has none of the channels of {request.files[0]}; segment them apart")
        if parts and getattr(block.times, "dtype", None) != getattr(parts[0].times, "dtype", None):
            raise InputError(
                f"{path} and {request.files[0]} have different kinds of time; segment them apart"
            )
        rows, known = alignment.accepted(relayed(block.values, *block.heading), known, True)
        heading = Heading(known.names, known.words, known.left_out)
        parts.append(Block(rows.values, block.times, block.keys))
    whole, keys = Block.joined(parts), []
    if len(parts) > 1:
        files = np.arange(len(parts)).repeat(list(map(len, parts)))
        keys.append(("file", pl.Series(request.files).gather(files)))
    if whole.keys is not None:
        keys += zip(table.key_columns, key_columns(whole.keys, len(table.key_columns)), strict=True)
    return _Input(relayed(whole.values, *heading), (time, whole.times), keys)


def _visits(found: Segmentation, given: _Input, firsts: list[int]) -> dict[str, Any]:
    """`firsts` are the recordings' first rows."""
    visits: pl.DataFrame = found.segments()
    if not given.keys:
        return visits.to_dict()
    rows = np.take(firsts, visits["key"].cast(pl.Int64))
    return beside([(name, keys[rows]) for name, keys in given.keys], visits.drop("key").to_dict())


def _summarise(screen: Screen, found: Segmentation, rows: Rows, visits: pl.Series) -> None:
    screen.say(
        f"{counted(len(found), 'row')}, {counted(found.n_regimes, 'regime')}, {judged(found.timescale)}"
    )
    channels, table = (rows.channels or ())[:_SHOWN_CHANNELS], []
    for regime in range(found.n_regimes):
        own = rows.values[found.labels == regime]
        cells = [str(regime), f"{len(own) / len(found):.1%}", f"{(visits == regime).sum():,}"]
        counts, means, variances = moments(without_error_codes(own[:, :_SHOWN_CHANNELS]))
        for channel, count, *figures in zip(channels, counts, means, np.sqrt(variances), strict=True):
            words = rows.words.get(channel)
            cells.append("" if not count else word(words, *figures) if words else number(*figures))
        table.append(cells)
    screen.table(["regime", "rows", "visits", *channels], table)
    if others := found.alternatives[:_SHOWN_ALTERNATIVES]:
        screen.heading("Other answers, best first")
        for one in others:
            screen.say(f"--timescale {one.timescale} --n-regimes {one.n_regimes}")


def run(request: SegmentRequest) -> None:
    request.check()
    given, recordings, firsts = _read(request), None, []
    if given.keys:
        positions = group_by_columns([keys for _, keys in given.keys])
        recordings = numbered(positions, len(given.rows.values))
        firsts = [int(rows[0]) for rows in positions.values()]
    found = segment(
        given.rows, time=given.time[1], by=recordings, n_regimes=request.n_regimes, **request.options
    )
    visits = _visits(found, given, firsts)
    with ExitStack() as stack:  # No file takes its place until all have been made.
        if request.output is not None:
            own = found.to_frame().select("regime", "probability").to_dict()
            stack.enter_context(open_writer(request.output)).write(beside([given.time, *given.keys], own))
        if request.segments is not None:
            stack.enter_context(open_writer(request.segments)).write(visits)
        if request.plot is not None:
            pictures.save(found.plot(None if recordings is None else 0), request.plot)
        if request.report is not None:
            names = [", ".join(str(keys[first]) for _, keys in given.keys) for first in firsts]
            found.report(request.report, ", ".join(map(os.path.basename, request.files)), names)
        if request.state is not None:
            Pipeline(found.tracker).save(request.state)
    regimes = visits["regime"]  # An outage cuts a visit in two, but a tracker counts it once.
    is_resumed = regimes.eq_missing(regimes.shift()) & (visits["start"] > 0)
    _summarise(Screen(stderr=bool(request.piped)), found, given.rows, regimes.filter(~is_resumed))
