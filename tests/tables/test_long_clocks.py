"""Whatever the clock does, each reading of a long table reaches one wide row."""

import io
from collections import Counter
from contextlib import ExitStack
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seenbefore as sb
from seenbefore.tables import lines
from seenbefore.tables.delimited import Delimited
from seenbefore.tables.long import external_sort, pivot
from seenbefore.tables.options import TableOptions

TAGS = list("abc")
START = 1_700_000_000
STEPS = {
    "none": lambda times, at: times,
    "reset": lambda times, at: np.r_[times[:at], times[at:] - times[at]],
    "polls": lambda times, at: np.r_[times[:at], times[at:] - 30],
    "off the grid": lambda times, at: np.r_[times[:at], times[at:] - 45],
    "hours": lambda times, at: np.r_[times[:at], times[at:] - 7200],
    "round": lambda times, at: times % 120,
    "tie": lambda times, at: np.r_[times[:at], times[at - 1 : -1]],
}
FAULTS = STEPS | {"2099": lambda times, at: np.where(np.arange(len(times)) == at, 4_070_908_800, times)}
WAYS = ["file", "file by tag", "frame", "frame by tag", "pipe"]


def polled(times, site="p", first=0):
    """Readings of time, site, tag and a value that no other has."""
    return [
        (int(time), site, tag, first + 7 * poll + place)
        for poll, time in enumerate(times)
        for place, tag in enumerate(TAGS)
    ]


def text_of(readings):
    return ["time,site,tag,value\n", *(",".join(map(str, reading)) + "\n" for reading in readings)]


@pytest.fixture(scope="session")
def widen(read, feed):
    def widen(readings, way, by=None, size=7):
        """Rows of time, site and values."""
        text = text_of(sorted(readings, key=lambda reading: reading[2]) if "tag" in way else readings)
        if "frame" in way:
            wide = sb.pivot(pl.read_csv("".join(text).encode()), "tag", by=by, channels=TAGS)
            times, keys, values = wide["time"], by and wide[by].to_list(), wide[TAGS].rows()
        else:
            with (
                mock.patch.object(lines, "READ_BYTES", 1 << 20 if way == "pipe" else 60 * size),
                mock.patch.multiple(external_sort, _PIECE_ROWS=3 * size, _BATCH_ROWS=5 * size),
                mock.patch.object(pivot, "_BULK_READINGS", 12),
            ):
                pieces = ["".join(text[start : start + size]) for start in range(0, len(text), size)]
                how = {"pivot": "tag", "by": by, "columns": TAGS}
                got = feed(*pieces, **how) if way == "pipe" else read("".join(text), **how)
            times, keys, values = got.times, got.keys, got.values
        return list(zip(map(int, times), keys or ["p"] * len(values), map(tuple, values), strict=True))

    return widen


def readings_in(rows):
    cells = ((time, site, *cell) for time, site, values in rows for cell in zip(TAGS, values, strict=True))
    return [cell for cell in cells if cell[-1] is not None]


@st.composite
def logs(draw, sites):
    logs = []
    for number, site in enumerate(sites):
        times = START + 10 * np.arange(40)
        for fault, at in draw(
            st.lists(st.tuples(st.sampled_from(list(FAULTS)), st.integers(1, 39)), max_size=3)
        ):
            times = FAULTS[fault](times, at)
        late, sparse = draw(st.sampled_from([0, 0, 1, 3, 9])), draw(st.sampled_from([1, 1, 4]))
        logs += [
            (place + 3 * late * (reading[2] == "b"), reading)
            for place, reading in enumerate(polled(times, site, 1000 * number))
            if reading[2] != "c" or place // 3 % sparse == 0
        ]
    readings = [reading for _, reading in sorted(logs, key=lambda entry: entry[0])]
    # With repeated stamps, a part of a row that is given again cannot always be told from a new row.
    if max(Counter(reading[:3] for reading in readings).values()) == 1 and draw(st.booleans()):
        start, end = sorted(draw(st.tuples(*[st.integers(0, len(readings))] * 2)))
        readings = readings[:end] + readings[start:]
    return readings


