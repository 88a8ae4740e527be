"""Spark chooses channels by the same rule as frames, and a checkpoint keeps the channels that it has."""

import numpy as np
import polars as pl
from streams import noise
from test_spark import pytestmark, spark  # noqa: F401

import seenbefore as sb

ROWS = pl.DataFrame(
    {"k": 1, "t": np.arange(200), "device_id": np.arange(200) % 3, "year": 2024, "x": noise(200)}
)


def log_densities(result):
    return pl.from_arrow(result.toArrow()).sort("t")["log_density"].to_numpy()


def expected(channels):
    return sb.Tracker().update_many(ROWS, channels=channels).log_density


def test_identifiers_and_parts_of_a_date_are_channels_only_when_asked_for(spark):  # noqa: F811
    from seenbefore.spark import track

    frame = spark.createDataFrame(ROWS.to_arrow())
    np.testing.assert_array_equal(log_densities(track(frame, by="k", time="t")), expected(["x"]))
    asked = track(frame, by="k", time="t", channels=["x", "device_id"])
    np.testing.assert_array_equal(log_densities(asked), expected(["x", "device_id"]))


def test_a_checkpoint_goes_on_with_a_channel_that_would_not_be_chosen(spark, tmp_path):  # noqa: F811
    from seenbefore.spark import track

    source, sink, checkpoint = (str(tmp_path / name) for name in ("source", "sink", "checkpoint"))

    def deliver(rows, channels):
        frame = spark.createDataFrame(rows.to_arrow())
        frame.coalesce(1).write.mode("append").parquet(source)
        stream = spark.readStream.schema(frame.schema).parquet(source)
        writer = track(stream, by="k", time="t", channels=channels).writeStream.format("parquet")
        writer.trigger(availableNow=True).start(sink, checkpointLocation=checkpoint).awaitTermination()

    deliver(ROWS[:120], ["device_id", "x"])
    deliver(ROWS[120:180], None)
    deliver(ROWS[180:], ["x"])  # A channel that is left out counts as missing.
    rows = ROWS.with_columns(pl.when(pl.int_range(len(ROWS)) < 180).then("device_id"))
    wanted = sb.track(rows, by="k", time="t", channels=["device_id", "x"])["log_density"]
    np.testing.assert_array_equal(log_densities(spark.read.parquet(sink)), wanted)
