"""What the tracker takes, what it refuses, and the frames that it gives back."""

import datetime
import warnings

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from streams import interrupted, live

import seenbefore as sb

ROWS = interrupted(2)[0][:800]
TIMES = pd.date_range("2024-01-01", periods=len(ROWS), freq="min")
FRAME = pd.DataFrame({"when": TIMES, "a": ROWS[:, 0], "b": ROWS[:, 1]})


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_frame_gives_the_same_kind_back_with_its_time(convert):
    frame = convert(FRAME)
    run = sb.Tracker().update_many(frame)
    np.testing.assert_array_equal(live(run), live(sb.Tracker().update_many(ROWS)))
    assert type(run.to_frame()) is type(run.segments()) is type(frame)
    result = nw.from_native(run.to_frame())
    assert result.columns == ["when", "log_density", "regime", "probability", "anomaly"]
    assert result["when"].to_list() == list(TIMES)
    assert run.events[0].start_time == nw.from_native(run.segments())["start_time"].to_list()[1] == TIMES[300]


@pytest.mark.parametrize("index", [TIMES, pd.Index(np.arange(len(ROWS))[::-1] // 2)])
def test_a_pandas_index_is_kept(index):
    run = sb.Tracker().update_many(FRAME[["a", "b"]].set_axis(index))
    pd.testing.assert_index_equal(run.to_frame().index, index)
    np.testing.assert_array_equal(run.to_frame()["anomaly"], run.anomaly)


def test_frames_and_dicts_match_channels_by_name():
    tracker, holed = sb.Tracker(), ROWS.copy()
    holed[401, 0] = holed[402, 1] = np.nan
    tracker.update_many(FRAME[:300])
    tracker.update_many(FRAME[["b", "a"]][300:400])
    a, b = ROWS[400:404].T
    rows = [{"b": b[0], "a": a[0]}, {"b": b[1]}, {"a": a[2], "b": None}, FRAME[["b", "a"]].iloc[403]]
    np.testing.assert_array_equal(
        [tracker.update(row)[:4] for row in rows], live(sb.Tracker().update_many(holed))[400:404]
    )


def test_row_numbers_and_times_written_as_text_are_not_channels():
    tracker = sb.Tracker()
    tracker.update_many(FRAME.assign(when=TIMES.astype(str)).rename(columns={"when": "Date"}).reset_index())
    assert tracker.channels == ("a", "b")


def test_nullable_and_masked_values_are_missing():
    expected = live(sb.Tracker().update_many([1, 2, np.nan, 4, 3]))
    for rows in (
        pd.Series([1, 2, None, 4, 3], dtype="Int64"),
        np.ma.masked_equal([1, 2, 0, 4, 3], 0),
        [1, 2, None, 4, 3],
    ):
        np.testing.assert_array_equal(live(sb.Tracker().update_many(rows)), expected)


def test_masks_hold_however_the_rows_are_given():
    masked = np.ma.masked_greater(ROWS, 1.5)
    expected = live(sb.Tracker().update_many(masked.filled(np.nan)))
    with warnings.catch_warnings(action="ignore"):  # NumPy's, on reading one masked number.
        cells = [list(row) for row in masked]
        dicts = [dict(zip("ab", row, strict=True)) for row in masked]
        for rows in (masked, list(masked), tuple(masked), iter(masked), cells, dicts):
            np.testing.assert_array_equal(live(sb.Tracker().update_many(rows)), expected)
        for rows in (masked, cells, dicts):
            tracker = sb.Tracker()
            np.testing.assert_array_equal([tracker.update(row)[:4] for row in rows], expected)


@pytest.mark.parametrize("make", [sb.Tracker, sb.Fleet])
def test_after_arrays_the_default_names_are_matched_by_name(make):
    model, how = make(), {"by": ["a"]} if make is sb.Fleet else {}
    model.update_many(ROWS[:1], **how)
    for rows, expected in [
        ([{"x1": 100, "x0": 0}], [0, 100]),
        (pl.DataFrame({"x1": [100], "x0": [0]}), [0, 100]),
        ([{"x1": 100}], [np.nan, 100]),
    ]:
        run = model.update_many(rows, **how)
        np.testing.assert_array_equal((run.runs["a"] if how else run).values, [expected])
        assert model.channels == ("x0", "x1")


def test_after_arrays_a_dict_is_scored_by_name_and_other_names_go_in_order():
    one, other = sb.Tracker(), sb.Tracker()
    for tracker in (one, other):
        tracker.update_many(ROWS + np.array([0, 100]))
    forecast = one.forecast()
    assert forecast.log_density([{"x1": 100, "x0": 0}] * 2).tolist() == [forecast.log_density([0, 100])] * 2
    assert one.update({"x1": 100, "x0": 0}) == other.update({"flow": 0, "heat": 100})
    assert other.channels == ("flow", "heat")


@pytest.mark.parametrize(
    "time",
    [
        datetime.datetime(2024, 1, 2),
        datetime.date(2024, 1, 2),
        datetime.timedelta(3),
        pd.Timestamp("2024-01-02"),
        np.datetime64("2024-01-02T03"),
        "2024-01-02 03:04",
    ],
    ids=lambda time: type(time).__name__,
)
def test_a_key_that_holds_a_time_is_the_time(time):
    for row in ({"when": time, "x": 1}, pd.Series({"when": time, "x": 1})):
        tracker = sb.Tracker()
        tracker.update(row)
        assert (tracker.channels, tracker.regimes[0].last_seen_time) == (("x",), time)


def indexed(values, times):
    return pd.DataFrame({"x": values}, pd.Index(times, name="time", copy=False), copy=False)


SHARING = {
    "arrays": lambda values, times: (values, times),
    "pandas series": lambda values, times: (pd.Series(values, copy=False), pd.Series(times, copy=False)),
    "pandas index": lambda values, times: (values, pd.Index(times, copy=False)),
    "polars series": lambda values, times: (pl.Series(values), pl.Series(times)),
    "arrow array": lambda values, times: (values, pa.array(times)),
    "pandas frame": lambda values, times: (pd.DataFrame({"time": times, "x": values}, copy=False), None),
    "indexed frame": lambda values, times: (indexed(values, times), None),
    "polars frame": lambda values, times: (pl.DataFrame({"time": times, "x": values}), None),
    "arrow table": lambda values, times: (pa.table({"time": times, "x": values}), None),
}


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("form", SHARING)
def test_a_run_is_unchanged_when_the_caller_reuses_its_arrays(form, keyed):
    def read(reuses):
        values, times = ROWS[:, 0].copy(), np.arange(len(ROWS))
        rows, time = SHARING[form](values, times)
        if keyed:
            run = sb.Fleet().update_many(rows, time=time, by=["a"] * len(ROWS)).runs["a"]
        else:
            run = sb.Tracker().update_many(rows, time=time)
        if reuses:
            values[:], times[:] = 0, times + 1000
        frame = run.to_frame()
        table = frame.reset_index() if isinstance(frame, pd.DataFrame) else frame
        shown = nw.from_native(table)["time"].to_list()
        return [event.start_time for event in run.events], run.visits, run.values.tolist(), shown

    assert read(reuses=True) == read(reuses=False)
    assert read(reuses=True)[0][0] == 300


def test_a_reused_list_of_times_or_a_reused_time_changes_nothing():
    times, tracker = list(range(len(ROWS))), sb.Tracker()
    run = tracker.update_many(ROWS, time=times)
    times.clear()
    assert run.events[0].start_time == 300
    time = np.array(800)
    tracker.update(ROWS[-1], time=time)
    time += 1
    assert max(regime.last_seen_time for regime in tracker.regimes) == 800


@pytest.mark.parametrize(
    ("method", "rows", "message"),
    [
        ("update", [1.0, np.inf], "channel 'b': inf"),
        ("update", {"a": -1e200, "b": 1.0}, "channel 'a'"),
        ("update", [1, "2x"], "channel 1: '2x' is not a number"),
        ("update", [1, 10**400], "not a number"),
        ("update", 1.0, "has 2 channels"),
        ("update", ROWS, "one row"),
        ("update", {"c": 2}, "have none of them"),
        ("update_many", np.r_[ROWS, [[0, -np.inf]]], "row 800, channel 'b'"),
        ("update_many", [[1, 2], [3]], "row 1 has 1 values"),
        ("update_many", [[1, 2], ["x", 3]], "row 1, channel 0"),
        ("update_many", ROWS[:, :1], "has 2 channels"),
        ("update_many", ROWS + 1j, "real numbers"),
        ("update_many", FRAME[["a"]].rename(columns={"a": "c"}), "have none of them"),
        ("update_many", pd.DataFrame({"a": [1, 2], "b": ["1", "ERR"]}), "row 1, column 'b': 'ERR'"),
    ],
)
def test_a_refused_call_names_the_cause_and_changes_nothing(method, rows, message):
    tracker = sb.Tracker()
    tracker.update_many(FRAME)
    before = tracker.to_bytes()
    with pytest.raises(sb.InputError, match=message):
        getattr(tracker, method)(rows)
    assert tracker.to_bytes() == before


def test_a_refused_or_empty_first_call_fixes_no_width():
    tracker = sb.Tracker()
    with pytest.raises(sb.InputError):
        tracker.update([1, np.inf])
    assert len(tracker.update_many([]).hindsight) == 0
    assert len(tracker.update_many(np.ones((4, 3)))) == 4


@pytest.mark.parametrize(
    "options",
    [
        {"remember": -1},
        {"remember": 2.5},
        {"lags": "some"},
        {"lags": 1000},
        {"timescale": 0},
        {"switch_rate": 1},
        {"covariance": "spherical"},
        {"covariance": -1.0},
        {"covariance": [[1, 2], [2, 1]]},
    ],
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(sb.InputError, match=next(iter(options))):
        sb.Tracker(**options)


def test_limits_are_refused_at_once():
    with pytest.raises(sb.InputError, match="limit is 256"):
        sb.Tracker().update(np.zeros(257))
    with pytest.raises(sb.InputError, match="MB"):
        sb.Tracker(remember=1024, lags=32, covariance="full").update(np.zeros(256))
