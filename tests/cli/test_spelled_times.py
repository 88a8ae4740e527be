"""Files and feeds whose times are in odd units, zones and spellings."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import seenbefore as sb

SECONDS = 1_741_934_400 + 60 * np.arange(240)
LEVELS = (np.tile(np.repeat([0.0, 30], 60), 2) + np.random.default_rng(0).normal(size=240)).round(2)
OUTPUTS = "-o rows.csv --events events.csv --segments visits.csv --alerts alerts.jsonl --report page.html"


@pytest.mark.parametrize("source", ["log.csv", "-"])
def test_excel_dates_on_a_grid(command, source):
    frame = pl.DataFrame({"time": (SECONDS / 86_400 + 25_569).round(5), "x": LEVELS})
    Path("log.csv").write_text(text := frame.write_csv())
    assert "give --time-unit excel" in command(f"track {source} --every 10m", feed=text, status=1).output
    command(f"track {source} --every 10m --time-unit excel --state a.state -o rows.csv", feed=text)
    rows = pl.read_csv("rows.csv", try_parse_dates=True)
    assert rows["time"].dt.epoch("s").to_list() == SECONDS[::10].tolist()
    assert "Tracked 24 rows" in command("track log.csv --state a.state --restart").output
    refusal = command("track log.csv --state a.state --time-unit plain", status=1).output
    assert "saved with --time-unit excel" in refusal


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+05:45"])
def test_parquet_times_at_part_of_an_hour(command, monkeypatch, zone):
    monkeypatch.setenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "")
    monkeypatch.delenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR")
    times = pa.array(SECONDS * 10**9, pa.timestamp("ns", zone))
    parquet.write_table(pa.table({"time": times, "x": LEVELS}), "log.parquet")
    command(f"track log.parquet {OUTPUTS} --state a.state")
    written = pl.read_csv("rows.csv")["time"]
    assert list(map(pd.Timestamp, written)) == times.to_pylist() and written[0].endswith(zone)
    assert sb.Tracker.load("a.state").regimes[1].usual_time.total_seconds() == 3600


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    "form",
    ["%d/%b/%Y:%H:%M:%S +0100", "%Y-%m-%d %H:%M:%S,123", "%H:%M:%S,123", "%Y-%m-%d %H:%M:%S +0000 UTC"],
)
def test_the_times_of_logs_are_found_unasked(command, form, separator):
    times = list(pd.to_datetime(SECONDS, unit="s").strftime(form))
    pl.DataFrame({"when": times, "x": LEVELS}).write_csv("log.csv", separator=separator)
    assert "Time: when" in command("track log.csv --state a.state").output
    assert sb.Tracker.load("a.state").regimes[1].usual_time.total_seconds() == pytest.approx(3600)


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S", "%H:%M:%S"])
def test_a_whole_number_after_a_time_is_no_fraction(command, form):
    times = list(pd.to_datetime(SECONDS, unit="s").strftime(form))
    text = pl.DataFrame({"a": times, "b": 200 + LEVELS.astype(int)}).write_csv(include_header=False)
    Path("log.csv").write_text(text)
    assert "Channels: column_2\nTime: column_1" in command("track log.csv").output


def test_quarters_go_on_in_a_forecast(command):
    quarters = list(map(str, pd.period_range("2015Q1", "2025Q1", freq="Q")))
    pl.DataFrame({"period": quarters, "x": LEVELS[:41]}).write_csv("log.csv")
    command("forecast log.csv --steps 2 -o path.csv")
    assert [time[:10] for time in pl.read_csv("path.csv")["time"]] == ["2025-04-01", "2025-07-01"]


@pytest.mark.parametrize("rows", [slice(60, 61), slice(239, None), slice(120, None)])
@pytest.mark.parametrize(
    ("kind", "unit", "factor"),
    [
        (pa.float64(), 1e9, 1e6),
        (pa.int64(), 1, 3000),
        (pa.float64(), 1, 1e-6),
        (pa.timestamp("ms"), 1000, 1000),
        (pa.timestamp("ms", "Europe/Paris"), 1000, 10**6),
    ],
)
def test_stamps_outside_the_calendar_stop_no_output(command, rows, kind, unit, factor):
    numbers = (SECONDS * unit).astype(type(unit * factor))
    numbers[rows] *= factor
    parquet.write_table(pa.table({"time": pa.array(numbers, kind), "x": LEVELS}), "log.parquet")
    said = command(f"track log.parquet {OUTPUTS} --alert-warm-up 0 --state a.state").output
    assert ("outside the years 1 to 9999" in said) == pa.types.is_timestamp(kind)
    assert json.loads(Path("alerts.jsonl").read_text().splitlines()[0])
    command("forecast log.parquet --steps 2 -o path.csv --plot path.svg")
    assert len(pl.read_csv("path.csv")) == 2
