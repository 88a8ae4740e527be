"""Tracked blocks as the rows of `--output`, `--events`, `--segments`, `--alerts` and so on."""

import csv
import datetime
import gzip
import math
import os
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import fields
from numbers import Number
from typing import TYPE_CHECKING, Any

import polars as pl

from seenbefore._utils.files import scratch_file
from seenbefore._utils.limits import MAX_LINE_BYTES
from seenbefore.alerts.alerts import Alerts
from seenbefore.alerts.records import Alert, Incident
from seenbefore.alerts.standing import Standing
from seenbefore.cli.request import STANDARD_OUTPUT, Request
from seenbefore.cli.segments import HindsightSegmenter, Segmenter
from seenbefore.cli.state_file import Key, Pipeline, Tracked
from seenbefore.cli.summary import LATEST_EVENTS, MOST_KEYS_IN_FULL
from seenbefore.cli.terminal import warn
from seenbefore.events.events import Event, Segment
from seenbefore.fleet import FleetRun
from seenbefore.io.keys import key_columns
from seenbefore.report import Report
from seenbefore.report.recording import ONE_STREAM
from seenbefore.report.story import Story
from seenbefore.run import UNTRACKED, Run
from seenbefore.tables import Table, Writer, open_writer
from seenbefore.tables.appending import Addition
from seenbefore.tables.writers import output_format
from seenbefore.tracker.tracker import Tracker

if TYPE_CHECKING:
    from seenbefore.cli.metrics import Metrics

Columns = dict[str, Any]

_TIME = object()  # Stands for the type of the input's times.
_MOVE = {"channel": pl.String} | dict.fromkeys(("before", "after", "size"), pl.Float64)
_MOVES = pl.List(pl.Struct(_MOVE | {"description": pl.String}))
# The other fields are whole numbers.
_TYPES: dict[str, Any] = dict.fromkeys(("complete", "is_muted", "is_routine", "is_new_normal"), pl.Boolean)
_TYPES |= dict.fromkeys(("kind", "reason", "name", "previous_name", "pattern_name", "description"), pl.String)
_TYPES |= dict.fromkeys(("usual_duration", "anomaly", "peak"), pl.Float64)
_TYPES |= dict.fromkeys(("time", "start_time", "end_time", "detected_time", "last_seen_time"), _TIME)
_FIELDS = {
    "events": (*(field.name for field in fields(Event) if not field.name.startswith("_")), "channels"),
    "segments": Segment._fields,
    "alerts": Alert._fields,
    "incidents": (*Incident._fields, "description"),
}
_OF_AN_ALERTS_INCIDENT = {"pattern": "pattern", "pattern_name": "name", "seen_before": "seen_before"}


