"""Every spelling gives the same seconds, in a column or one at a time."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from streams import noise

import seenbefore as sb
from seenbefore._utils.lengths import seconds_in
from seenbefore.io.cells import is_value
from seenbefore.io.times.cells import read_cell
from seenbefore.io.times.columns import read_column
from seenbefore.io.times.reading import Kind, Reading
from seenbefore.io.times.stamps import Stamps

MOMENTS = pd.date_range("2024-01-31 09:58:00", periods=60, freq="31min")
SECONDS = MOMENTS.as_unit("s").asi8.astype(float)
INDIAN = MOMENTS.tz_localize("UTC").tz_convert("Asia/Kolkata")
FORMS = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M:%S"]
FORMS += ["%Y/%m/%d %H:%M", "%b %d, %Y %H:%M", "%Y%m%d%H%M", "%Y%m%d%H%M%S"]
LOCAL = [MOMENTS, MOMENTS.to_numpy(), list(MOMENTS), list(MOMENTS.to_pydatetime()), pa.array(MOMENTS)]
LOCAL += [pl.Series(MOMENTS.to_numpy()), *(list(MOMENTS.strftime(form)) for form in FORMS)]
ZONED = [INDIAN, pl.Series(pa.array(INDIAN)), list(INDIAN.to_pydatetime())]
ZONED += [[moment.isoformat() for moment in INDIAN], list(INDIAN.strftime("%d %b %Y %H:%M:%S %z"))]
UNIX = [
    SECONDS,
    *(SECONDS.astype(int) * 1000**power for power in range(4)),
    [f"{one:.0f}" for one in SECONDS],
]
UNIX += [list(MOMENTS.strftime("%Y-%m-%dT%H:%M:%SZ")), pd.array(SECONDS.astype(int), "Int64")]


@pytest.mark.parametrize(
    ("given", "kind", "offset"),
    [
        *((given, Kind.LOCAL, 0) for given in LOCAL),
        *((given, Kind.UNIVERSAL, 19_800) for given in ZONED),
        *((given, Kind.UNIVERSAL, 0) for given in UNIX),
    ],
)
def test_spellings_agree(given, kind, offset):
    stamps, reading = Stamps.read(given, Reading()), Reading()
    np.testing.assert_array_equal(stamps.seconds, SECONDS)
    assert stamps.reading.kind is kind and np.all(stamps.offsets == offset)
    for cell, expected in zip(
        given.to_pylist() if isinstance(given, pa.Array) else given, SECONDS, strict=True
    ):
        seconds, found_offset, reading = read_cell(cell, reading)
        assert (seconds, found_offset, reading) == (expected, offset, stamps.reading)


@pytest.mark.parametrize(
    ("given", "seconds", "kind"),
    [
        (range(5, 7), [5, 6], Kind.NUMBER),
        (["0,5", "NA", "2"], [0.5, np.nan, 2], Kind.NUMBER),
        ([1.0, np.inf, 1e200, None], [1, np.nan, np.nan, np.nan], Kind.NUMBER),
        (np.array([1, 2], "m8[m]"), [60, 120], Kind.LENGTH),
        (["00:01", "1:00 PM"], [60, 13 * 3600], Kind.TIME_OF_DAY),
        (pl.Series([datetime.time(0, 1)]), [60], Kind.TIME_OF_DAY),
        ([datetime.date(1970, 1, 2), pd.NaT], [86_400, np.nan], Kind.LOCAL),
        (list(np.ma.masked_less([1, 2], 2)), [np.nan, 2], Kind.NUMBER),
        (pd.MultiIndex.from_tuples([(1, 2)]), [np.nan], Kind.NONE),
        (["2024-13-45 10:00"], [np.nan], Kind.NONE),
        (["soon", "t2"], [np.nan, np.nan], Kind.NONE),
    ],
)
def test_other_times(given, seconds, kind):
    stamps = Stamps.read(given, Reading())
    np.testing.assert_array_equal(stamps.seconds, seconds)
    assert stamps.reading.kind is kind


AFTERNOON = 1706709900  # 2024-01-31 14:05 UTC
MIDNIGHT = AFTERNOON - AFTERNOON % 86_400
JULY = 1719792000  # Monday 2024-07-01
SPELLED = {
    "2024-01-31 14:05": AFTERNOON,
    "2024-1-31 14:05:00": AFTERNOON,
    "2024-01-31T14:05:00.25": AFTERNOON + 0.25,
    "2024-01-31T14:05:00.125": AFTERNOON + 0.125,
    "2024-01-31T14:05:00.500000Z": AFTERNOON + 0.5,
    "2024-01-31T14:05:00.500000999Z": AFTERNOON + 0.5,
    "2024-01-31T14:05:00Z": AFTERNOON,
    "2024-01-31T19:35:00+05:30": AFTERNOON,
    "2024-01-31 09:05:00 -0500": AFTERNOON,
    "2024-01-31 16:05:00+02": AFTERNOON,
    "2024/01/31 14:05:00 UTC": AFTERNOON,
    "31/01/2024 14:05": AFTERNOON,
    "1/31/24 2:05 PM": AFTERNOON,
    "31.01.2024 14:05:00": AFTERNOON,
    "Wed, 31 Jan 2024 14:05:00 GMT": AFTERNOON,
    "20240131T140500Z": AFTERNOON,
    "31/Jan/2024:15:05:00 +0100": AFTERNOON,
    "2024-01-31 14:05:00,125": AFTERNOON + 0.125,
    "31.01.2024 14:05:00,5": AFTERNOON + 0.5,
    "2024-01-31T15:05:00,25+01:00": AFTERNOON + 0.25,
    "01:00:30,125": 3630.125,
    "2024-01-31 14:05:00 +0000 UTC": AFTERNOON,
    "2024-01-31 16:05:00.5 +0200 CEST": AFTERNOON + 0.5,
    "2024-01-31 19:50:00 +0545 +0545": AFTERNOON,
    "Wed Jan 31 2024 15:05:00 GMT+0100": AFTERNOON,
    **dict.fromkeys(["2024Q3", "2024-Q3", "2024 q3", "Q3 2024", "Q3/2024", "2024H2", "2024-S2"], JULY),
    **dict.fromkeys(["H2 2024", "2024M07", "2024m7", "2024-W27", "2024W27"], JULY),
    "2025-W1": JULY + 182 * 86_400,
    "January 31, 2024": MIDNIGHT,
    "31-Jan-24": MIDNIGHT,
    "2024-02": MIDNIGHT + 86_400,
    "1706709900500000000": AFTERNOON + 0.5,
    "2,5": 2.5,
    "01:00:30": 3630,
}


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize("cell", SPELLED)
def test_text_is_read_in_short_columns_and_long(cell, copies):
    seconds = read_column(pl.Series([cell, None, "NA"] * copies), Reading()).seconds
    np.testing.assert_array_equal(seconds, [SPELLED[cell], np.nan, np.nan] * copies)


@pytest.mark.parametrize("cell", SPELLED)
def test_each_spelling_is_read_alone_and_is_known_for_a_value(cell):
    assert read_cell(cell, Reading())[0] == SPELLED[cell]
    assert is_value(cell)


@pytest.mark.parametrize("copies", [1, 20])
def test_zones_with_names_of_two_lengths_mix(copies):
    cells = ["2024-01-31 15:05:00 +0100 CET", "2024-01-31 16:05:00 +0200 CEST"] * copies
    assert set(read_column(cells, Reading()).seconds) == {AFTERNOON}


def test_times_that_many_rows_share_are_read_like_the_others():
    cells = [cell for moment in INDIAN for cell in [moment.isoformat()] * 5 + [None, None]]
    found = read_column(cells, Reading())
    np.testing.assert_array_equal(found.seconds, np.outer(SECONDS, [1] * 5 + [np.nan] * 2).ravel())
    assert found.offsets.tolist() == ([19_800] * 5 + [0, 0]) * 60


def test_shapes_may_mix_and_strays_hide_none():
    cells = ["2024-01-31T14:05:00.125Z", "2024-01-31T15:05:00+01:00", "2024-01-31", "2024-01-31T14:05:00.5Z"]
    strays = ["error 7", "2024-01-31T15:05:00+01:99", "error 8"]
    found = read_column((cells + strays) * 30, Reading())
    np.testing.assert_array_equal(
        found.seconds, [AFTERNOON + 0.125, AFTERNOON, MIDNIGHT, AFTERNOON + 0.5, *[np.nan] * 3] * 30
    )
    assert found.offsets.tolist() == [0, 3600, 0, 0, 0, 0, 0] * 30


@pytest.mark.parametrize(
    ("cells", "day_first"),
    [
        (["01/02/2024", "13/02/2024"], True),
        (["01/02/2024", "01/13/2024"], False),
        (["12/01/2024", "01/02/2024"], True),
        (["01/02/2024", "01/03/2024"], None),
    ],
)
def test_the_column_settles_day_and_month(cells, day_first):
    found = read_column(pl.Series(cells), Reading())
    assert found.reading.day_first is day_first
    assert np.isnan(found.seconds).tolist() == [day_first is None] * 2


def test_day_and_month_are_told_apart_by_midnight_and_then_remembered(caplog):
    for form in ("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"):
        cells = list(pd.date_range("2024-02-01", periods=50, freq="h").strftime(form))
        stamps = Stamps.read(cells, Reading())
        assert set(np.diff(stamps.seconds)) == {3600}
        assert read_cell(cells[0], stamps.reading)[0] == stamps.seconds[0]
    sb.Tracker().update_many(noise(5), time=cells[:5])
    assert "cannot be read for certain" in caplog.text


def test_a_date_and_a_clock_in_two_columns_are_joined():
    frame = pl.DataFrame(
        {"Date": list(MOMENTS.strftime("%d/%m/%Y")), "Time": list(MOMENTS.strftime("%H:%M"))}
    )
    run = sb.Tracker().update_many(frame.with_columns(x=noise(60)))
    np.testing.assert_array_equal(run.stamps.seconds, SECONDS)


def test_the_kernel_knows_the_local_time():
    tracker = sb.Tracker()
    tracker.update_many(noise(59), time=INDIAN[:-1])
    tracker.update(0.0, time=INDIAN[-1])
    fields = [tracker.stream.state[f"row.{name}"] for name in ("time", "offset", "has_clock")]
    assert fields == [SECONDS[-1], 19_800, 1]
    tracker.update(0.0)
    assert np.isnan(tracker.stream.state["row.time"])


def test_numpy_times_load_no_frame_library():
    code = """import sys, numpy as np, seenbefore as sb
tracker, times = sb.Tracker(), np.datetime64("2024-01-01T00:00") + np.arange(50)
tracker.update_many(np.arange(49.0), time=times[:49]).events
tracker.update(1.0, time=times[49])
assert not {"polars", "pandas"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("length", "seconds"),
    [
        ("90s", 90),
        ("10m", 600),
        ("1h30m", 5400),
        ("1d", 86_400),
        ("250ms", 0.25),
        ("0.5 h", 1800),
        (7, 7),
        (datetime.timedelta(minutes=2), 120),
        (np.timedelta64(1, "W"), 604_800),
    ],
)
def test_lengths(length, seconds):
    assert seconds_in("it", length) == seconds


@pytest.mark.parametrize(
    "length", ["", "10", "1M", "-1s", "0s", "ten", 0, True, np.inf, np.timedelta64(1, "M")]
)
def test_what_is_no_length(length):
    with pytest.raises(sb.InputError, match="max_gap must be a length of time"):
        sb.Tracker(max_gap=length)
