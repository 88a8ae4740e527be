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


ROWS = st.lists(
    st.tuples(st.sampled_from("ab"), st.integers(0, 3), st.none() | st.integers(0, 9)),
    min_size=1,
    max_size=40,
)


@pytest.mark.parametrize("is_timed", [True, False])
@given(rows=ROWS, size=st.integers(1, 7))
def test_keys_splits_and_saving_make_no_difference(is_timed, rows, size):
    frame = pl.DataFrame(rows, {"key": pl.String, "time": pl.Int64, "total": pl.Float64}, orient="row")
    frame = frame.with_columns(pl.col("time").cum_sum()) if is_timed else frame.drop("time")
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
    with pytest.raises(sb.InputError, match="restart"):
        rates.update(meter[:50])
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
