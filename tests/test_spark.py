"""These start a real local Spark session. PySpark is imported late, so that collecting them needs none."""

import datetime
import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from seasonal import heated

import seenbefore as sb

pytestmark = [pytest.mark.spark, pytest.mark.filterwarnings("ignore:PySpark does not yet fully support")]

FIELDS = ["log_density", "regime", "probability", "anomaly"]
# Berlin's clocks go back an hour later, so local times repeat.
START = datetime.datetime(2024, 10, 27, tzinfo=datetime.UTC)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "Europe/Berlin",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "70",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="module")
def fleet():
    rng, truth = np.random.default_rng(0), np.tile([0, 1], 3).repeat(100)
    frames = [
        pl.DataFrame(
            {
                "machine.id": pl.Series([key] * 600, dtype=pl.String),
                "when": [START + datetime.timedelta(seconds=15 * row) for row in range(600)],
                "a`b": np.where(rng.random(600) < 0.02, np.nan, 9 * truth + rng.normal(size=600)),
                "count": rng.poisson(20 + 30 * truth),
            }
        )
        for key in ("pump", "fan", None)
    ]
    return pl.concat(frames).fill_nan(None).sample(fraction=1, shuffle=True, seed=1)


def assert_equals_single_trackers(found, fleet, **options):
    assert len(found) == len(fleet)
    for (key,), rows in fleet.sort("when").group_by("machine.id"):
        run = sb.Tracker(**options).update_many(rows.drop("machine.id"), time="when")
        own = found.filter(pl.col("machine.id").eq_missing(key)).sort("when")
        assert own["when"].dt.epoch().equals(rows["when"].dt.epoch())
        assert len(set(run.regime)) > 1
        for field in FIELDS:
            np.testing.assert_array_equal(own[field].to_numpy(), getattr(run, field))


def test_batch_equals_single_trackers(spark, fleet):
    from seenbefore.spark import track

    result = track(spark.createDataFrame(fleet.to_arrow()), by="machine.id", time="when", remember=5)
    found = pl.from_arrow(result.toArrow())
    assert found.columns == ["machine.id", "when", *FIELDS, "skipped"]
    assert_equals_single_trackers(found, fleet, remember=5)


def test_each_key_starts_from_a_template_and_has_its_names(spark, fleet):
    from seenbefore.spark import events, track

    template, frame = sb.Tracker(), spark.createDataFrame(fleet.to_arrow())
    example = fleet.filter(pl.col("machine.id") == "fan").sort("when").drop("machine.id")
    template.teach(example, np.tile(["off", "on"], 3).repeat(100))
    how = {"by": "machine.id", "time": "when", "template": template}
    found = pl.from_arrow(track(frame, **how).toArrow()).sort("machine.id", "when")
    expected = sb.track(fleet, **how).sort("machine.id", "when")
    assert_frame_equal(
        found.select(*FIELDS, "name").fill_nan(None), expected.select(*FIELDS, "name").fill_nan(None)
    )
    assert {"off", "on"} <= {row.previous_name for row in events(frame, **how).collect()}
    lacking = pl.from_arrow(track(frame.drop("count"), **how).toArrow()).sort("machine.id", "when")
    expected = sb.track(fleet.drop("count"), **how).sort("machine.id", "when")
    assert_frame_equal(lacking.select(FIELDS).fill_nan(None), expected.select(FIELDS).fill_nan(None))


def test_events_equal_those_of_single_trackers_in_a_batch_and_a_stream(spark, fleet, tmp_path):
    from seenbefore.spark import events

    minutes = (pl.col("when") - START).dt.total_minutes()
    rows = fleet.filter(~minutes.is_between(60, 89))
    source, sink, checkpoint = (str(tmp_path / name) for name in ("source", "sink", "checkpoint"))
    for part in (rows.filter(minutes < 60), rows.filter(minutes >= 60)):
        frame = spark.createDataFrame(part.to_arrow())
        frame.coalesce(1).write.mode("append").parquet(source)
        stream = events(spark.readStream.schema(frame.schema).parquet(source), by="machine.id", time="when")
        writer = stream.writeStream.format("parquet").trigger(availableNow=True)
        writer.start(sink, checkpointLocation=checkpoint).awaitTermination()

    expected = (
        sb.Tracker()
        .update_many(rows.filter(pl.col("machine.id") == "fan").sort("when").drop("machine.id"), time="when")
        .events
    )
    assert "gap" in [event.kind for event in expected]
    fields = ["kind", "regime", "start", "detected", "start_time", "last_seen_time", "description"]
    for result in (
        events(spark.read.parquet(source), by="machine.id", time="when"),
        spark.read.parquet(sink),
    ):
        found = pl.from_arrow(result.toArrow()).filter(pl.col("machine.id") == "fan")
        assert found.sort("detected", "start").select(fields).rows() == [
            tuple(getattr(event, field) for field in fields) for event in expected
        ]


