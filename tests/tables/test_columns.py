import numpy as np
import polars as pl
import pytest

import seenbefore as sb
from seenbefore._utils.errors import InputError

ROWS = np.arange(40)
NOISE = np.random.default_rng(0).normal(size=40)
DAYS = [f"2024-01-{day:02}" for day in range(1, 21)]


def csv(**columns):
    return pl.DataFrame(columns).write_csv()


FIRST_COLUMNS = pytest.mark.parametrize(
    ("name", "cells", "use"),
    [
        ("when", DAYS * 2, "time"),
        ("Time (s)", ROWS / 10, "time"),
        ("t", ROWS, "time"),
        ("stamp", 1_700_000_000_000 + ROWS * 250, "time"),
        ("serial", 45_000 + ROWS / 24, "time"),
        ("clock", [f"10:{minute:02}:00" for minute in ROWS], "time"),
        ("n", ROWS + 1, "a row number"),
        ("Unnamed: 0", ROWS * 3, "a row number"),
        ("sensor_id", ROWS % 3, "an identifier"),
        ("year", 2000 + ROWS // 12, "time"),
        ("hour", NOISE + 12, "channel"),
        ("state", ["on", "off"] * 20, "text"),
        ("T", NOISE + 20, "channel"),
        ("response_time", NOISE + 9, "channel"),
        ("shifted", NOISE + 1.5e9, "channel"),
        ("cooling", 80 * np.exp(-ROWS / 30), "channel"),
        ("constant", ROWS * 0, "channel"),
        ("step", ROWS // 20, "channel"),
        ("open", NOISE > 0, "channel"),
    ],
)


@FIRST_COLUMNS
def test_what_a_first_column_is_taken_for(read, name, cells, use):
    table = read(csv(**{name: cells}, x=NOISE)).table
    assert {**table.skipped, table.time: "time", **dict.fromkeys(table.channels, "channel")}[name] == use
    assert table.channels[-1] == "x"


@FIRST_COLUMNS
@pytest.mark.parametrize(
    "form", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.DataFrame.to_dicts]
)
def test_python_takes_a_column_for_what_the_command_does(name, cells, use, form):
    rows = form(pl.DataFrame({name: cells, "x": NOISE}))
    if use == "text":
        with pytest.raises(InputError, match="'state' holds text"):
            sb.Tracker().update_many(rows)
        return
    run = sb.Tracker().update_many(rows)
    assert run.channels == ((name, "x") if use == "channel" else ("x",))
    assert (run.times is not None) == (use == "time")


def test_python_finds_no_regimes_in_bookkeeping_and_says_what_it_left_out(caplog):
    rows = np.arange(2000)
    noise = np.random.default_rng(0).normal(size=len(rows))
    frame = pl.DataFrame({"t": rows, "device_id": rows // 700, "year": 2020 + rows // 500, "x": noise})
    tracker = sb.Tracker()
    for block in frame.iter_slices(500):
        tracker.update_many(block)
    assert (tracker.channels, len(tracker.regimes), tracker.regimes[0].last_seen_time) == (("x",), 1, 1999)
    (message,) = caplog.messages
    assert "'t' (the time), 'device_id' (an identifier), 'year' (part of a date)" in message


def test_the_first_rows_settle_the_columns_for_good():
    """One row alone shows neither that `n` counts rows nor that `tick` is a clock."""
    tracker = sb.Tracker()
    tracker.update_many(pl.DataFrame({"tick": ROWS / 4, "n": ROWS, "x": NOISE}))
    tracker = sb.Tracker.from_bytes(tracker.to_bytes())
    tracker.update({"tick": 10.0, "n": 40, "x": 0.5})
    assert (tracker.channels, tracker.regimes[0].last_seen_time) == (("x",), 10.0)


def test_python_can_ask_for_any_columns(caplog):
    frame = pl.DataFrame({"unit": ROWS % 2, "note": "fine", "hour": ROWS % 24, "x": NOISE, "y": NOISE})
    for rows in (frame, frame.to_dicts()):
        tracker = sb.Tracker()
        tracker.update_many(rows, channels=["x", "hour"])
        assert tracker.update_many(rows[:1]).values.tolist() == [[NOISE[0], 0]]
    assert "hour_mean" in sb.track(frame, by="unit", channels=["hour"], quantiles=[0.5]).columns
    assert caplog.messages == []
    for how, message in [
        ({"channels": ["z"]}, "no column 'z'"),
        ({"channels": []}, "one column or more"),
        ({"channels": ["x"], "time": "x"}, "other than the time"),
        ({"channels": ["x", "x"]}, "different names"),
    ]:
        with pytest.raises(InputError, match=message):
            sb.Tracker().update_many(frame, **how)
    with pytest.raises(InputError, match=r"not even 'id' \(an identifier\); name one with channels="):
        sb.Tracker().update({"id": 7})


def test_an_index_of_times_beats_a_part_of_a_date():
    frame = pl.DataFrame({"hour": ROWS % 24, "x": NOISE}).to_pandas().set_axis(ROWS.astype("M8[s]"))
    assert sb.Tracker().update_many(frame).times.equals(frame.index)


def test_parts_of_a_date_are_no_channels(read):
    table = read(csv(year=2000 + ROWS // 12, month=1 + ROWS % 12, x=NOISE)).table
    assert (table.time, table.skipped, table.channels) == ("year", {"month": "part of a date"}, ["x"])


def test_a_count_within_each_key_is_a_row_number(read):
    assert read(csv(unit=ROWS % 4, x=NOISE, cycle=ROWS // 4), by="unit").table.skipped == {
        "cycle": "a row number"
    }
    fleet = sb.Fleet()
    fleet.update_many(pl.DataFrame({"unit": ROWS % 4, "x": NOISE, "cycle": ROWS // 4}), by="unit")
    assert fleet.channels == ("x",)


def test_names_match_in_any_case_and_channels_come_in_the_order_asked(read):
    got = read("Unit,At,A,B,C\n007,5,1,2,3\n", columns=["c", "a"], time="at", by="UNIT")
    assert (got.table.channels, got.values, got.times, got.keys) == (["C", "A"], [[3, 1]], ["5"], ["007"])
    assert got.table.skipped == {"B": "not among the columns asked for"}


def test_any_column_can_be_asked_for(read):
    assert read("time,pump\n5,on\n2,off\n", columns=["time", "pump"]).values == [[5, 1], [2, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": ["z"]}, "no column 'z'; the columns are 'ab', 'AB', 'note'"),
        ({"columns": ["Ab"]}, "could be any of"),
        ({"columns": ["ab"], "by": "ab"}, "named twice"),
        ({"ignore": ["ab", "AB"]}, "no column is a channel.*'note' is text"),
        ({"sheet": "one"}, "needs an xlsx"),
    ],
)
def test_bad_choices_are_named(read, options, message):
    with pytest.raises(InputError, match=message):
        read("ab,AB,note\n1,2,fine\n", **options)


@pytest.mark.parametrize(
    "times",
    [
        DAYS,
        [f"1/{day}/2024" for day in range(1, 21)],
        [f"0{day}/02/24" for day in range(1, 9)],
        ["1", "2.5", "4"],
    ],
)
def test_newest_first_needs_reverse(read, times):
    x = NOISE[: len(times)]
    text = csv(time=times[::-1], x=x[::-1])
    with pytest.raises(InputError, match=r"newest first.*--reverse"):
        read(text)
    got = read(text, reverse=True)
    assert (got.times, got.values) == (times, x[:, None].tolist())


def test_reversed_blocks_all_have_the_channels_and_words_that_came_late(read):
    text = "time,x,mode\n4,1.5,idle\n3,2.5,idle\ntime,x,mode,y\n2,3.5,busy,7\n1,4.5,idle,8\n"
    assert read(text, reverse=True).values == [[4.5, 8], [3.5, 7], [2.5, None], [1.5, None]]
    blocks = read(text, reverse=True, columns=["mode"]).blocks
    assert [block.heading.words for block in blocks] == [{"mode": ("idle", "busy")}] * 2


def test_order_shows_in_the_clock_beside_one_date(read):
    with pytest.raises(InputError, match="'Time' runs newest first"):
        read("Date,Time,x\n2024-01-01,10:02,1\n2024-01-01,10:01,5\n")


def test_order_is_judged_within_each_key(read):
    # Down the file these times mostly fall, but each key's rise.
    rows = [(f"k{key}", 100 * step - key, 0.5) for step in range(3) for key in range(5)]
    for ordered in (rows, sorted(rows)):
        forwards, backwards = (
            pl.DataFrame(part, ["key", "time", "x"], orient="row").write_csv()
            for part in (ordered, ordered[::-1])
        )
        assert read(forwards, by="key").keys == [row[0] for row in ordered]
        with pytest.raises(InputError, match="--reverse"):
            read(backwards, by="key")


def test_a_date_order_that_matters_is_named(read):
    with pytest.raises(InputError, match="day or the month first"):
        read("date,x\n01/02/2024,1\n02/01/2024,5\n")
