"""One tracker for each key of a Spark DataFrame, in a batch or in Structured Streaming."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from seenbefore.base.errors import InputError
from seenbefore.base.extras import needing
from seenbefore.base.limits import MAX_VALUE
from seenbefore.rows import frames
from seenbefore.tracker import Tracker

with needing("spark"):
    import pandas as pd
    from pyspark.sql import Column, DataFrame, functions, types

_FIELDS = {"log_density": "double", "regime": "long", "probability": "double", "anomaly": "double"}
_RESULTS = _FIELDS | {"skipped": "string"}
_TEMPORAL = (types.TimestampType, types.TimestampNTZType, types.DateType, types.DayTimeIntervalType)


def track(df: DataFrame, *, by: str | Sequence[str], time: str, **options: Any) -> DataFrame:
    """Track each key's rows in order of time. `options` are those of `Tracker`.

    The result has a row for each input row: the key, the time, the four fields of `Step`, and `skipped`.
    That is null, or says why the row was not tracked and has null fields: "no time", "out of range", or,
    in a stream, "late" when an earlier micro-batch held a later row of the key.
    """
    keys = [by] if isinstance(by, str) else list(by)
    channels = _channels(df, keys, time)
    job = _Job(Tracker(**options).options, tuple(channels), tuple(f"key{at}" for at in range(len(keys))))
    clock = _clock(time, df.schema[time].dataType)

    # Our own names, as Spark reads dots and backticks in the user's.
    number = clock.to_number(_column(time))
    groups = df.select(
        *(_column(key).alias(alias) for key, alias in zip(keys, job.keys, strict=True)),
        *(
            _column(name).cast("double").alias(alias)
            for name, alias in zip(channels, job.values, strict=True)
        ),
        number.alias("time"),
        # Grouped apart, since one null would make pandas round a column of long integers.
        number.isNull().alias("timeless"),
        (functions.lit(0) if df.isStreaming else functions.monotonically_increasing_id()).alias("position"),
    ).groupBy(*job.keys, "timeless")

    schema = types.StructType()
    for key, alias in zip(keys, job.keys, strict=True):
        schema.add(alias, df.schema[key].dataType)
    for field in types.DataType.fromDDL(", ".join(map(" ".join, ({"time": clock.kind} | _RESULTS).items()))):
        schema.add(field)
    if df.isStreaming:
        state = f"tracker binary, latest {clock.kind}"
        tracked = groups.applyInPandasWithState(job.resume, schema, state, "append", "NoTimeout")
    else:
        tracked = groups.applyInPandas(lambda rows: job.run(rows, Tracker(**job.options), None)[0], schema)
    return tracked.withColumn("time", clock.from_number(functions.col("time"))).toDF(*keys, time, *_RESULTS)


def _column(name: str) -> Column:
    return functions.col(f"`{name.replace('`', '``')}`")


def _channels(df: DataFrame, keys: list[str], time: str) -> list[str]:
    named = [*keys, time]
    if not keys or len(set(named)) < len(named):
        raise InputError("by must name one column or more, and time another")
    for name in named:
        if name not in df.columns:
            raise InputError(f"there is no column {name!r}; the columns are {df.columns}")
        if name.lower() in _RESULTS:
            raise InputError(f"the column {name!r} has the name of a result; rename it")
    # An empty frame, so that the same columns are channels as on one machine.
    kinds = {
        field.name: "datetime64[us]" if isinstance(field.dataType, _TEMPORAL) else "float64"
        for field in df.schema
        if field.name not in keys
    }
    channels, _ = frames.choose_columns(nw.from_native(pd.DataFrame(columns=list(kinds)).astype(kinds)), time)
    for name in channels:
        if not isinstance(kind := df.schema[name].dataType, types.NumericType | types.BooleanType):
            raise InputError(f"column {name!r} holds {kind.simpleString()}, not numbers; cast it or drop it")
    return channels


class _Clock(NamedTuple):
    """Times cross to pandas as numbers, as it would get local ones, which repeat when the clocks go back."""

    kind: str
    to_number: Callable[[Column], Column]
    from_number: Callable[[Column], Column]


def _clock(name: str, kind: Any) -> _Clock:
    if isinstance(kind, types.TimestampType):
        return _Clock("long", functions.unix_micros, functions.timestamp_micros)
    if isinstance(kind, types.TimestampNTZType):
        epoch = functions.expr("TIMESTAMP_NTZ '1970-01-01 00:00:00'")
        return _Clock(
            "long",
            lambda time: ((time - epoch).cast("decimal(18, 6)") * 1_000_000).cast("long"),
            lambda number: epoch + number * functions.expr("INTERVAL '0.000001' SECOND"),
        )
    if isinstance(kind, types.DateType):
        return _Clock("int", functions.unix_date, functions.date_from_unix_date)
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


@dataclass(frozen=True)
class _Job:
    """What runs on the executors."""

    options: dict[str, Any]
    channels: tuple[str, ...]
    keys: tuple[str, ...]

    @property
    def values(self) -> list[str]:
        return [f"value{at}" for at in range(len(self.channels))]

    def run(self, rows: pd.DataFrame, tracker: Tracker, latest: Any) -> tuple[pd.DataFrame, Any]:
        """One key's results, and the time of the last row tracked, which was `latest` before."""
        rows = rows.sort_values(["time", "position"], kind="stable", ignore_index=True)
        values = rows[self.values].to_numpy(float, na_value=np.nan)
        skipped = np.full(len(rows), None, object)
        skipped[(np.abs(values) > MAX_VALUE).any(axis=1)] = "out of range"
        if latest is not None:
            skipped[(rows["time"] < latest).to_numpy(bool)] = "late"
        skipped[rows["timeless"].to_numpy(bool)] = "no time"

        usable = pd.isna(skipped)
        run = tracker.update_many(values[usable], channels=self.channels)
        fields = pd.DataFrame({field: getattr(run, field) for field in _FIELDS}, index=rows.index[usable])
        results = rows[[*self.keys, "time"]].join(fields.astype({"regime": "Int64"})).assign(skipped=skipped)
        return results, rows["time"][usable].iloc[-1].item() if usable.any() else latest

    def resume(self, key: Any, chunks: Iterable[pd.DataFrame], state: Any) -> Iterator[pd.DataFrame]:
        tracker, latest = Tracker(**self.options), None
        if state.exists:
            saved, latest = state.get
            tracker = Tracker.from_bytes(saved)
            if tracker.options != self.options:
                raise InputError(
                    f"the checkpoint's trackers have the options {tracker.options}; "
                    "give the same, or start a new checkpoint"
                )
        # The chunks are in no order of time, so none can be tracked until all have come.
        results, latest = self.run(pd.concat(chunks), tracker, latest)
        if latest is not None:
            state.update((tracker.to_bytes(), latest))
        yield results
