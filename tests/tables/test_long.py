"""Long tables: their pivot, and the refusal to blend their series."""

import json
from collections import Counter
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from seenbefore._utils.errors import InputError
from seenbefore.tables import lines
from seenbefore.tables.long import external_sort, pivot

N = None
RANDOM = np.random.default_rng(0)
ROWS = np.arange(120)
NOISE = RANDOM.normal(size=120).round(3)
READINGS = st.lists(
    st.tuples(st.integers(0, 6), st.sampled_from("pq"), st.sampled_from("abc")), max_size=40
).map(lambda readings: [(*reading, 2 + 3 * n) for n, reading in enumerate(readings)])
OPENING = [(0, "p", tag, 1) for tag in "abc"]


def csv(**columns):
    return pl.DataFrame(columns).write_csv()


def long_text(readings):
    return ["time,site,tag,value\n", *(",".join(map(str, reading)) + "\n" for reading in readings)]


def plainly_pivoted(readings):
    seen, rows = Counter(), {}
    for time, site, tag, value in sorted(readings, key=lambda reading: reading[0]):
        seen[time, site, tag] += 1
        rows.setdefault((time, site, seen[time, site, tag]), [N] * 3)["abc".index(tag)] = value
    return [(str(time), site, row) for (time, site, _), row in rows.items()]


def is_sorted_or_shuffled(readings):
    """Otherwise a step back may begin another pass of the clock, which test_long_clocks covers."""
    series = {(site, tag) for _, site, tag, _ in readings}
    steps = np.concatenate([np.diff([one[0] for one in readings if one[1:3] == own]) for own in series])
    return not 0 < 3 * (steps < 0).sum() <= (steps > 0).sum()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(readings=READINGS, size=st.integers(60, 300), piece=st.integers(2, 9))
def test_a_file_in_any_order_gives_the_plain_pivot(read, readings, size, piece):
    readings = OPENING + readings
    assume(is_sorted_or_shuffled(readings))
    with (
        mock.patch.object(lines, "READ_BYTES", size),
        mock.patch.multiple(external_sort, _PIECE_ROWS=piece, _BATCH_ROWS=piece),
        mock.patch.object(pivot, "_BATCH_CELLS", 3 * piece),
    ):
        got = read("".join(long_text(readings)), pivot="tag", by="site", columns=list("abc"))
    assert list(zip(got.times, got.keys, got.values, strict=True)) == plainly_pivoted(readings)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(readings=READINGS, size=st.integers(1, 9))
def test_a_feed_gives_each_key_the_same_however_it_arrives(feed, readings, size):
    readings = sorted(OPENING + readings, key=lambda reading: reading[0])
    text = long_text(readings)
    pieces = ["".join(text[start : start + size]) for start in range(0, len(text), size)]
    got = feed(*pieces, pivot="tag", by="site", columns=list("abc"))
    rows = zip(got.times, got.keys, got.values, strict=True)
    assert sorted(rows, key=lambda row: row[1]) == sorted(plainly_pivoted(readings), key=lambda row: row[1])


@pytest.mark.parametrize("order", ["time", "tag", "newest"])
@pytest.mark.parametrize("write", ["write_csv", "write_ndjson", "write_parquet"])
def test_a_melted_table_gives_the_wide_one(read, tmp_path, order, write):
    wide = pl.DataFrame({"time": 1_700_000_000 + 60 * ROWS, "count": ROWS * 1.0, "b": NOISE, "a": NOISE + 9})
    long = wide.unpivot(index="time", variable_name="tag").with_columns(quality=192, unit=pl.col("tag") + "s")
    long = long if order == "tag" else long.sort("time", descending=order == "newest", maintain_order=True)
    getattr(wide, write)(tmp_path / "wide")
    getattr(long, write)(tmp_path / "long")
    got, expected = read(tmp_path / "long", pivot="tag"), read(tmp_path / "wide")
    assert (got.table.channels, got.table.skipped) == (["b", "a"], {"count": "a row number"})
    assert (got.times, got.values) == (expected.times, expected.values)


HOUSE = """entity_id,state,last_changed
weather,sunny,10:00
door,on,10:00
door,off,10:02
heat,20.5 °C,10:00
heat,unavailable,10:01
damp,55%,10:01
weather,rainy,10:02
"""


def test_each_tag_is_read_as_a_column_of_its_own(read):
    got = read(HOUSE, pivot="entity_id")
    assert (got.table.channels, got.table.skipped) == (["heat", "damp"], {"weather": "text", "door": "text"})
    assert got.values == [[20.5, N], [N, 55], [N, N]]
    assert read(HOUSE, pivot="entity_id", columns=["Door", "heat"]).values == [[1, 20.5], [N, N], [0, N]]
    assert read(HOUSE, pivot="entity_id", ignore=["heat"]).table.channels == ["damp"]