class Outputs:
    """Every output of a run. The first table decides their columns, which then stay the same."""

    def __init__(
        self,
        request: Request,
        state: Pipeline,
        table: Table,
        stack: ExitStack,
        metrics: "Metrics | None" = None,
    ) -> None:
        self.rows = self.alerts = self._file = 0
        self._metrics = metrics
        self.stories: dict[Key, Story] = {}
        """For the summary, which tells them only of a few keys."""
        self._standings: dict[Key, Standing] = {}
        self.pipe_closed = False
        self._request, self._state, self._time, self._by = request, state, table.time, table.key_columns
        self._time_type: Any = pl.String
        self._named = bool(state.names)
        self._started: set[str] = set()
        self._fields = dict(_FIELDS)
        # Another column would keep a resumed feed from adding to the table that it began.
        if request.alerts is not None and output_format(request.alerts, "jsonl") == "jsonl":
            self._fields["alerts"] += ("description", *_OF_AN_ALERTS_INCIDENT)
        self._writers: dict[str, Writer] = {}
        for name in ("output", *_FIELDS):
            if (path := getattr(request, name)) is not None:
                answers_json = table.format == "jsonl" and path in STANDARD_OUTPUT
                format = "jsonl" if answers_json or name == "alerts" else "csv"
                append = request.live and state.resumed
                writer = open_writer(path, live=request.live, append=append, default_format=format)
                self._writers[name] = stack.enter_context(writer)
                if name == "output":
                    self._predicted = _PredictionColumns(path, output_format(path, format), append=append)
        self._segmenter: Segmenter | None = None
        if request.segments is not None:
            self._segmenter = (
                Segmenter() if request.live else HindsightSegmenter(stack.enter_context(scratch_file()))
            )
        self._report = None
        if request.report is not None:
            self._report = Report(
                "Live feed" if request.live else ", ".join(map(os.path.basename, request.files))
            )
        state.set_alerts(request.alert_settings if request.wants_incidents else None)

    @property
    def additions(self) -> list[Addition]:
        """What `deliver` is about to add to files that grow in place."""
        return [writer.addition for writer in self._writers.values() if writer.addition is not None]

    def add(self, file: int, tracked: Tracked) -> None:
        self.prepare(file, tracked)
        self.deliver()

    def prepare(self, file: int, tracked: Tracked) -> None:
        """Work out a block's rows in every output, and write none yet."""
        if tracked.block.times is not None:
            self._time_type = tracked.block.times.dtype
        self.rows += len(tracked.block) - tracked.result.skipped
        if "output" in self._writers and len(tracked.block):  # A grid may have reached no point yet.
            columns = self._predicted.fitted(self._row_columns(file, tracked), tracked.result.predictions)
            self._prepare_table("output", columns)
        runs = tracked.runs
        if "events" in self._writers:
            events = _in_order(tracked, lambda _, run: run.events, "detected")
            self._prepare_records("events", [(file, *one) for one in events])
        turns = self._state.find_incidents(tracked)
        closed = [(file, key, incident) for key, turn in turns.items() for incident in turn.closed]
        self._prepare_records("incidents", closed)
        self._file = file
        if self._request.wants_alerts:
            alerts = _in_order(tracked, lambda key, _: turns[key].alerts, "row")
            self.alerts += len(alerts)
            self._prepare_records("alerts", [(file, *one) for one in alerts])
            if self._metrics is not None:
                self._metrics.add(runs, alerts, self._state.alerts)
        if self._segmenter is not None:
            self._prepare_records("segments", self._segmenter.add(file, runs, tracked.times_at))
        for key, run in runs.items():
            if key in turns:
                self._standing(key).add(run, turns[key])
            if self._report is not None:
                self._report.add(run, key, self._standings[key])
            if key not in self.stories and len(self.stories) < MOST_KEYS_IN_FULL:
                self.stories[key] = Story(run, ONE_STREAM.stripes, ONE_STREAM.events, LATEST_EVENTS)
            if key in self.stories:
                self.stories[key].add(run)

    def _standing(self, key: Key) -> Standing:
        if key not in self._standings:
            self._standings[key] = Standing(self._state.alerts.get(key) or Alerts())
        return self._standings[key]

    def standings(self, keys: Iterable[Key]) -> dict[Any, Standing]:
        """A key that the state knows has one though it sent nothing."""
        return {key: self._standing(key) for key in keys}

    def forget(self, keys: Sequence[str]) -> None:
        """Let go of keys that the fleet has dropped."""
        for key in keys:
            self._standings.pop(key, None)
            self.stories.pop(key, None)
            for part in (self._metrics, self._report, self._segmenter):
                if part is not None:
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
        # A feed that is resumed adds to its table, and writes these once they have closed.
        if "incidents" in self._writers and not (self._request.live and self._request.state):
            alerts = self._state.alerts.items()
            self._prepare_records(
                "incidents", [(self._file, key, one) for key, own in alerts for one in own.open_incidents]
            )
            self.deliver()
        for writer in self._writers.values():
            writer.finish()

    def write_report(self, trackers: Mapping[Any, Tracker]) -> None:
        if self._report is not None and self._request.report is not None and self.rows:
            self._report.write(self._request.report, trackers, self.standings(trackers))

    def _row_columns(self, file: int, tracked: Tracked) -> Columns:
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
            given.insert(0, ("file", pl.repeat(self._request.files[file], len(block), eager=True)))
        columns |= results
        if tracked.result.skipped:
            kept = tracked.result.kept
            given = [(name, None if column is None else column.filter(kept)) for name, column in given]
            if isinstance(tracked.result, FleetRun):
                columns = {name: pl.Series(column).filter(kept) for name, column in columns.items()}
        return beside(given, columns)

    def _prepare_records(self, target: str, records: Sequence[tuple[int, Key, Any]]) -> None:
        if target not in self._writers or (target in self._started and not records):
            return
        columns = {}
        for field in self._fields[target]:
            kind = _MOVES if field == "channels" else _TYPES.get(field, pl.Int64)
            unused = self._time is None if kind is _TIME else field.endswith("name") and not self._named
            unused &= not (target == "incidents" and field == "name")
            if not unused or target == "alerts":  # A program that reads alerts can count on every field.
                cells = [_cell(one, field) for *_, one in records]
                columns[field] = (
                    _times(cells, self._time_type) if kind is _TIME else pl.Series(cells, dtype=kind)
                )
        given: list[tuple[str | None, Any]] = []
        if len(self._request.files) > 1:
            given.append(
                ("file", pl.Series([self._request.files[at] for at, _, _ in records], dtype=pl.String))
            )
        if self._by:
            keys = pl.Series([key or None for _, key, _ in records], dtype=pl.String)
            given += [("key", keys)] if target == "alerts" else self._keys(keys)
        self._prepare_table(target, beside(given, columns))

    def _keys(self, keys: pl.Series | None) -> list[tuple[str | None, Any]]:
        return [] if keys is None else list(zip(self._by, key_columns(keys, len(self._by)), strict=True))

    def _prepare_table(self, target: str, columns: Columns) -> None:
        self._started.add(target)
        self._writers[target].prepare(columns)