def test_a_restarted_stream_equals_single_trackers_and_marks_what_it_skips(spark, fleet, tmp_path):
    from pyspark.errors import StreamingQueryException

    from seenbefore.spark import track

    source, sink, checkpoint = (str(tmp_path / name) for name in ("source", "sink", "checkpoint"))

    def deliver(rows, **options):
        """Starts a new query from the checkpoint, and stops it once it has read these rows."""
        frame = spark.createDataFrame(rows.to_arrow())
        frame.coalesce(1).write.mode("append").parquet(source)
        stream = spark.readStream.schema(frame.schema).parquet(source)
        writer = track(stream, by="machine.id", time="when", **options).writeStream.format("parquet")
        writer.trigger(availableNow=True).start(sink, checkpointLocation=checkpoint).awaitTermination()

    is_early = pl.col("when") < START + datetime.timedelta(seconds=15 * 333)
    tomorrow = START + datetime.timedelta(days=1)
    odd = [("pump", START, 1.0, 1), ("pump", None, 1.0, 1), ("fan", tomorrow, np.inf, 1)]
    deliver(fleet.filter(is_early))
    deliver(pl.concat([fleet.filter(~is_early), pl.DataFrame(odd, fleet.schema, orient="row")]))

    found = pl.from_arrow(spark.read.parquet(sink).toArrow())
    assert_equals_single_trackers(found.filter(pl.col("skipped").is_null()), fleet)
    assert found.drop_nulls("skipped").sort("skipped").rows() == [
        ("pump", START, None, None, None, None, "late"),
        ("pump", None, None, None, None, None, "no time"),
        ("fan", tomorrow, None, None, None, None, "out of range"),
    ]
    with pytest.raises(StreamingQueryException, match="start a new checkpoint"):
        deliver(fleet.head(1), remember=2)


@pytest.mark.parametrize(
    "times",
    [
        [2**62 + 1, 2**62 + 1, 2**62 + 3],
        [0.1, 0.1, 0.3],
        [datetime.date(1960, 1, day) for day in (1, 1, 2)],
        [datetime.datetime(2024, 3, 31, 2, 30, 0, tick) for tick in (1, 1, 3)],
    ],
    ids=["long", "double", "date", "no zone"],
)
def test_times_come_back_exactly_and_ties_keep_their_order(spark, times):
    from seenbefore.spark import track

    rows = pl.DataFrame({"site": 1, "unit": "a", "at": [*times, None], "x": [5.0, 1.0, 2.0, 0.0]})
    if rows["at"].dtype == pl.Datetime:  # Through text, or Spark would take the times for local ones.
        frame = spark.createDataFrame(rows.cast({"at": pl.String}).to_arrow())
        frame = frame.withColumn("at", frame["at"].cast("timestamp_ntz"))
    else:
        frame = spark.createDataFrame(rows.to_arrow())
    result = track(frame, by=["site", "unit"], time="at", covariance=1)
    found = pl.from_arrow(result.toArrow()).sort("at", nulls_last=True, maintain_order=True)
    assert_frame_equal(found.select("site", "unit", "at"), rows.drop("x"))
    expected = sb.Tracker(covariance=1).update_many([5, 1, 2]).log_density
    np.testing.assert_array_equal(found["log_density"].to_numpy(), [*expected, np.nan])


@pytest.mark.parametrize(
    ("schema", "options", "message"),
    [
        ("k int, x double", {}, "no column 't'"),
        ("k int, t string, x double", {}, "cast it to a timestamp"),
        ("k int, t long, x string", {}, "'x' holds string"),
        ("k int, t long", {}, "is a channel"),
        ("k int, t long, x double", {"remember": -1}, "remember must be"),
    ],
)
def test_bad_input_is_refused_before_any_job_runs(spark, schema, options, message):
    from seenbefore.spark import track

    with pytest.raises(sb.InputError, match=message):
        track(spark.createDataFrame([], schema), by="k", time="t", **options)


@pytest.mark.parametrize(("column", "options"), [("sensor_id", {}), ("probe", {"channels": ["watts"]})])
def test_series_of_one_key_are_not_blended(spark, column, options):
    from pyspark.errors import PythonException

    from seenbefore.spark import track

    label = "id % 2" if column == "sensor_id" else "IF(id % 2 = 0, 'inlet', 'outlet')"
    cells = "0 AS machine", "id DIV 2 AS at", "100 * (id % 2) + randn(0) AS watts", f"{label} AS {column}"
    long = spark.range(400).selectExpr(*cells)
    with pytest.raises(PythonException, match=f"column '{column}' separates several series"):
        track(long, by="machine", time="at", **options).collect()
    assert len(track(long, by=["machine", column], time="at", **options).collect()) == 400


def test_a_label_that_is_left_out_changes_nothing(spark):
    from seenbefore.spark import track

    label = "CASE WHEN id % 50 = 0 THEN NULL WHEN id DIV 100 % 2 = 0 THEN 'off' ELSE 'on' END AS mode"
    watts = "100 * (id DIV 100 % 2) + randn(0) AS watts"
    rows = spark.range(400).selectExpr("0 AS machine", "id AS at", watts, label, "id DIV 90 AS batch_id")
    joined = rows.selectExpr("*", "'a' AS note", "'b' AS Note")
    labelled = track(joined, by="machine", time="at", channels=["watts"])
    assert labelled.collect() == track(rows.drop("mode", "batch_id"), by="machine", time="at").collect()


def test_the_manuals_spark_examples_run(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = 0
    for page in (Path(__file__).parents[1] / "docs").glob("*.md"):
        namespace = {}
        for block in re.findall(r"<!-- needs: spark -->\n```python\n(.*?)```", page.read_text("utf-8"), re.S):
            exec(compile(block, str(page), "exec"), namespace)
            ran += 1
    assert ran


def test_inputs_explain_the_channels(spark):
    from seenbefore.spark import track

    heat, load = heated(0, 800).T
    frame = pl.DataFrame({"key": "a", "second": range(800), "load": load, "heat": heat})
    how = {"by": "key", "time": "second", "channels": ["heat"], "inputs": ["load"]}
    found = track(spark.createDataFrame(frame.rows(), frame.columns), **how)
    found = found.orderBy("second").toPandas()["log_density"]
    np.testing.assert_array_equal(found, sb.track(frame, **how)["log_density"])
