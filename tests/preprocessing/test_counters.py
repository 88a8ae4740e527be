import pickle

import envelopes
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import seenbefore as sb
from seenbefore.io.times.reading import Reading
from seenbefore.io.times.stamps import Stamps

NAN = np.nan


def rates_of(totals, times=None):
    frame = pl.DataFrame({"total": np.array(totals, float)} | ({} if times is None else {"time": times}))
    return sb.Rates("total").update(frame)["total"].to_numpy()


@pytest.mark.parametrize(
    ("totals", "times", "expected"),
    [
        pytest.param([5, 7, 7, 10], None, [NAN, 2, 0, 3], id="per row"),
        pytest.param([5, NAN, NAN, 11], None, [NAN, NAN, NAN, 2], id="empty rows"),
        pytest.param([0, 20, 2020], [0, 10, 1010], [NAN, 2, 2], id="outage"),
        pytest.param([90, 99, 3, 12], None, [NAN, 9, NAN, 9], id="reset"),
        pytest.param([90, 99, 0, 117, 126], None, [NAN, 9, NAN, NAN, 9], id="misreading"),
        pytest.param([3, 0, 0, 500], None, [NAN, NAN, 0, 500], id="burst after a reset"),
        pytest.param([0, 4, 6, 8], [0, 2, 2, 4], [NAN, 2, NAN, 2], id="repeated stamp"),
        pytest.param([0, 4, 2, 8], [0, 2, 1, 4], [NAN, 2, NAN, 2], id="late"),
        pytest.param([0, 4, 6, 8], [0, 2, None, 4], [NAN, 2, NAN, 2], id="no time"),
        pytest.param([0, 60, 120], ["23:59", "00:00", "00:01"], [NAN, 1, 1], id="midnight"),
        pytest.param([0, 6, 9], [1_700_000_000_000 + 500 * n for n in range(3)], [NAN, 12, 6], id="unix ms"),
        pytest.param([0, 1e100, 1e100], [0.0, 1e-50, 1.0], [NAN, NAN, 0], id="out of range"),
    ],
)
def test_each_kind_of_reading(totals, times, expected):
    assert_array_equal(rates_of(totals, times), expected)


METER, SECONDS = 1_100_000 + 50.0 * np.arange(200), 10 * np.arange(200)


@pytest.mark.parametrize(
    "misread",
    [
        [0, 0],
        [0] * 8,
        [110, 115, 120],
        [1_104_000, 1_104_050],
        [500_000, 0, 700_000],
        [9_000_000],
        [9_000_000, 9_000_050, 9_000_100],
        [2**32 - 1] * 8,
        [9_000_000, 2_000_000, 5_000_000],
        [9_000_000, 0],
        [0, 9_000_000],
        [0, 0, 9_000_000, 0],
    ],
)
@pytest.mark.parametrize("row", [3, 100])
def test_misreadings_give_no_wild_rate(misread, row):
    totals = METER.copy()
    totals[row : row + len(misread)] = np.array(misread) - 5000 * (row < 100 and misread[0] == 1_104_000)
    found = rates_of(totals, SECONDS)
    assert np.nanmax(found) == 5 and (found[row + len(misread) + 1 :] == 5).all()
    assert np.nanmin(found) == 5 or misread[0] == 110  # That is as a reset would be.


@pytest.mark.parametrize("totals", [METER % 1024, np.where(SECONDS < 50, METER, METER - METER[5])])
def test_a_rollover_or_reset_costs_one_rate(totals):
    assert_array_equal(rates_of(totals, SECONDS), np.where(np.diff(totals, prepend=np.inf) < 0, NAN, 5))


def test_bursts_and_lasting_rises_are_believed():
    def found(*changes):
        rises = np.full(200, 50.0)
        for rows, rate in changes:
            rises[rows] = 10 * rate
        return rates_of(rises.cumsum(), SECONDS)[99:]

    assert_array_equal(found((100, 450))[:3], [5, 450, 5])
    assert_array_equal(found((slice(100, None), 5000))[:6], [5, NAN, NAN, NAN, 5000, 5000])
    twice = found(([100, 150], 40_005))
    assert_array_equal(twice[:6], [5, NAN, NAN, NAN, 10_005, 5])
    assert twice[51] == 40_005
    assert_array_equal(found((100, 9000), (slice(101, None), 0))[8:11], [NAN, 1000, 0])


@pytest.mark.parametrize("row", [1, 5, 100])
@pytest.mark.parametrize(
    ("length", "shift"),
    [(200, -25), (200, -45), (200, -7200), (200, -1.7e9), (1, -1.7e9), (5, -1.7e9), (1, 2e9), (200, 2e9)],
)
def test_a_jump_of_the_clock_gives_no_wrong_rate(row, length, shift):
    seconds = 1_700_000_000 + SECONDS
    seconds[row : row + length] += int(shift)
    found = rates_of(METER, (1000 * seconds).astype("M8[ms]"))
    assert set(found[~np.isnan(found)]) == {5} and np.isnan(found).sum() <= 7


