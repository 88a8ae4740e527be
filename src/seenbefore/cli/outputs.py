"""Tracked blocks as the rows of `--output`, `--events`, `--segments`, `--alerts` and `--report`."""

import datetime
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields
from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from seenbefore._utils.files import scratch_file
from seenbefore.alerts.alerts import Alert
from seenbefore.cli.predicted import Predicted
from seenbefore.cli.request import STANDARD_OUTPUT, Request
from seenbefore.cli.segments import HindsightSegmenter, LiveSegmenter
from seenbefore.cli.state_file import Key, Saved, runs_of
from seenbefore.cli.summary import LATEST_EVENTS
from seenbefore.events.events import Event, Segment
from seenbefore.events.visits import Wholes
from seenbefore.fleet import FleetRun
from seenbefore.io.keys import key_columns
from seenbefore.report.attention import Standing
from seenbefore.run import UNTRACKED, Run
from seenbefore.tables import Block, Table, Writer, open_writer
from seenbefore.tables.appending import Addition
from seenbefore.tables.writers import output_format
from seenbefore.tracker.tracker import Tracker

if TYPE_CHECKING:
    from seenbefore.cli.metrics import Metrics

Item = TypeVar("Item")
Columns = dict[str, Any]

_TIME = object()  # Stands for the type of the input's times.
_MOVE = {"channel": pl.String} | dict.fromkeys(("before", "after", "size"), pl.Float64)
_MOVES = pl.List(pl.Struct(_MOVE | {"description": pl.String}))
_TYPES: dict[str, Any] = {"complete": pl.Boolean}  # The other fields are whole numbers.
_TYPES |= dict.fromkeys(("kind", "reason", "name", "previous_name", "description"), pl.String)
_TYPES |= dict.fromkeys(("usual_duration", "anomaly"), pl.Float64)
_TYPES |= dict.fromkeys(("time", "start_time", "end_time", "detected_time", "last_seen_time"), _TIME)
_FIELDS = {
    "events": (*(field.name for field in fields(Event) if not field.name.startswith("_")), "channels"),
    "segments": Segment._fields,
    "alerts": Alert._fields,
}


class Tracked(NamedTuple):
    file: int
    block: Block
    result: Run | FleetRun

    @property
    def runs(self) -> Mapping[Any, Run]:
        return runs_of(self.result)

    def times_at(self, key: Key, places: Wholes) -> pl.Series | None:
        """The times at these places among a key's rows."""
        if self.block.times is None:
            return None
        if isinstance(self.result, FleetRun):
            return self.block.times.gather(self.result.positions[str(key)][places])
        return self.block.times.gather(
            np.flatnonzero(self.result.kept)[places] if self.result.skipped else places
        )

    def in_order(
        self, find: Callable[[Key, Run], Iterable[Item]], row_of: Callable[[Item], int]
    ) -> list[tuple[Key, Item]]:
        """Things found in each key's run, in the order of the input's rows."""
        found = [(key, item) for key, run in self.runs.items() for item in find(key, run)]
        if isinstance(self.result, FleetRun):
            runs, positions = self.runs, self.result.positions
            found.sort(
                key=lambda pair: positions[str(pair[0])].item(row_of(pair[1]) - runs[pair[0]].first_row)
            )
        return found