class _PredictionColumns:
    """Keeps `--output` to the predictions in its header, when channels join after that was written."""

    def __init__(self, path: str, format: str, *, append: bool) -> None:
        self._path, self._can_grow = path, format == "jsonl"
        self._header = _header(path, format) if append and format in ("csv", "tsv") else []
        self._count: int | None = None
        self._has_warned = False

    def fitted(self, columns: dict[str, Any], predictions: Collection[str]) -> dict[str, Any]:
        """A channel joins at the end, so its predictions come after the columns that the table has."""
        if self._can_grow:
            return columns
        names = list(columns)
        if self._count is None:
            count = len(self._header)
            goes_on = count > len(names) - len(predictions) and self._header == names[:count]
            self._count = count if goes_on else len(names)
        if len(names) > self._count and not self._has_warned:
            self._has_warned = True
            warn(
                f"{self._path} began without {names[self._count]!r}, so it holds no predictions of channels "
                "that joined; write JSON Lines or a new file to get them"
            )
        return {name: columns[name] for name in names[: self._count]}


def _header(path: str, format: str) -> list[str]:
    """A file that cannot be read is refused when it is added to."""
    with suppress(OSError, EOFError, zlib.error, csv.Error):
        if os.path.isfile(path):
            opener: Any = gzip.open if path.lower().endswith(".gz") else open
            with opener(path, "rt", encoding="utf-8", errors="replace") as file:
                lines = [file.readline(MAX_LINE_BYTES)]
            return next(csv.reader(lines, delimiter="\t" if format == "tsv" else ","))
    return []


def _in_order(tracked: Tracked, find: Callable[[Key, Run], Iterable[Any]], row: str) -> list[tuple[Key, Any]]:
    """What `find` gives for each key's run, in the input's order. `row` names the field that holds a row."""
    runs = tracked.runs
    found = [(key, item) for key, run in runs.items() for item in find(key, run)]
    return (
        sorted(found, key=lambda one: tracked.place(one[0], getattr(one[1], row))) if len(runs) > 1 else found
    )


def _cell(record: Any, field: str) -> Any:
    if isinstance(record, Alert) and field in _OF_AN_ALERTS_INCIDENT:
        return record.incident and getattr(record.incident, _OF_AN_ALERTS_INCIDENT[field])
    if field == "peak":
        return None if math.isnan(record.peak) else record.peak
    return _moves(record) if field == "channels" else getattr(record, field)


def _moves(record: Event | Alert | Incident) -> list[dict[str, Any]]:
    if not isinstance(record, Event):  # A missing channel has no value, and JSON has no NaN.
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


def beside(given: Iterable[tuple[str | None, Any]], results: Columns) -> Columns:
    """The input's columns and then the results, which keep their names if there is a clash."""
    columns: Columns = {}
    for name, column in given:
        while name in columns or name in results:
            name = f"input_{name}"
        if name is not None:
            columns[name] = column
    return columns | results
