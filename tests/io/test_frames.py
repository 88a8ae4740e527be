"""Frames come back of the kind that went in, and with its index where the rows line up."""

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from streams import visiting

import seenbefore as sb

WATTS = visiting([0, 9, 0, 9], 200)[:, 0]
TIMES = pd.date_range("2024-01-01", periods=len(WATTS), freq="min", tz="UTC", unit="us")
FRAME = pd.DataFrame({"time": TIMES, "site": "north", "unit": [7, 3] * 400, "watts": WATTS})
FRAME.index = pd.Index(np.arange(800)[::-1] // 2, name="line")
KINDS = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.Table}
FORMS = [pd.DataFrame.copy, pl.from_pandas, lambda frame: pl.from_pandas(frame).to_arrow()]


def columns(frame):
    return nw.from_native(frame).to_dict(as_series=False)


def test_hindsight_and_probabilities_come_only_on_request():
    tracker = sb.Tracker()
    tracker.teach(WATTS[:400], np.repeat(["idle", "busy"], 200))
    run = tracker.update_many(FRAME["watts"], learn=False, probabilities=True)
    live, found = run.to_frame(), run.to_frame(hindsight=True, probabilities=True)
    assert list(live) == ["log_density", "regime", "name", "probability", "anomaly"]
    assert list(found) == [*live, "hindsight", "hindsight_name", "probability_0", "probability_1"]
    pd.testing.assert_index_equal(found.index, FRAME.index)
    np.testing.assert_array_equal(found["hindsight"], run.hindsight)
    np.testing.assert_array_equal(found["hindsight_name"] == "idle", run.hindsight == 0)
    np.testing.assert_array_equal(found["probability_1"], run.probabilities[1])


def test_probabilities_must_have_been_recorded():
    tracker = sb.Tracker()
    with pytest.raises(sb.InputError, match=r"update_many\(rows, probabilities=True\)"):
        tracker.update_many(WATTS).to_frame(probabilities=True)
    assert tracker.update_many([], probabilities=True).to_frame(hindsight=True, probabilities=True).is_empty()


@pytest.mark.parametrize("name", ["line", "time"])
def test_times_beside_a_frame_leave_it_its_index(name):
    found = sb.Tracker().update_many(FRAME[["watts"]].rename_axis(name), time=TIMES).to_frame()
    assert found.index.tolist() == FRAME.index.tolist()
    assert found.sort_values("time")["time"].tolist() == TIMES.tolist()


@pytest.mark.parametrize("form", FORMS)
def test_each_result_is_of_the_kind_given(form):
    frame, tracker, fleet = form(FRAME[["time", "unit", "watts"]]), sb.Tracker(), sb.Fleet()
    run, runs = tracker.update_many(frame, channels=["watts"]), fleet.update_many(frame, by="unit")
    results = [run.to_frame(), run.segments()]
    results += [runs.to_frame(), runs.segments(), sb.track(frame, by="unit")]
    results += [sb.on_grid(frame, "5m", by="unit"), sb.pivot(frame, "unit")]
    assert [type(each) for each in results] == [type(frame)] * len(results)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("backend", [None, *KINDS])
def test_a_fleet_gives_its_keys_first_as_they_came(form, backend):
    run = sb.Fleet().update_many(form(FRAME), by=["site", "unit"])
    rows, visits = run.to_frame(backend), run.segments(backend)
    assert type(rows) is type(visits) is KINDS.get(backend, type(form(FRAME)))
    assert list(columns(rows)) == ["site", "unit", "time", *run.columns()]
    assert columns(rows)["unit"] == FRAME["unit"].tolist() and columns(rows)["time"] == TIMES.tolist()
    assert columns(rows)["regime"] == run.regime.tolist()
    expected = []
    for unit in (7, 3):
        alone = sb.Tracker().update_many(pl.from_pandas(FRAME).filter(unit=unit), channels=["watts"])
        expected.append(
            alone.segments().select(pl.lit("north").alias("site"), pl.lit(unit).alias("unit"), pl.all())
        )
    assert list(columns(visits).items()) == list(columns(pl.concat(expected)).items())
    assert len(visits) == 8


@pytest.mark.parametrize("form", FORMS)
def test_a_fleet_has_a_row_for_each_that_it_skipped_and_no_visit(form):
    fleet = sb.Fleet()
    fleet.update_many(form(FRAME), by=["site", "unit"])
    for given in (FRAME, FRAME[:0]):
        run = fleet.update_many(form(given), by=["site", "unit"])
        assert columns(run.to_frame())["regime"] == [-1] * len(given)
        assert columns(run.segments())["unit"] == []


def test_a_fleet_keeps_the_index_and_its_own_copy_of_the_keys():
    frame = FRAME.drop(columns="site").astype({"unit": "category"})
    run, expected = sb.Fleet().update_many(frame, by="unit"), frame["unit"].copy()
    frame.loc[:, "unit"] = 3
    pd.testing.assert_series_equal(run.to_frame()["unit"], expected)


def test_keys_beside_the_rows_make_one_column_and_names_another():
    fleet = sb.Fleet()
    fleet.update_many(WATTS, by=FRAME["unit"])
    fleet[3].name(0, "idle")
    run = fleet.update_many(WATTS[:400], by=FRAME["unit"][:400])
    assert run.to_frame()["key"].to_list() == ["7", "3"] * 200
    found = run.segments().filter(pl.col("duration") > 50).select("key", "name")
    assert found.rows() == [("7", None), ("7", None), ("3", "idle"), ("3", None)]


def test_a_key_column_with_the_name_of_a_result_is_refused():
    run = sb.Fleet().update_many(FRAME[["unit", "watts"]].rename(columns={"unit": "start"}), by="start")
    with pytest.raises(sb.InputError, match="'start' has the name of a result"):
        run.segments()
