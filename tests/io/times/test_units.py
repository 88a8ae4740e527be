"""The unit of times that are numbers, and times that no calendar holds."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from streams import noise

import seenbefore as sb
from seenbefore.io.times.cells import read_cell
from seenbefore.io.times.columns import read_column
from seenbefore.io.times.reading import Kind, Reading

NOW = 1_741_934_400  # 2025-03-14 06:40 UTC
SECONDS = NOW + 60 * np.arange(240)
LEVELS = np.tile(np.repeat([0.0, 30], 60), 2) + np.random.default_rng(0).normal(size=240)


def one_by_one(numbers):
    """With the reading saved and loaded after each."""
    reading, seconds = Reading(), []
    for number in numbers.tolist():
        found, _, reading = read_cell(number, reading)
        reading = Reading.from_json(list(reading))
        seconds.append(found)
    return np.array(seconds), reading


@pytest.mark.parametrize("seed", range(5))
def test_unix_times_may_mix_their_units(seed):
    numbers = SECONDS * 1000 ** np.random.default_rng(seed).integers(4, size=240)
    np.testing.assert_array_equal(read_column(numbers, Reading()).seconds, SECONDS)
    np.testing.assert_array_equal(one_by_one(numbers)[0], SECONDS)


def test_the_keys_of_a_fleet_each_have_their_unit():
    fleet = sb.Fleet()
    fleet.update_many(np.tile(LEVELS, 2), by=["s"] * 240 + ["ms"] * 240, time=np.r_[SECONDS, 1000 * SECONDS])
    for tracker in fleet.values():
        assert tracker.regimes[1].usual_time == datetime.timedelta(hours=1)


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("boot", [[0], [0, 0, 0], [0, 1, 2, 3, 4], [0, 2, 4], [7, 67, 127], [86_400, 86_460]])
def test_a_clock_that_is_set_after_boot_is_a_clock(boot, unit):
    seconds = np.r_[boot, SECONDS]
    skip = len(boot) if unit == 10**9 else 0  # Its first four seconds are Unix times in seconds, too.
    for given in (seconds * unit, (seconds * unit)[:12].tolist(), list(map(str, seconds * unit))[:12]):
        found = read_column(given, Reading())
        np.testing.assert_array_equal(found.seconds[skip:], seconds[skip : len(given)])
        assert found.reading.kind is Kind.UNIVERSAL
    found, reading = one_by_one(seconds * unit)
    np.testing.assert_array_equal(found[len(boot) :], SECONDS)
    assert reading.kind is Kind.UNIVERSAL


def test_a_feed_gets_its_seasons_once_its_clock_is_set():
    tracker = sb.Tracker()
    for value, time in zip(LEVELS, [0, 1, 2, *SECONDS.tolist()], strict=False):
        tracker.update(value, time=time)
        tracker = sb.Tracker.from_bytes(tracker.to_bytes()) if tracker.rows < 6 else tracker
    assert tracker.stream.state.shape.has_seasons
    assert tracker.forecast_many(1)["time"][0].timestamp() == SECONDS[-3]


@pytest.mark.parametrize("start", [0, 1, 5e8])
@pytest.mark.parametrize("step", [1e6, 1e8, 1e9, 1.2e9, 2e9, 6e10, 1.8e12])
def test_a_count_that_grows_to_the_size_of_unix_times_stays_a_count(start, step):
    numbers = start + step * np.arange(3000)
    found = read_column(numbers, Reading())
    np.testing.assert_array_equal(found.seconds, numbers)
    seconds, reading = one_by_one(numbers)
    np.testing.assert_array_equal(seconds[2:], numbers[2:])
    assert reading == found.reading and reading.kind is Kind.NUMBER


@pytest.mark.parametrize(
    ("start", "step"), [(20_100_101, 1), (20_100_101, 60), (20_100_101, 1e6), (20100101000000, 1), (1e9, 1e9)]
)
def test_a_count_that_begins_like_a_date_shows_itself(start, step):
    numbers = start + step * np.arange(700)
    np.testing.assert_array_equal(read_column(numbers, Reading()).seconds, numbers)
    seconds, reading = one_by_one(numbers)
    np.testing.assert_array_equal(seconds[70:], numbers[70:])
    assert reading.kind is Kind.NUMBER


@pytest.mark.parametrize(
    ("numbers", "kind"),
    [
        ([20250228, 20250229, 20250230, 20250231, 20250301, 20250431], Kind.LOCAL),
        ([20250228, *[99999999] * 6, *[0] * 6, 20250301], Kind.LOCAL),
        ([1, 2, NOW, 3, 4], Kind.NUMBER),
        ([NOW, *range(2**32, 2**32 + 9)], Kind.UNIVERSAL),
        ([NOW / 1000, NOW, NOW + 1], Kind.UNIVERSAL),
        ([NOW * 1e15, NOW * 1e9, (NOW + 1) * 1e9], Kind.UNIVERSAL),
    ],
)
def test_strays_do_not_decide_the_unit(numbers, kind):
    assert read_column(np.array(numbers), Reading()).reading.kind is kind
    assert one_by_one(np.array(numbers))[1].kind is kind


@pytest.mark.parametrize(
    ("unit", "numbers", "seconds"),
    [
        ("ms", [5000, NOW], [5, NOW / 1000]),
        ("s", [-86_400, 1000 * NOW], [-86_400, 1000 * NOW]),
        ("plain", [20_100_101, NOW], [20_100_101, NOW]),
        ("excel", [45730.27778, 45730 + 24_001.5 / 86_400], [NOW, NOW + 1.5]),
        ("yyyymmdd", [0, 20250314], [np.nan, NOW - 24_000]),
    ],
)
def test_a_stated_unit_holds_for_every_number_and_is_kept(unit, numbers, seconds):
    tracker, fleet = sb.Tracker(time_unit=unit), sb.Fleet(time_unit=unit)
    for _ in range(2):
        np.testing.assert_array_equal(tracker.update_many([1, 2], time=numbers).stamps.seconds, seconds)
        run = fleet.update_many([1, 2], by=["a", "a"], time=numbers).runs["a"]
        np.testing.assert_array_equal(run.stamps.seconds, seconds)
        tracker, fleet = sb.Tracker.from_bytes(tracker.to_bytes()), sb.Fleet.from_bytes(fleet.to_bytes())
        tracker.restart()
        fleet.restart()
    run = tracker.as_template().update_many([1, 2], time=numbers)
    np.testing.assert_array_equal(run.stamps.seconds, seconds)


def test_frames_take_the_unit():
    frame = pl.DataFrame({"time": SECONDS / 86_400 + 25_569, "x": LEVELS})
    with pytest.raises(sb.InputError, match="may be Excel's dates"):
        sb.on_grid(frame, "10m")
    assert sb.on_grid(frame, "10m", time_unit="excel")["x"].to_list() == LEVELS[::10].tolist()
    assert len(sb.on_grid(frame.with_columns(time=45_730 + np.arange(240)), "10s")) == 24
    dated = frame.with_columns(time=SECONDS.astype("M8[s]").astype("M8[ms]"))
    found = sb.track(frame, time_unit="excel", season="1h")
    assert found.drop("time").equals(sb.track(dated, season="1h").drop("time"))
    with pytest.raises(sb.InputError, match="time_unit must be 'auto' or one of s, ms"):
        sb.Tracker(time_unit="days")


def test_arrow_times_at_part_of_an_hour():
    table = pa.table({"time": pa.array(SECONDS, pa.timestamp("s", "-03:30")), "x": LEVELS})
    stamps = sb.Tracker().update_many(table).stamps
    assert (stamps.seconds == SECONDS).all() and stamps.offsets == -12_600
    long = pa.concat_tables(table.append_column("tag", pa.array([tag] * 240)) for tag in "ab")
    assert sb.track(long, pivot="tag")["time"].equals(table["time"])


@pytest.mark.parametrize("library", [lambda table: table, pl.DataFrame, pa.Table.to_pandas])
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
@pytest.mark.parametrize("factor", [10**3, 10**6, -(10**3)])
def test_a_datetime_outside_the_calendar_is_missing(library, zone, factor):
    is_wild = np.isin(np.arange(240), [0, 60, 239])
    times = pa.array(1000 * SECONDS * np.where(is_wild, factor, 1), pa.timestamp("ms", zone))
    frame = library(pa.table({"time": times, "x": LEVELS}))
    for rows, time in ((frame, None), (LEVELS, frame["time"])):
        tracker = sb.Tracker()
        run = tracker.update_many(rows, time=time)
        np.testing.assert_array_equal(run.stamps.seconds, np.where(is_wild, np.nan, SECONDS))
        assert (run.events[0].start, run.events[0].start_time) == (60, None)
        assert len(run.to_frame()) == 240 and len(run.segments()) == 4
        assert sb.Tracker.from_bytes(tracker.to_bytes()).rows == 240


@pytest.mark.parametrize(
    "time",
    [
        np.datetime64(NOW * 10**6, "s"),
        pd.Timestamp(np.datetime64(NOW * 10**3, "s")),
        pd.Timedelta(np.timedelta64(10**15, "s")),
    ],
    ids=["numpy", "pandas", "length"],
)
def test_one_time_outside_the_calendar_is_missing(time):
    tracker = sb.Tracker()
    tracker.update(1.0, time=time)
    assert sb.Tracker.from_bytes(tracker.to_bytes()).rows == 1
    assert tracker.timeline.reading.kind is Kind.NONE


def test_a_forecast_outside_the_calendar_has_no_times():
    tracker = sb.Tracker(time_unit="s")
    run = tracker.update_many(noise(240), time=1000 * SECONDS)
    assert tracker.forecast_many(2)["time"].to_list() == [None, None]
    run.plot().savefig(io.BytesIO(), dpi=20)