@pytest.mark.slow
@pytest.mark.parametrize("by", [None, "site"])
@pytest.mark.parametrize("way", WAYS)
@settings(max_examples=20, deadline=None, derandomize=True)
@given(data=st.data(), size=st.integers(4, 40))
def test_each_reading_reaches_exactly_one_distinct_row(widen, way, by, data, size):
    readings = data.draw(logs("pq" if by else "p"))
    assert Counter(readings_in(set(widen(readings, way, by, size)))) == Counter(set(readings))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("step", STEPS)
def test_the_passes_of_each_keys_clock_keep_their_order(widen, way, step):
    times = START + 10 * np.arange(40)
    own = {"p": polled(STEPS[step](times, 20)), "q": polled(STEPS[step](times, 9), "q", 1000)}
    rows = widen([reading for pair in zip(*own.values(), strict=True) for reading in pair], way, "site")
    for site, readings in own.items():
        assert readings_in(row for row in rows if row[1] == site) == readings


@pytest.mark.parametrize("way", WAYS)
def test_a_slow_tag_that_misses_the_step_keeps_its_place(widen, way):
    readings = polled(STEPS["polls"](START + 10 * np.arange(40), 20))
    readings = [reading for reading in readings if reading[2] != "c" or reading[3] // 7 % 12 == 0]
    rows = widen(readings, way)
    assert (len(rows), readings_in(rows)) == (40, readings)


@pytest.mark.parametrize("way", WAYS)
def test_a_steady_tag_is_no_overlap(widen, way):
    readings = polled(np.tile(START + 10 * np.arange(10).repeat(2), 2))
    readings = [(*reading[:3], reading[3] * (reading[2] == "a")) for reading in readings]
    assert readings_in(widen(readings, way)) == readings


@pytest.mark.parametrize("way", WAYS)
def test_an_overlap_across_a_step_that_a_slow_tag_misses(widen, way):
    readings = polled(STEPS["off the grid"](START + 10 * np.arange(40), 22))
    readings = [reading for reading in readings if reading[2] != "c" or reading[3] // 7 % 4 == 0]
    assert sorted(readings_in(set(widen(readings[:84] + readings[50:], way)))) == sorted(readings)


@pytest.mark.parametrize("size", [1, 30])
@pytest.mark.parametrize("late", [1, 4])
def test_a_late_tag_joins_its_rows_in_a_feed(widen, late, size):
    readings = polled(START + 10 * np.arange(40))
    rows = widen(sorted(readings, key=lambda r: r[0] + 10 * late * (r[2] == "b")), "pipe", size=size)
    assert sorted(readings_in(rows)) == readings
    first = 0 if late == 1 else 8  # The wait grows until it is long enough.
    assert readings_in(rows[first - 40 :]) == readings[3 * first :]


def test_a_feed_waits_a_poll_for_a_tag_that_has_stopped(feed):
    text = text_of(reading for reading in polled(range(8)) if reading[2] == "a" or reading[0] < 2)
    assert feed(*text, pivot="tag", columns=TAGS).answered_after == [4, 7, 10, 11, 12, 13, 13, 13]


def test_a_tag_that_comes_later_adds_a_column():
    text = text_of([*polled(range(5)), (5, "p", "time", 8), (5, "p", "a", 9)])
    pieces = iter([piece.encode() for piece in ("".join(text[:-2]), *text[-2:])])
    request = TableOptions(pivot="tag")
    with mock.patch.object(lines, "_feed_pieces", lambda _: pieces):
        long = Delimited(lines.Lines(io.BytesIO(), request, live=True), request)
        wide, _ = pivot.pivoted(long, request, ExitStack(), can_wait=False)
        first, last = (rows.cells for rows in wide.rows())
    assert (first.columns, last.columns) == (["time", *TAGS], ["time", *TAGS, "time_2"])
    assert last.rows() == [("5", "9", None, None, "8")]
