import base64
import datetime
import json
import re
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rescaling import rescaled

import seenbefore as sb
from seenbefore.report import Report
from seenbefore.report.envelope import Envelope
from seenbefore.report.page import MOST_KEYS
from seenbefore.report.traits import traits


def cycles(rows=1200, width=1, visit=200):
    return 10 * (np.arange(rows) // visit % 2)[:, None] + np.random.default_rng(0).normal(size=(rows, width))


def regime(mean=(0.0, 0.0), covariance=((1.0, 0.0), (0.0, 1.0)), period=np.nan, rising=0.5, roughness=1.0):
    """The texture given is the second channel's."""
    texture = np.array([[np.nan, period], [0.5, rising], [1.0, roughness]])
    return sb.Regime(0, None, np.array(mean), np.array(covariance), 100, 1, 0, None, None, *texture)


def read(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])


def unpacked(text):
    return np.frombuffer(base64.b64decode(text), "<f8")


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


def stream_of(page, rows, **keywords):
    tracker = sb.Tracker()
    tracker.update_many(rows, **keywords).report(page, tracker)
    return read(page)["streams"][0]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=12), st.integers(1, 9))
def test_an_envelope_holds_each_buckets_extremes_however_the_rows_come(blocks, capacity):
    values = np.random.default_rng(0).normal(size=(sum(blocks), 2))
    values[values > 1] = np.nan
    envelope = Envelope(2, capacity)
    for rows in np.split(np.arange(len(values)), np.cumsum(blocks)[:-1]):
        envelope.add(values[rows], rows)
    starts = range(0, len(values), envelope.size)
    assert envelope.times == list(starts)
    assert len(starts) <= capacity
    for found, extreme in zip(envelope.extremes(), (np.fmin, np.fmax), strict=True):
        np.testing.assert_array_equal(
            found, [extreme.reduce(values[at : at + envelope.size]) for at in starts]
        )


def test_blocks_of_one_row_give_the_same_page(page):
    values, times = cycles(700), [f"2024-01-01 {row // 60:02}:{row % 60:02}" for row in range(700)]
    values[650] = 60
    whole, tracker, report = stream_of(page, values, time=times), sb.Tracker(), Report()
    for row in range(700):
        report.add(tracker.update_many(values[row : row + 1], time=times[row : row + 1]))
        if row == 300:
            report.write(page, {None: tracker})
    report.write(page, {None: tracker})
    assert read(page)["streams"][0] == whole
    assert whole["anomalies"][0]["time"] == "2024-01-01 10:50"


def test_the_shading_and_cards_are_the_runs_hindsight(page):
    tracker = sb.Tracker()
    tracker.update_many(cycles(300))
    run = tracker.update_many(cycles())
    run.report(page, tracker)
    stream = read(page)["streams"][0]
    lengths = np.diff(unpacked(stream["stripes"]["edges"])).astype(int)
    np.testing.assert_array_equal(np.repeat(stream["stripes"]["regimes"], lengths), run.hindsight)
    assert {card["id"]: card["visits"] for card in stream["cards"]} == Counter(v.regime for v in run.visits)


@pytest.mark.parametrize("remember", [20, 2, 0])
def test_after_a_rescale_a_page_of_many_runs_is_the_hindsight_of_one(page, remember):
    for values in rescaled(3, remember=remember):
        tracker, report = sb.Tracker(remember=remember), Report()
        for block in np.array_split(values, 41):
            report.add(tracker.update_many(block))
        report.write(page, {None: tracker})
        stream, run = read(page)["streams"][0], sb.Tracker(remember=remember).update_many(values)
        lengths = np.diff(unpacked(stream["stripes"]["edges"])).astype(int)
        np.testing.assert_array_equal(np.repeat(stream["stripes"]["regimes"], lengths), run.hindsight)
        rows, visits = Counter(run.hindsight.tolist()), Counter(visit.regime for visit in run.visits)
        assert all(
            (card["rows"], card["visits"]) == (rows[card["id"]], visits[card["id"]])
            for card in stream["cards"]
        )
        assert all(peak["regime"] == run.hindsight[peak["row"]] for peak in stream["anomalies"])
        assert f" {tracker.timescale} rows" in stream["scale"]
        assert "rescale" in [event["kind"] for event in stream["events"]]


