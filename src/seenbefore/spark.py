"""One tracker for each key of a Spark DataFrame, in a batch or in Structured Streaming."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from seenbefore._utils.checks import Floats
from seenbefore._utils.errors import InputError
from seenbefore._utils.extras import needing
from seenbefore._utils.limits import MAX_VALUE
from seenbefore.fleet.fleet import starting_from
from seenbefore.io.blends import Suspects, require_unblended
from seenbefore.io.cells import CellKind
from seenbefore.io.channels import Channels, choose
from seenbefore.io.column_names import names_identifier
from seenbefore.io.column_roles import Sample
from seenbefore.io.times.stamps import Stamps
from seenbefore.run import Run
from seenbefore.tracker.tracker import Tracker

with needing("spark"):
    import pandas as pd
    from pyspark.sql import Column, DataFrame, functions, types

_FIELDS = {"log_density": "double", "regime": "long", "probability": "double", "anomaly": "double"}
_RESULTS = _FIELDS | {"skipped": "string"}
_TIME = "time"  # Stands for the type of the times.
_EVENTS = {"kind": "string"} | dict.fromkeys(("regime", "previous", "start", "detected"), "long")
_EVENTS |= dict.fromkeys(("start_time", "detected_time", "last_seen_time"), _TIME)
_EVENTS |= {"visits": "long", "nearest": "long", "usual_duration": "double", "description": "string"}
_PANDAS_TYPES = {"long": "Int64", "int": "Int32", "double": "float64", "string": "object"}
_TEMPORAL = (types.TimestampType, types.TimestampNTZType, types.DateType, types.DayTimeIntervalType)


def track(
    df: DataFrame,
    *,
    by: str | Sequence[str],
    time: str,
    channels: Sequence[str] | None = None,
    **options: Any,
) -> DataFrame:
    """Track each key's rows in order of time. `options` are those of `Tracker`, or `template=tracker`.

    `channels` chooses the columns to track. Without it, their names and types do.

    The result has a row for each input row: the key, the time, the four fields of `Step`, and `skipped`.
    That is null, or says why the row was not tracked and has null fields: "no time", "out of range", or,
    in a stream, "late" when an earlier micro-batch held a later row of the key.
    A template that has names adds `name`.
    """
    keys = [by] if isinstance(by, str) else list(by)
    start = starting_from(options.pop("template", None), options)
    named = _named_columns(start, {"name": "regime"})
    _require_names(df, keys, time, taken=[*keys, time], results=[*_RESULTS, *named])
    tracked = _tracked(df, keys, time, channels, start, wants_events=False).withColumns(named)
    return tracked.toDF(*keys, time, *_RESULTS, *named)


def events(
    df: DataFrame,
    *,
    by: str | Sequence[str],
    time: str,
    channels: Sequence[str] | None = None,
    **options: Any,
) -> DataFrame:
    """Track as `track` does, and give a row for each event: the key, and the fields of `Event`."""
    keys = [by] if isinstance(by, str) else list(by)
    start = starting_from(options.pop("template", None), options)
    named = _named_columns(start, {"name": "regime", "previous_name": "previous"})
    _require_names(df, keys, time, taken=keys, results=[*_EVENTS, *named])
    tracked = _tracked(df, keys, time, channels, start, wants_events=True).withColumns(named)
    return tracked.toDF(*keys, *_EVENTS, *named)


def _named_columns(start: Tracker, sources: dict[str, str]) -> dict[str, Column]:
    """A template's names for the ids in each source column. No key can give those ids another."""
    cases = [(regime.id, regime.name) for regime in start.regimes if regime.name is not None]
    return {
        column: functions.coalesce(*(functions.when(functions.col(source) == id, name) for id, name in cases))
        for column, source in sources.items()
        if cases
    }