class Outputs:
    """Every output of a run. The first table decides their columns, which then stay the same."""

    def __init__(
        self, request: Request, state: Saved, table: Table, stack: ExitStack, metrics: "Metrics | None" = None
    ) -> None:
        self.rows = self.events = self.alerts = 0
        self._metrics = metrics
        self.latest: deque[tuple[Key, Event]] = deque(maxlen=LATEST_EVENTS)
        self.standings: defaultdict[Key, Standing] = defaultdict(Standing)
        self.pipe_closed = False
        self._request, self._state, self._time, self._by = request, state, table.time, table.key_columns
        self._time_type: Any = pl.String
        self._named = bool(state.names)
        self._started: set[str] = set()
        self._fields = dict(_FIELDS)
        # Another column would keep a resumed feed from adding to the table that it began.
        if request.alerts is not None and output_format(request.alerts, "jsonl") == "jsonl":
            self._fields["alerts"] += ("description",)
        self._writers: dict[str, Writer] = {}
        for name in ("output", *_FIELDS):
            if (path := getattr(request, name)) is not None:
                answers_json = table.format == "jsonl" and path in STANDARD_OUTPUT
                format = "jsonl" if answers_json or name == "alerts" else "csv"
                append = request.live and state.resumed
                writer = open_writer(path, live=request.live, append=append, default_format=format)
                self._writers[name] = stack.enter_context(writer)
                if name == "output":
                    self._predicted = Predicted(path, output_format(path, format), append=append)
        self._segmenter: LiveSegmenter | HindsightSegmenter | None = None
        if request.segments is not None:
            self._segmenter = (
                LiveSegmenter() if request.live else HindsightSegmenter(stack.enter_context(scratch_file()))
            )
        self._report = None
        if request.report is not None:
            from seenbefore.report import Report

            self._report = Report(
                "Live feed" if request.live else ", ".join(map(os.path.basename, request.files))
            )
        state.set_alerts(request.alert_settings if request.wants_alerts else None)

    @property
    def additions(self) -> list[Addition]:
        """What `deliver` is about to add to files that grow in place."""
        return [writer.addition for writer in self._writers.values() if writer.addition is not None]

    def add(self, tracked: Tracked) -> None:
        self.prepare(tracked)
        self.deliver()

    def prepare(self, tracked: Tracked) -> None:
        """Work out a block's rows in every output, and write none yet."""
        if tracked.block.times is not None:
            self._time_type = tracked.block.times.dtype
        self.rows += len(tracked.block) - tracked.result.skipped
        if "output" in self._writers and len(tracked.block):  # A grid may have reached no point yet.
            columns = self._predicted.fitted(self._row_columns(tracked), tracked.result.predictions)
            self._prepare_table("output", columns)
        events = tracked.in_order(lambda _, run: run.events, lambda event: event.detected)
        self.events += len(events)
        self.latest.extend(events)
        for key, run in tracked.runs.items() if self._by else ():
            self.standings[key].add(run)
        self._prepare_records("events", [((tracked.file, key), one) for key, one in events])
        if self._request.wants_alerts:
            alerts = tracked.in_order(self._state.find_alerts, lambda alert: alert.row)
            self.alerts += len(alerts)
            self._prepare_records("alerts", [((tracked.file, key), one) for key, one in alerts])
            if self._metrics is not None:
                self._metrics.add(tracked.runs, alerts)
        if self._segmenter is not None:
            visits = self._segmenter.add(tracked.file, tracked.runs, tracked.times_at)
            self._prepare_records("segments", visits)
        if self._report is not None:
            for key, run in tracked.runs.items():
                self._report.add(run, key=key)

    def forget(self, keys: Sequence[str]) -> None:
        """Let go of keys that the fleet has dropped."""
        for key in keys:
            self.standings.pop(key, None)
            for part in (self._metrics, self._report, self._segmenter):
                if part is not None and not isinstance(part, HindsightSegmenter):
                    part.forget(key)

    def deliver(self) -> None:
        # Pipes first: if the process dies in between, only a file can be completed later.
        for writer in sorted(self._writers.values(), key=lambda writer: writer.addition is not None):
            try:
                writer.deliver()
            except BrokenPipeError:
                self.pipe_closed = True  # The other outputs still get this block, to agree with the state.

    def finish_tables(self) -> None:
        for visits in self._segmenter.finish() if self._segmenter is not None and self.rows else ():
            self._prepare_records("segments", visits)
            self.deliver()
        for writer in self._writers.values():
            writer.finish()

    def write_report(self, trackers: Mapping[Any, Tracker]) -> None:
        if self._report is not None and self._request.report is not None and self.rows:
            self._report.write(self._request.report, trackers)

    def _row_columns(self, tracked: Tracked) -> Columns:
        block, results = tracked.block, tracked.result.columns()
        regime = pl.Series(results.pop("regime"))
        if isinstance(tracked.result, FleetRun):
            regime = regime.replace(UNTRACKED, None)
        names = results.pop("name", None)
        columns = {"log_density": results.pop("log_density"), "regime": regime}
        if self._named:
            columns["name"] = pl.Series(names or [None] * len(regime), dtype=pl.String)
        given: list[tuple[str | None, Any]] = [(self._time, block.times), *self._keys(block.keys)]
        if self._time is not None and block.times is None:
            given[0] = self._time, pl.repeat(None, len(block), dtype=self._time_type, eager=True)
        if len(self._request.files) > 1:
            given.insert(0, ("file", pl.repeat(self._request.files[tracked.file], len(block), eager=True)))
        columns |= results
        if tracked.result.skipped:
            kept = tracked.result.kept
            given = [(name, None if column is None else column.filter(kept)) for name, column in given]
            if isinstance(tracked.result, FleetRun):
                columns = {name: _filtered(column, kept) for name, column in columns.items()}
        return _beside(given, columns)

    def _prepare_records(self, target: str, records: Sequence[tuple[tuple[int, Key], Any]]) -> None:
        if target not in self._writers or (target in self._started and not records):
            return
        columns = {}
        for field in self._fields[target]:
            kind = _MOVES if field == "channels" else _TYPES.get(field, pl.Int64)
            unused = self._time is None if kind is _TIME else field.endswith("name") and not self._named
            if not unused or target == "alerts":  # A program that reads alerts can count on every field.
                cells = [_moves(one) if field == "channels" else getattr(one, field) for _, one in records]
                columns[field] = (
                    _times(cells, self._time_type) if kind is _TIME else pl.Series(cells, dtype=kind)
                )
        given: list[tuple[str | None, Any]] = []
        if len(self._request.files) > 1:
            given.append(
                ("file", pl.Series([self._request.files[at] for (at, _), _ in records], dtype=pl.String))
            )
        if self._by:
            keys = pl.Series([key or None for (_, key), _ in records], dtype=pl.String)
            given += [("key", keys)] if target == "alerts" else self._keys(keys)
        self._prepare_table(target, _beside(given, columns))

    def _keys(self, keys: pl.Series | None) -> list[tuple[str | None, Any]]:
        return [] if keys is None else list(zip(self._by, key_columns(keys, len(self._by)), strict=True))

    def _prepare_table(self, target: str, columns: Columns) -> None:
        self._started.add(target)
        self._writers[target].prepare(columns)