def test_a_million_rows_make_a_small_page_that_keeps_a_spike(page):
    values = cycles(1_000_000, visit=40)
    values[777_777] = 500
    stream = stream_of(page, values)
    assert page.stat().st_size < 10_000_000
    assert unpacked(stream["buckets"]["high"])[777_777 // stream["buckets"]["size"]] == 500
    assert 777_777 in [peak["row"] for peak in stream["anomalies"]]


def test_a_wide_fleet_makes_a_small_page_that_says_how_many_keys_it_has(page):
    report, trackers = Report(), {key: sb.Tracker(remember=2, lags=0) for key in range(MOST_KEYS + 2)}
    for key, tracker in trackers.items():
        report.add(tracker.update_many(cycles(540, width=256)), key)
    report.write(page, trackers)
    assert page.stat().st_size < 10_000_000
    assert (len(read(page)["streams"]), read(page)["keys"]) == (MOST_KEYS, MOST_KEYS + 2)


@pytest.mark.parametrize(
    ("times", "title", "first"),
    [
        (["30/01/1970", "31/01/1970", "01/02/1970"], "time", 29 * 864e5),
        ([f"1970-01-01T0{hour}:00:00+01:00" for hour in (1, 2, 3)], "time (UTC)", 0),
        ([datetime.date(1970, 1, 2), None, datetime.date(1970, 1, 4)], "time", 864e5),
        (["00:01:00", "00:02:00", "00:03:00"], "time (seconds)", 60),
        ([2, 2.5, 4], "time", 2),
        ([5, 9, 7], "row (the times are unreadable or out of order)", 0),
        (["a", "b", "c"], "row (the times are unreadable or out of order)", 0),
        (None, "row", 0),
    ],
)
def test_the_axis_is_in_the_streams_times_when_they_are_in_order(page, times, title, first):
    stream = stream_of(page, [1, 2, 3], time=times)
    assert (stream["axis"]["title"], unpacked(stream["buckets"]["edges"])[0]) == (title, first)


def test_names_cannot_open_or_close_an_element(page):
    name, tracker = "</script><!--<b>$title", sb.Tracker()
    run = tracker.update_many(pl.DataFrame({name: cycles()[:, 0]}))
    tracker.name(0, name)
    report = Report(name)
    report.add(run, name)
    report.write(page, {name: tracker})
    stream = read(page)["streams"][0]
    assert "<!--<b>" not in page.read_text("utf-8")
    assert stream["channels"] == [stream["key"]] == [stream["names"]["0"]] == [name]


def test_runs_must_follow_each_other():
    report, run = Report(), sb.Tracker().update_many([1, 2])
    report.add(run)
    with pytest.raises(sb.InputError, match="follow each other"):
        report.add(run)


@pytest.mark.parametrize(
    ("mean", "covariance", "expected", "distance"),
    [
        ([0, 4], [[1, 0], [0, 1]], ((1,), "is higher"), 2),
        ([0, 0], [[9, 0], [0, 1]], ((0,), "varies more"), np.log(5 / 3) / 2),
        ([0, 0], [[1, -0.8], [-0.8, 1]], ((0, 1), "move oppositely"), np.log(0.84 / 0.6) / 2),
    ],
)
def test_a_trait_names_the_one_difference(mean, covariance, expected, distance):
    usual, odd = regime(), regime(np.array(mean, float), np.array(covariance, float))
    (trait,) = traits(odd, [usual])
    assert (trait[:2], trait.distance) == (expected, pytest.approx(distance))


@pytest.mark.parametrize(
    ("here", "elsewhere", "expected"),
    [
        ({"period": 24, "roughness": 3}, {"period": 40}, ["cycles faster"]),
        ({"period": 24}, {}, ["has a cycle"]),
        ({"period": 41}, {"period": 40}, []),
        ({"rising": 0.9}, {}, ["rises more often"]),
        ({"roughness": 0.3}, {}, ["is smoother"]),
        ({"roughness": 4, "covariance": [[1, 0], [0, 16]]}, {}, ["varies more"]),
    ],
)
def test_a_trait_names_a_difference_of_texture(here, elsewhere, expected):
    found = traits(regime(**here), [regime(**elsewhere)])
    assert [trait[:2] for trait in found] == [((1,), verdict) for verdict in expected]