def _tracked(
    df: DataFrame,
    keys: list[str],
    time: str,
    channels: Sequence[str] | None,
    start: Tracker,
    *,
    wants_events: bool,
) -> DataFrame:
    if channels is None and start.columns and set(start.columns) <= set(df.columns):
        channels = start.columns
    chosen = _channels(df, keys, time, channels, Channels(inputs=start.options["inputs"] or ()))
    if start.columns:  # Refuse other channels now, and not in a task.
        copy(start).update_many(np.empty((0, len(chosen))), channels=chosen)
    left_out = [name for name in df.columns if name not in (*keys, time, *chosen)]
    # A checkpoint's trackers keep their channels, even those that would not be chosen today.
    spare = [name for name in left_out if _holds_numbers(df, name)]
    columns = (*chosen, *spare) if df.isStreaming and channels is None else chosen
    clock, aliases = _clock(time, df.schema[time].dataType), tuple(f"key{at}" for at in range(len(keys)))
    watch = _Watch.of(df, keys, left_out)
    job = _Job(start, chosen, columns, aliases, watch, clock.kind, clock.unit, wants_events)
    fields = _EVENTS if wants_events else {"time": _TIME} | _RESULTS

    # Our own names, as Spark reads dots and backticks in the user's.
    number = clock.to_number(_column(time))
    groups = df.select(
        *(_column(key).alias(alias) for key, alias in zip(keys, job.keys, strict=True)),
        *(_column(name).cast("double").alias(job.alias(name)) for name in columns),
        *(_column(name).cast("string").alias(alias) for name, alias in watch.aliases.items()),
        number.alias("time"),
        # Grouped apart, since one null would make pandas round a column of long integers.
        number.isNull().alias("timeless"),
        (functions.lit(0) if df.isStreaming else functions.monotonically_increasing_id()).alias("position"),
    ).groupBy(*job.keys, "timeless")

    schema = types.StructType()
    for key, alias in zip(keys, job.keys, strict=True):
        schema.add(alias, df.schema[key].dataType)
    for name, kind in fields.items():
        schema.add(name, types.DataType.fromDDL(clock.kind if kind == _TIME else kind))
    if df.isStreaming:
        state = f"tracker binary, latest {clock.kind}"
        tracked = groups.applyInPandasWithState(job.resume, schema, state, "append", "NoTimeout")
    else:
        tracked = groups.applyInPandas(lambda rows: job.run(rows, copy(job.start), None)[0], schema)
    return tracked.withColumns(
        {name: clock.from_number(functions.col(name)) for name in fields if fields[name] == _TIME}
    )


def _column(name: str) -> Column:
    return functions.col(f"`{name.replace('`', '``')}`")


def _require_names(
    df: DataFrame, keys: list[str], time: str, *, taken: list[str], results: list[str]
) -> None:
    """The columns `taken` go into the output, beside the `results`."""
    named = [*keys, time]
    if not keys or len(set(named)) < len(named):
        raise InputError("by must name one column or more, and time another")
    for name in named:
        if name not in df.columns:
            raise InputError(f"there is no column {name!r}; the columns are {df.columns}")
        if name in taken and name.lower() in results:
            raise InputError(f"the column {name!r} has the name of a result; rename it")


def _channels(
    df: DataFrame, keys: list[str], time: str, asked: Sequence[str] | None, known: Channels
) -> tuple[str, ...]:
    columns = [name for name in df.columns if name not in keys]
    choice = choose(columns, lambda name, _: _sample(df.schema[name].dataType), time, asked, known, None)
    known._replace(names=choice.names).require_inputs()
    for name in choice.names:
        if not _holds_numbers(df, name):
            kind = df.schema[name].dataType.simpleString()
            raise InputError(f"column {name!r} holds {kind}, not numbers; cast it or drop it")
    return choice.settle(choice.names).names


def _holds_numbers(df: DataFrame, name: str) -> bool:
    return isinstance(df.schema[name].dataType, types.NumericType | types.BooleanType)


def _sample(kind: Any) -> Sample:
    """A query is planned before any row is read, so a type is all there is to judge by."""
    if isinstance(kind, _TEMPORAL):
        return Sample.without_numbers(CellKind.TIME)
    return Sample(CellKind.NUMBER, np.empty(0), is_whole=isinstance(kind, types.IntegralType))


class _Clock(NamedTuple):
    """Times cross to pandas as numbers, as it would get local ones, which repeat when the clocks go back."""

    kind: str
    to_number: Callable[[Column], Column]
    from_number: Callable[[Column], Column]
    unit: str | None = None
    """The NumPy type of those numbers, unless they are only numbers."""


def _clock(name: str, kind: Any) -> _Clock:
    if isinstance(kind, types.TimestampType):
        return _Clock("long", functions.unix_micros, functions.timestamp_micros, "M8[us]")
    if isinstance(kind, types.TimestampNTZType):
        epoch = functions.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'")
        return _Clock(
            "long",
            lambda time: ((time - epoch).cast("decimal(18, 6)") * 1_000_000).cast("long"),
            lambda number: epoch + number * functions.expr("INTERVAL '0.000001' SECOND"),
            "M8[us]",
        )
    if isinstance(kind, types.DateType):
        return _Clock("int", functions.unix_date, functions.date_from_unix_date, "M8[D]")
    if isinstance(kind, types.IntegralType):
        return _Clock("long", lambda time: time.cast("long"), lambda number: number.cast(kind))
    if isinstance(kind, types.FloatType | types.DoubleType):
        return _Clock(
            "double",
            lambda time: functions.nanvl(time, functions.lit(None)),
            lambda number: number.cast(kind),
        )
    raise InputError(
        f"column {name!r} holds {kind.simpleString()}; cast it to a timestamp, a date, a long or a double"
    )