def _filtered(column: Any, kept: Any) -> Any:
    return column.filter(kept) if isinstance(column, pl.Series) else column[kept]


def _moves(record: Event | Alert) -> list[dict[str, Any]]:
    if isinstance(record, Alert):  # A missing channel has no value, and JSON has no NaN.
        return [
            {field: cell if cell == cell else None for field, cell in move._asdict().items()}
            | {"description": move.words and " to ".join(move.words)}
            for move in record.channels
        ]
    words = record.descriptions
    return [move._asdict() | {"description": words.get(move.channel)} for move in record.channels]


def _times(cells: list[Any], kind: pl.DataType) -> pl.Series:
    """Times from a saved state may carry a bare offset, or come from a file with another type of time."""
    if kind in (pl.String, pl.Decimal, pl.Categorical, pl.Enum):  # The tracker holds all these as text.
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    expected = Number if kind.is_numeric() else kind.to_python()
    cells = [cell if isinstance(cell, expected) else None for cell in cells]
    if isinstance(kind, pl.Datetime) and kind.time_zone:
        cells = [cell and cell.astimezone(datetime.UTC) for cell in cells]
    return pl.Series(cells, dtype=kind, strict=False)


def _beside(given: Iterable[tuple[str | None, Any]], results: Columns) -> Columns:
    """The input's columns and then the results, which keep their names if there is a clash."""
    columns: Columns = {}
    for name, column in given:
        while name in columns or name in results:
            name = f"input_{name}"
        if name is not None:
            columns[name] = column
    return columns | results
