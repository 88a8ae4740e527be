"""Long frames and several columns of keys, from Python."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seenbefore as sb
from seenbefore.io.keys import key_columns, key_text

ROWS = np.arange(400)
NOISE = np.random.default_rng(0).normal(size=(2, 400))
TIMES = pl.Series("at", np.datetime64("2025-06-01", "us") + ROWS * 60_000_000).dt.replace_time_zone(
    "Asia/Tokyo"
)
WIDE = pl.DataFrame({"at": TIMES, "flow": 20 * (ROWS // 100 % 2) + NOISE[0], "heat": 60 + NOISE[1]})
LONG = WIDE.unpivot(index="at", variable_name="what")
FORMS = pytest.mark.parametrize("form", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])


@FORMS
@pytest.mark.parametrize("long", [LONG, LONG.sort("at", "what"), LONG.cast({"what": pl.Categorical})])
def test_pivot_gives_the_wide_frame_in_the_same_kind(form, long):
    assert sb.pivot(form(long), "what").equals(form(WIDE))
    result = pl.DataFrame(sb.track(form(long), pivot="what"))
    assert result.fill_nan(None).equals(sb.track(WIDE).fill_nan(None))


@pytest.mark.parametrize("rows", [ROWS, np.r_[200:400, :200], np.r_[:100, 100:400:2, 101:400:2]])
def test_a_repeated_hour_is_tracked_as_given_and_other_disorder_is_sorted(rows):
    minutes = 5 * (ROWS - 12 * (ROWS >= 36))
    wide = WIDE.with_columns(at=pl.Series(np.datetime64("2024-10-27", "us") + minutes * 60_000_000))
    expected = sb.Tracker().update_many(wide).log_density
    np.testing.assert_array_equal(sb.track(wide[rows], time="at")["log_density"], expected[rows])
    found = sb.track(wide.unpivot(index="at"), pivot="variable", time="at")
    np.testing.assert_array_equal(found["log_density"], expected)


def test_pivot_takes_its_times_from_an_index():
    assert sb.pivot(LONG.to_pandas().set_index("at"), "what").equals(WIDE.to_pandas())


@FORMS
def test_pivot_joins_a_date_and_a_clock_and_needs_neither(form):
    long = pl.DataFrame(
        {"date": "2025-06-01", "time": ["08:00", "08:00", "08:01"], "id": list("aba"), "value": 1.5}
    )
    wide = {"date": ["2025-06-01 08:00", "2025-06-01 08:01"], "a": [1.5, 1.5], "b": [1.5, None]}
    assert pl.DataFrame(sb.pivot(form(long), "id")).equals(pl.DataFrame(wide))
    assert pl.DataFrame(sb.pivot(form(long["id", "value"]), "id")).equals(pl.DataFrame(wide).drop("date"))


def test_pivot_reads_each_tag_as_the_command_does(caplog):
    cells = [20.5, "55%", "sunny", "unavailable", "56%", -9999]
    long = pd.DataFrame({"t": [0, 0, 0, 1, 1, 2], "id": list("abcaba"), "state": cells}, index=[5] * 6)
    wide = sb.pivot(long, "id", missing=[-9999])
    assert wide.fillna(-1).to_dict("list") == {"t": [0, 1, 2], "a": [20.5, -1, -1], "b": [55, 56, -1]}
    assert "'c'" in caplog.text
    assert list(sb.pivot(long, "id", channels=["b"]).columns) == ["t", "b"]


@pytest.mark.parametrize(
    ("frame", "how", "message"),
    [
        (NOISE, {}, "takes a data frame"),
        (LONG.drop("what"), {}, "no column 'what'"),
        (LONG.drop("at"), {}, "name one with time=, or track each apart with by="),
        (LONG.clear(), {}, "no rows"),
        (LONG, {"channels": ["oil"]}, "no column 'oil'"),
        (pl.concat([LONG.with_columns(at_site=pl.lit(site)) for site in "ab"]), {}, "by='at_site'"),
    ],
)
def test_pivot_names_what_is_wrong(frame, how, message):
    with pytest.raises(sb.InputError, match=message):
        sb.pivot(frame, "what", **how)


@FORMS
@pytest.mark.parametrize("long", [LONG, LONG.sort("at", "what")])
@pytest.mark.parametrize("channels", [None, ["value"]])
def test_a_long_frame_is_never_blended(form, long, channels):
    with pytest.raises(sb.InputError, match=r"\('flow', 'heat'\).*pivot='what'.*by='what'"):
        sb.track(form(long), channels=channels)
    with pytest.raises(sb.InputError, match=r"by=\['site', 'what'\]"):
        sb.Fleet().update_many(form(long.with_columns(site=7)), by="site", channels=channels)


@pytest.mark.parametrize("long", [LONG, LONG.sort("at", "what")])
@pytest.mark.parametrize("channels", [None, ["value"]])
def test_long_dicts_are_never_blended(long, channels):
    with pytest.raises(sb.InputError, match=r"\('flow', 'heat'\).*by='what'"):
        sb.Tracker().update_many(long.to_dicts(), channels=channels)
    run = sb.Fleet().update_many(long.to_dicts(), by=long["what"], channels=["value"])
    assert list(run.runs) == ["flow", "heat"]


def test_a_label_is_no_reason_to_refuse():
    labelled = WIDE.with_columns(name=pl.Series(["off", "on"]).gather(ROWS // 100 % 2))
    assert sb.track(labelled, channels=["flow", "heat"]).equals(sb.track(WIDE))
    run = sb.Tracker().update_many(labelled.to_dicts(), channels=["flow", "heat"])
    assert run.regime.tolist() == sb.track(WIDE)["regime"].to_list()


@FORMS
def test_by_takes_several_columns(form):
    keys = [("a,b", 1), ("a", 1), ("a", 2)]
    frame = pl.concat([WIDE.with_columns(site=pl.lit(site), unit=unit) for site, unit in keys])
    fleet = sb.Fleet()
    run = fleet.update_many(form(frame), by=["site", "unit"])
    assert (list(fleet), fleet["a", 2].rows) == (['"a,b",1', "a,1", "a,2"], 400)
    assert run.regime.tolist() == sb.Tracker().update_many(WIDE).regime.tolist() * 3
    long = frame.unpivot(index=["at", "site", "unit"])
    for result in (
        sb.track(form(frame), by=("site", "unit")),
        sb.track(form(long), by=["site", "unit"], pivot="variable"),
    ):
        found = pl.DataFrame(result).sort("site", "unit", "at")
        assert (found.columns[:3], found["regime"].to_list()) == (["at", "site", "unit"], run.regime.tolist())
    assert pl.DataFrame(sb.on_grid(form(frame), "1h", by=["site", "unit"]))["site", "unit"].n_unique() == 3
    with pytest.raises(sb.InputError, match="not 'place'"):
        fleet.update_many(form(frame), by=["site", "place"])


def test_a_list_that_names_no_columns_is_a_key_for_each_row():
    assert list(sb.Fleet().update_many(WIDE[:2], by=["north", "south"]).runs) == ["north", "south"]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.none() | st.text('a ,"\n\r', min_size=1)] * 2), max_size=4))
def test_the_text_of_a_key_gives_its_parts_back(keys):
    texts = pl.Series(list(map(key_text, keys)), dtype=pl.String)
    assert list(zip(*key_columns(texts, 2), strict=True)) == keys