def test_channels_may_join_leave_and_change_places():
    rates, rows = sb.Rates(["b", "c"]), {"time": [0, 1, 2, 3], "b": [0, 1, 2, 3], "c": [0, 2, 4, 6]}
    frame = pl.DataFrame(rows)
    rates.update(frame[:2])
    assert rates.update(frame[2].drop("b")).rows() == [(2, 2)]
    assert rates.update(frame[3].select("c", "time", "b")).rows() == [(2, 3, 1)]

    def follow(values, channels, times):
        stamps = Stamps.read(np.array(times), Reading())
        return rates.follow(np.array(values, float), channels, {"": np.arange(len(times))}, stamps)

    rates = sb.Rates("c")
    follow([[0, 7], [2, 8]], ["c", "b"], [0, 1])
    rates = pickle.loads(pickle.dumps(rates))
    found = follow([[NAN, 8, 2], [1, 9, 4]], ["a", "b", "c"], [1, 2])
    assert found.kept.tolist() == [False, True] and found.values[1].tolist() == [1, 9, 2]
    assert follow([[5]], ["a"], [3]).values.tolist() == [[5]]


ROWS = st.lists(
    st.tuples(st.sampled_from("ab"), st.integers(0, 3), st.none() | st.integers(0, 9) | st.just(9999)),
    min_size=1,
    max_size=40,
)


@pytest.mark.parametrize("is_timed", [True, False])
@given(rows=ROWS, size=st.integers(1, 7))
def test_keys_splits_and_saving_make_no_difference(is_timed, rows, size):
    frame = pl.DataFrame(rows, {"key": pl.String, "time": pl.Int64, "total": pl.Float64}, orient="row")
    frame = frame.with_columns(pl.col("time").cum_sum()) if is_timed else frame.drop("time")
    frame = frame.unique(maintain_order=True) if is_timed else frame  # A call's first row may be an overlap.
    rates, parts = sb.Rates("total"), []
    for block in frame.iter_slices(size):
        parts.append(rates.update(block, by="key"))
        rates = pickle.loads(pickle.dumps(rates))
    for (key,), own in frame.group_by("key"):
        found = pl.concat(parts).filter(pl.col("key") == key)["total"]
        assert_array_equal(found, sb.Rates("total").update(own.drop("key"))["total"])


@pytest.fixture
def meter():
    times = np.datetime64("2025-03-01", "ms") + 10_000 * np.arange(100)
    return pl.DataFrame({"time": times, "total": 30 * np.arange(100), "heat": np.arange(100.0) % 7})


def test_rows_given_again_are_left_out_until_a_restart(meter):
    rates = sb.Rates("total")
    rates.update(meter[:60])
    assert rates.update(meter[40:]).equals(meter[60:].with_columns(total=3.0))
    rates.restart(skip_seen=True)
    assert rates.update(meter[:50]).is_empty()
    rates.restart()
    assert_array_equal(rates.update(meter[:2])["total"], [NAN, 3])


def test_other_libraries_keep_their_kind_and_the_callers_frame(meter):
    indexed = meter.to_pandas().set_index("time")
    found = sb.Rates(["total"]).update(indexed)
    pd.testing.assert_frame_equal(found, indexed.assign(total=[NAN, *[3.0] * 99]))
    assert indexed["total"].iloc[-1] == 2970
    assert sb.Rates("total").update(meter.to_arrow())["total"][1].as_py() == 3


def test_the_unit_stays_once_a_rate_has_been_given(meter):
    rates = sb.Rates("total")
    rates.update(meter[:5].drop("time"))
    assert rates.update(meter[5:], time="time")["total"].unique().to_list() == [30]
    rates = sb.Rates("total")
    rates.update(meter)
    with pytest.raises(sb.InputError, match="per second"):
        rates.update(meter.drop("time"))


def test_refused_rows_change_nothing(meter):
    rates = sb.Rates("total")
    rates.update(meter[:50])
    before = rates.to_bytes()
    for frame, how, message in [
        (meter[50:].reverse(), {}, "newest first"),
        (meter[50:].with_columns(total=np.inf), {}, "out of range"),
        (meter[50:].with_columns(total=pl.lit("many")), {}, "not a number"),
        (meter[50:].drop("total"), {}, "no column 'total'"),
        (meter[50:], {"by": "site"}, "by must name columns, each once, not 'site'"),
        ([1, 2], {}, "data frame"),
    ]:
        with pytest.raises(sb.InputError, match=message):
            rates.update(frame, **how)
    assert rates.to_bytes() == before
    assert rates.update(meter[:0]).is_empty()


@pytest.mark.parametrize("columns", [[], None, [3]])
def test_columns_must_be_named(columns):
    with pytest.raises(sb.InputError, match="one column or more"):
        sb.Rates(columns)


@pytest.mark.parametrize(
    "change", [{"per": "day"}, {"columns": ["a", "b"]}, {"streams": []}, {"holds": "fleet"}]
)
def test_a_damaged_state_is_refused(meter, change):
    rates = sb.Rates("total")
    rates.update(meter)
    header, body = envelopes.unpack(rates.to_bytes())
    with pytest.raises(sb.InputError, match="the state"):
        sb.Rates.from_bytes(envelopes.pack(header | change, body))