class _Watch(NamedTuple):
    """The columns that are left out, and might tell several series of one key apart."""

    texts: list[str]
    identifiers: list[str]
    by: list[str]

    @classmethod
    def of(cls, df: DataFrame, by: list[str], left_out: list[str]) -> Self:
        names = [name.lower() for name in df.columns]  # A join can repeat one, which then cannot be selected.
        left_out = [name for name in left_out if names.count(name.lower()) == 1]
        texts = [name for name in left_out if isinstance(df.schema[name].dataType, types.StringType)]
        return cls(texts, [name for name in left_out if name not in texts and names_identifier(name)], by)

    @property
    def aliases(self) -> dict[str, str]:
        return {name: f"label{at}" for at, name in enumerate(self.texts + self.identifiers)}

    def check(self, rows: pd.DataFrame, values: Floats, usable: NDArray[np.bool_]) -> None:
        if not (aliases := self.aliases) or np.count_nonzero(usable) < 2:
            return
        rows = rows[usable]
        texts, identifiers = (
            {name: rows[aliases[name]].to_numpy(object, na_value=None).tolist() for name in names}
            for names in (self.texts, self.identifiers)
        )
        owners, times = np.zeros(len(rows), np.intp), partial(rows["time"].to_numpy, float)
        require_unblended(Suspects(texts, identifiers), owners, times, values[usable], self.by)


@dataclass(frozen=True)
class _Job:
    """What runs on the executors."""

    start: Tracker
    """Each key begins as a copy of it."""
    channels: tuple[str, ...]
    columns: tuple[str, ...]
    """The channels, then any other columns that a saved tracker might follow."""
    keys: tuple[str, ...]
    watch: _Watch
    time_kind: str
    time_unit: str | None
    wants_events: bool

    def alias(self, column: str) -> str:
        return f"value{self.columns.index(column)}"

    def _channels_of(self, tracker: Tracker) -> tuple[str, ...]:
        """Its own, if they differ only by such columns. Any other difference is for it to refuse."""
        return (
            tracker.columns
            if set(self.channels) <= set(tracker.columns) <= set(self.columns)
            else self.channels
        )

    def run(self, rows: pd.DataFrame, tracker: Tracker, latest: Any) -> tuple[pd.DataFrame, Any]:
        """One key's results, and the time of the last row tracked, which was `latest` before."""
        rows = rows.sort_values(["time", "position"], kind="stable", ignore_index=True)
        channels = self._channels_of(tracker)
        values = rows[list(map(self.alias, channels))].to_numpy(float, na_value=np.nan)
        skipped = np.full(len(rows), None, object)
        skipped[(np.abs(values) > MAX_VALUE).any(axis=1)] = "out of range"
        if latest is not None:
            skipped[(rows["time"] < latest).to_numpy(bool)] = "late"
        skipped[rows["timeless"].to_numpy(bool)] = "no time"

        usable = pd.isna(skipped)
        self.watch.check(rows, values, usable)
        times = rows["time"][usable].to_numpy()
        run = tracker.update_many(values[usable], time=self._stamps(times, tracker), channels=channels)
        latest = times[-1].item() if len(times) else latest
        if self.wants_events:
            return self._events(rows, run), latest
        fields = pd.DataFrame({field: getattr(run, field) for field in _FIELDS}, index=rows.index[usable])
        results = rows[[*self.keys, "time"]].join(fields.astype({"regime": "Int64"}))
        return results.assign(skipped=skipped), latest

    def _stamps(self, numbers: Any, tracker: Tracker) -> Stamps:
        """Events then give their times as the numbers, which Spark turns back."""
        times = numbers if self.time_unit is None else numbers.astype(np.int64).astype(self.time_unit)
        return Stamps.read(times, tracker.timeline.reading)._replace(
            given=numbers, extent="unchecked", are_new=True
        )

    def _events(self, rows: pd.DataFrame, run: Run) -> pd.DataFrame:
        found = rows[list(self.keys)].iloc[[0] * len(run.events)].reset_index(drop=True)
        for name, kind in _EVENTS.items():
            cells = [getattr(event, name) for event in run.events]
            found[name] = pd.Series(cells, dtype=_PANDAS_TYPES[self.time_kind if kind == _TIME else kind])
        return found

    def resume(self, key: Any, chunks: Iterable[pd.DataFrame], state: Any) -> Iterator[pd.DataFrame]:
        tracker, latest = copy(self.start), None
        if state.exists:
            saved, latest = state.get
            tracker = Tracker.from_bytes(saved)
            if tracker.options != self.start.options:
                raise InputError(
                    f"the checkpoint's trackers have the options {tracker.options}; "
                    "give the same, or start a new checkpoint"
                )
        # The chunks are in no order of time, so none can be tracked until all have come.
        results, latest = self.run(pd.concat(chunks), tracker, latest)
        if latest is not None:
            state.update((tracker.to_bytes(), latest))
        yield results
