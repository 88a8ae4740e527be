import pickle
import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seenbefore as sb
from seenbefore.simulate import recurring

FIELDS = ["log_density", "regime", "probability", "anomaly"]
VALUES = recurring(1500, duration=150, separation=8).values
KEYS = np.random.default_rng(1).choice(["a", "b", "c"], len(VALUES))
TIMES = np.datetime64("2024-01-01", "us") + np.arange(len(VALUES)) * np.timedelta64(1, "h")
FRAME = pl.DataFrame({"when": TIMES, "machine": KEYS, "flow": VALUES[:, 0], "pressure": VALUES[:, 1]})


def assert_each_key_is_tracked_alone(column, keys=KEYS, **options):
    for key in set(keys):
        run = sb.Tracker(**options).update_many(VALUES[keys == key])
        for field in FIELDS:
            np.testing.assert_array_equal(np.asarray(column(field))[keys == key], getattr(run, field))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_track_gives_the_same_kind_of_frame(convert, threads):
    frame = convert(FRAME)
    result = sb.track(frame, by="machine", time="when", threads=threads, remember=5)
    assert type(result) is type(frame)
    assert pl.DataFrame(result).columns == ["when", "machine", *FIELDS]
    assert pl.DataFrame(result).select("when", "machine").equals(FRAME.select("when", "machine"))
    assert_each_key_is_tracked_alone(result.__getitem__, remember=5)


@pytest.mark.parametrize(
    "spelled",
    [
        lambda times: times,
        lambda times: times.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
        lambda times: times.dt.strftime("%d.%m.%Y %H:%M"),
        lambda times: times.astype("int64"),
        lambda times: times - times.min(),
    ],
)
def test_rows_are_tracked_in_time_order_and_come_back_as_given(spelled):
    frame = FRAME.to_pandas().assign(when=lambda frame: spelled(frame["when"])).sample(frac=1, random_state=0)
    result = sb.track(frame, by="machine", time="when")
    assert result.index.equals(frame.index)
    assert_each_key_is_tracked_alone(result.sort_index().__getitem__)


@pytest.mark.parametrize("library", [pl, pd])
def test_missing_keys_are_one_more_key(library):
    keys = [{"a": 1, "b": 2, "c": None}[key] for key in KEYS]
    result = sb.track(library.DataFrame({"unit": keys, "x": VALUES[:, 0], "y": VALUES[:, 1]}), by="unit")
    assert_each_key_is_tracked_alone(result.__getitem__)


def test_track_without_a_key_or_without_rows():
    result = sb.track(FRAME.drop("machine"), quantiles=[0.5])
    assert_each_key_is_tracked_alone(result.__getitem__, np.zeros(len(FRAME)))
    assert "flow_q0.5" in result.columns
    assert sb.track(FRAME[:0], by="machine", time="when").shape == (0, 6)


def test_keys_are_told_apart_as_text():
    fleet = sb.Fleet()
    for keys in ([7, None], np.array([7.0, np.nan]), pl.Series(["7", ""]), pd.Series([7, "7"])):
        fleet.update_many([1.0, 2.0], by=keys)
    assert {key: tracker.rows for key, tracker in fleet.items()} == {"7": 5, "": 3}
    assert fleet[7] is fleet["7"]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, len(FRAME)), max_size=4))
def test_any_split_with_saving_between_equals_single_trackers(cuts):
    fleet, runs, edges = sb.Fleet(), [], [0, *sorted(cuts), len(FRAME)]
    for start, end in pairwise(edges):
        runs.append(fleet.update_many(FRAME[start:end], by="machine"))
        fleet = pickle.loads(pickle.dumps(fleet))
    assert_each_key_is_tracked_alone(lambda field: np.concatenate([getattr(run, field) for run in runs]))
    alone = sb.Tracker().update_many(FRAME.filter(machine="a").drop("machine")).events
    events = [event for run in runs if "a" in run.runs for event in run.runs["a"].events]
    assert alone and [(one, one.start_time) for one in events] == [(one, one.start_time) for one in alone]