def test_which_columns_hold_the_values(read):
    assert read("time,tag,state,heat\n1,a,ok,5\n1,b,ok,6\n", pivot="tag").values == [[5, 6]]
    text = "time,tag,value,peak\n1,a,5,8\n1,b,6,9\n"
    assert read(text, pivot="tag").values == [[5, 6]]
    assert read(text, pivot="tag", columns=["peak", "b"]).values == [[9]]
    assert read(text, pivot="tag", columns=["value", "peak"]).table.channels[:3] == [
        "a value",
        "a peak",
        "b value",
    ]


def test_users_text_is_no_pattern(read):
    got = read("time,*,^v$\n1,time,5\n1,^a$,6\n2,*,7\n", pivot="*")
    assert (got.table.channels, got.values) == (["time_2", "^a$", "*"], [[5, 6, N], [N, N, 7]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("time,tag,x\n1,a,1\n2,a,2\n1,b,3\n2,b,oops\n", {}, "line 5, column 'b': 'oops' is not a number"),
        ("time,tag,x\n1,a,1\n2,,2\n", {}, "line 3: it has no tag"),
        ("time,tag,x\n1,a,1\n,b,2\n", {}, "line 3: it has no time"),
        ("time,tag,x\n1,a,1\n1,b\n2,a,1\n", {}, "line 3: 2 cells"),
        ("time,tag,x\n1,a,1\n", {"columns": ["z"]}, "no column 'z'; the columns are 'a'"),
        ("time,tag,x\n1,a,1\n", {"by": "tag"}, "named twice"),
        (csv(tag=["a"] * 60 + ["b"] * 60, x=NOISE), {}, "no time lines them up"),
        (csv(time=[1] * 2000, tag=np.arange(2000), x=[0.5] * 2000), {}, "over 1,024 tags"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_long_tables_are_named(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, pivot="tag", **options)


def telegraf(step):
    metrics = [("cpu", {"user": NOISE[step], "idle": 90 + NOISE[step]}), ("mem", {"used": 7 + NOISE[step]})]
    at = {"tags": {"host": "pi"}, "timestamp": 1_700_000_000 + 10 * step}
    return [json.dumps({"fields": fields, "name": name} | at) + "\n" for name, fields in metrics]


def mqtt(step):
    flags = {"qos": step % 2, "retain": 0, "payloadlen": 4 + step % 3}
    return [
        json.dumps({"tst": f"2025-06-01T08:{step:02}:0{n}Z", "topic": topic, **flags, "payload": str(x)})
        + "\n"
        for n, (topic, x) in enumerate({"shed/heat": NOISE[step], "shed/damp": NOISE[step + 60]}.items())
    ]


def verbose_mqtt(step):
    return [f"shed/heat {20 + NOISE[step]}\n", f"shed/damp {280 + NOISE[step]}\n"]


@pytest.mark.parametrize(
    ("lines_at", "tag", "channels", "rows"),
    [
        (telegraf, "name", ["cpu fields.user", "cpu fields.idle", "mem fields.used"], 30),
        (mqtt, "topic", ["shed/heat", "shed/damp"], 60),
        (verbose_mqtt, "column_1", ["shed/heat", "shed/damp"], 30),
    ],
)
def test_message_logs(read, feed, lines_at, tag, channels, rows):
    pieces = [line for step in range(30) for line in lines_at(step)]
    for reading in (lambda **how: read("".join(pieces), **how), lambda **how: feed(*pieces, **how)):
        got = reading(pivot=tag)
        assert (got.table.channels, len(got.values)) == (channels, rows)
        with pytest.raises(InputError, match=f"--pivot {tag} .*--by {tag}"):
            reading()


def test_a_feed_answers_a_row_as_soon_as_it_is_whole(feed):
    pieces = ["time,tag,x\n", *(f"{n // 2},{'ab'[n % 2]},{NOISE[n]}\n" for n in range(10))]
    assert feed(*pieces, pivot="tag").answered_after == [7, 7, 7, 9, 11]
    assert feed(*pieces, pivot="tag", columns=["a", "b"]).answered_after == [3, 5, 7, 9, 11]


def test_a_feed_outlives_bad_lines_and_keeps_to_the_chosen_tags(feed):
    pieces = ["time,tag,x\n", *(f"{n // 2},{'ab'[n % 2]},{NOISE[n]}\n" for n in range(50))]
    pieces += ["oops\n", "25,c,1\n", "25,a,2\n", "26,c,3\n"]
    got = feed(*pieces, pivot="tag", columns=["a", "c"])
    assert got.values[-2:] == [[2, 1], [N, 3]]
    assert [message[:24] for message in got.messages] == ["line 52: 1 cell where th"]


def test_a_table_in_order_of_tag_cannot_be_piped(feed):
    with pytest.raises(InputError, match="line 62: the times start over"):
        feed(csv(time=ROWS % 60, tag=["a"] * 60 + ["b"] * 60, x=NOISE), pivot="tag")


def test_several_columns_of_keys(read):
    got = read("site,unit,x\nnorth,07,1.5\nsouth,,2.5\n", by=["site", "unit"])
    assert [tuple(key.values()) for key in got.keys] == [("north", "07"), ("south", None)]


TURNS, HALVES = np.array(["p", "q"])[ROWS % 2], np.array(["p", "q"])[ROWS // 60]
BLENDS = {
    "shared times": {"time": ROWS // 2, "what": TURNS, "x": NOISE},
    "one after another": {"time": ROWS % 60 + ROWS // 60 / 2, "what": HALVES, "x": NOISE},
    "own times and levels": {"time": ROWS, "what": TURNS, "x": NOISE + 90 * (ROWS % 2)},
    "no times": {"what": TURNS, "x": NOISE + 90 * (ROWS % 2)},
    "a slow sensor": {"time": ROWS, "sensor": np.where(ROWS % 30 == 9, "p", "q"), "x": NOISE},
    "sensors at odd moments": {
        "time": ROWS,
        "sensor": np.where(NOISE > 1, "p", "q"),
        "x": NOISE[::-1] + 9 * (NOISE > 1),
    },
    "sensors with no times": {"sensor": HALVES, "x": NOISE},
    "a telling name": {"time": ROWS, "metric": HALVES, "x": NOISE},
    "numbered": {"time": ROWS // 2, "unit_id": ROWS % 2, "x": NOISE},
    "two columns": {
        "time": ROWS // 4,
        "what": TURNS,
        "where": np.array(["r", "s"])[ROWS // 2 % 2],
        "x": NOISE,
    },
}
LABELS = {
    "regimes": {
        "time": ROWS,
        "name": np.array(["p", "q"])[ROWS // 20 % 2],
        "x": NOISE + 90 * (ROWS // 20 % 2),
    },
    "a cut through noise": {"time": ROWS, "what": np.where(NOISE > 0, "p", "q"), "x": NOISE},
    "spikes": {"time": ROWS, "what": np.where(ROWS % 15, "p", "q"), "x": NOISE + 90 * (ROWS % 15 == 0)},
    "the label as a number": {"time": ROWS, "what": TURNS, "x": ROWS % 2},
    "trades": {"time": ROWS // 3, "what": RANDOM.choice(["p", "q"], 120), "x": NOISE},
    "months": {"year": 2000 + ROWS // 12, "month": [f"m{row % 12}" for row in ROWS], "x": NOISE},
    "one stream dealt out": {"time": ROWS, "machine": RANDOM.choice(["p", "q", "r"], 120), "x": NOISE},
    "remarks": {"time": ROWS // 2, "what": [f"note {row}" for row in ROWS], "x": NOISE},
    "a sensor replaced": {"time": ROWS, "sensor": HALVES, "x": NOISE},
    "runs that share their ends": {"time": ROWS - ROWS // 60, "what": HALVES, "x": NOISE},
    "a garbled topic": {"time": ROWS, "topic": ["p"] * 60 + ["#", None] + ["p"] * 58, "x": NOISE},
}


@pytest.mark.parametrize("size", [400, 1 << 20])
@pytest.mark.parametrize("table", BLENDS)
def test_several_series_are_never_blended(read, monkeypatch, table, size):
    monkeypatch.setattr(lines, "READ_BYTES", size)
    text, names = csv(**BLENDS[table]), [name for name in BLENDS[table] if name not in ("time", "x")]
    for options in ({}, {"columns": ["x"]}):
        with pytest.raises(InputError, match=f"--pivot {','.join(names)} .*--by {','.join(names)} "):
            read(text, **options)
    assert len(read(text, by=names).values) == len(read(text, ignore=names).values) == 120


@pytest.mark.parametrize("table", LABELS)
def test_a_label_separates_no_series(read, feed, table):
    text = csv(**LABELS[table])
    assert len(read(text).values) == len(feed(*text.splitlines(keepends=True)).values) == 120


def test_series_within_a_key_are_refused_too(read):
    with pytest.raises(InputError, match=r"--pivot where .*--by what,where"):
        read(csv(**BLENDS["two columns"]), by="what")


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_day_and_month_are_told_apart_before_any_sorting(read, monkeypatch, form):
    monkeypatch.setattr(lines, "READ_BYTES", 300)
    times = pl.Series(np.datetime64("2025-01-12", "us") + ROWS * np.timedelta64(8, "h"))
    times = pl.concat([times[:1].dt.offset_by(f"{n}m") for n in range(40)] + [times[1:]]).dt.to_string(form)
    got = read(
        csv(time=pl.concat([times] * 2), tag=["a"] * 159 + ["b"] * 159, x=range(0, 954, 3)), pivot="tag"
    )
    assert got.times == times.to_list()


def test_recordings_are_not_shuffled_together(read):
    for times in (ROWS % 60 // 2, [f"{row // 2 % 24:02}:00" for row in ROWS]):
        assert read(csv(time=times, tag=TURNS, x=NOISE), pivot="tag").values == NOISE.reshape(-1, 2).tolist()