def test_a_refused_call_leaves_the_fleet_as_it_was(monkeypatch):
    fleet = sb.Fleet()
    fleet.update_many(FRAME, by="machine")
    before = fleet.to_bytes()
    monkeypatch.setattr("seenbefore.fleet.fleet.MAX_FLEET_BYTES", 1 << 20)
    for rows, how, words in [
        ([[1, 2], [np.inf, 2]], {"by": ["a", "new"]}, "row 1, channel 'flow'"),
        ([[1, 2, 3]], {"by": ["new"]}, "2 channels"),
        ([[1, 2]], {"by": ["a", "b"]}, "a key for each"),
        ([[1, 2]], {"by": ["new"], "quantiles": [2]}, "between 0 and 1"),
        (FRAME.select("machine", level="flow"), {"by": "machine"}, "'level'"),
        (VALUES, {"by": np.arange(len(VALUES))}, "1,503 keys"),
    ]:
        with pytest.raises(sb.InputError, match=words):
            fleet.update_many(rows, **how)
        assert fleet.to_bytes() == before


@pytest.mark.parametrize(
    ("frame", "how", "words"),
    [
        (VALUES, {"by": "machine"}, "data frame"),
        (FRAME, {"by": "unit"}, "'unit'"),
        (FRAME, {"by": "machine", "time": "machine"}, "both"),
        (FRAME, {"by": "machine", "threads": 0}, "threads"),
        (FRAME.with_columns(pl.col("when").shift()), {"by": "machine", "time": "when"}, "row 0.*missing"),
        (FRAME.with_columns(when=pl.lit("soon")), {"by": "machine", "time": "when"}, "not clear"),
    ],
)
def test_errors(frame, how, words):
    with pytest.raises(sb.InputError, match=words):
        sb.track(frame, **how)


def test_a_fleet_and_a_tracker_refuse_each_others_state():
    with pytest.raises(sb.InputError, match="holds a fleet"):
        sb.Tracker.from_bytes(sb.Fleet().to_bytes())
    with pytest.raises(sb.InputError, match="holds a tracker"):
        sb.Fleet.from_bytes(sb.Tracker().to_bytes())


def test_track_takes_a_season_that_is_a_length_of_time():
    result = sb.track(FRAME, by="machine", time="when", season="1d")
    alone = sb.Tracker(season="1d").update_many(FRAME.filter(machine="c").drop("machine"))
    np.testing.assert_array_equal(result.filter(machine="c")["log_density"], alone.log_density)
    with pytest.raises(sb.InputError, match="needs times"):
        sb.track(FRAME.drop("when"), by="machine", season="1d")


def test_track_has_no_limit_on_keys(monkeypatch):
    monkeypatch.setattr("seenbefore.fleet.fleet.MAX_FLEET_BYTES", 1)
    assert_each_key_is_tracked_alone(sb.track(FRAME, by="machine").__getitem__)


@pytest.mark.parametrize("rows_a_call", [4, 40, 700])
@pytest.mark.parametrize("spelled", [pl.col("when"), pl.col("when").dt.to_string("%Y-%m-%d %H:%M")])
def test_late_and_repeated_rows_fare_as_they_do_one_by_one(monkeypatch, spelled, rows_a_call):
    monkeypatch.setattr("seenbefore.fleet.groups._MOST_CELLS_A_CHUNK", 900)
    order = np.insert(np.arange(len(FRAME)), [300, 600, 905, 1200], [280, 585, 880, 1180])
    order[[500, 506]] = order[[506, 500]]
    frame, fleet = FRAME[order].with_columns(spelled), sb.Fleet()
    runs = [fleet.update_many(part, by="machine") for part in frame.iter_slices(rows_a_call)]
    alone = {key: sb.Tracker() for key in fleet}
    steps = [alone[row.pop("machine")].update(row) for row in frame.iter_rows(named=True)]
    assert sum(run.skipped for run in runs) == 4
    whole = sb.track(frame, by="machine")
    for field in FIELDS:
        expected = [getattr(step, field) for step in steps]
        np.testing.assert_array_equal(np.concatenate([getattr(run, field) for run in runs]), expected)
        np.testing.assert_array_equal(whole[field], expected)
    for key, tracker in alone.items():
        assert fleet[key].timeline.to_json() == tracker.timeline.to_json()
        times = [[regime.last_seen_time for regime in one.regimes] for one in (fleet[key], tracker)]
        assert times[0] == times[1]


def test_a_fleet_goes_to_a_file_and_back_in_pieces(tmp_path):
    fleet, path = sb.Fleet(), tmp_path / "state"
    fleet.update_many(np.tile(VALUES[:300], (200, 1)), by=np.arange(200).repeat(300))
    tracemalloc.start()
    fleet.save(path)
    saving = tracemalloc.get_traced_memory()[1]
    loaded = sb.Fleet.load(path)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert max(saving, peak - kept) < path.stat().st_size / 4
    assert loaded.to_bytes() == fleet.to_bytes() == path.read_bytes()
