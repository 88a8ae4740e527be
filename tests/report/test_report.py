import datetime
from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from report_pages import calm, cycles, minutes, read, unpacked, write
from rescaling import rescaled

import seenbefore as sb
from seenbefore._utils.wording import lasting
from seenbefore.cli import main
from seenbefore.report import Report
from seenbefore.report.buckets import Buckets, Downsampler
from seenbefore.report.traits import traits

DAY = 86_400
UNREAD = "row (the times are unreadable or out of order)"


def regime(mean=(0.0, 0.0), covariance=((1.0, 0.0), (0.0, 1.0)), period=np.nan, rising=0.5, roughness=1.0):
    """The shape feature given is the second channel's."""
    shape_feature = np.array([[np.nan, period], [0.5, rising], [1.0, roughness]])
    return sb.Regime(0, None, np.array(mean), np.array(covariance), 100, 1, 0, None, None, *shape_feature)


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.html"


def stream_of(page, rows, **keywords):
    write(page, rows, **keywords)
    return read(page)["streams"][0]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=24), st.integers(1, 9), st.sets(st.integers(0, 200)))
def test_a_downsampler_holds_each_buckets_extremes_however_the_rows_come(blocks, capacity, breaks):
    values, breaks = np.random.default_rng(0).normal(size=(sum(blocks), 2)), sorted(breaks)
    values[values > 1] = np.nan
    downsampler = Downsampler(0)
    for rows in np.split(np.arange(len(values)), np.cumsum(blocks)[:-1]):
        downsampler.add(Buckets(rows, rows / 2, values[rows, 0], *[values[rows]] * 4), capacity, breaks)
    regular = range(0, len(values), downsampler.size)
    starts = sorted({*regular, *(row for row in breaks if row < len(values))})
    found = downsampler.buckets(downsampler.size, breaks)
    assert found.rows.tolist() == (2 * found.times).tolist() == starts
    assert len(regular) <= capacity
    for kept, extreme in ((found.low, np.fmin), (found.high, np.fmax)):
        np.testing.assert_array_equal(kept, [extreme.reduce(part) for part in np.split(values, starts[1:])])


@pytest.mark.parametrize("spelling", ["2024-01-01 {:02}:{:02}", "{:02}:{:02}:00"])
def test_blocks_of_one_row_give_the_same_page(page, spelling):
    values, times = cycles(700), [spelling.format(*divmod(row + 200 * (row > 500), 60)) for row in range(700)]
    values[650:654] = [[60], [90], [60], [40]]
    whole, tracker, report = stream_of(page, values, time=times), sb.Tracker(timescale=1), Report()
    for row in range(700):
        report.add(tracker.update_many(values[row : row + 1], time=times[row : row + 1]))
        if row == 300:
            report.write(page, {None: tracker})
    report.write(page, {None: tracker})
    assert read(page)["streams"][0] == whole
    assert len(whole["gaps"]) == 1
    assert 650 <= whole["incidents"][0]["row"] < 654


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
def test_after_a_rescale_a_page_of_many_runs_is_the_hindsight_of_all_their_steps(page, remember):
    for values in rescaled(3, remember=remember):
        tracker, report = sb.Tracker(remember=remember), Report()
        runs = [tracker.update_many(block) for block in np.array_split(values, 41)]
        for run in runs:
            report.add(run)
        report.write(page, {None: tracker})
        stream, steps = read(page)["streams"][0], [piece for run in runs for piece in run.change_log.steps]
        path = runs[-1].change_log._replace(openings=runs[0].change_log.openings, steps=steps).hindsight(0)
        hindsight = path.regimes.repeat(path.durations(len(values)))
        lengths = np.diff(unpacked(stream["stripes"]["edges"])).astype(int)
        np.testing.assert_array_equal(np.repeat(stream["stripes"]["regimes"], lengths), hindsight)
        rows, visits = Counter(hindsight.tolist()), Counter(path.regimes.tolist())
        assert all(
            (card["rows"], card["visits"]) == (rows[card["id"]], visits[card["id"]])
            for card in stream["cards"]
        )
        assert f" {tracker.timescale} rows" in stream["scale"]
        named = {event[side] for event in stream["events"] for side in ("regime", "previous")}
        assert named <= {None, *rows}


def test_a_million_rows_make_a_small_page_that_keeps_a_spike(page):
    values = cycles(1_000_000, visit=40)
    values[777_777] = 500
    stream = stream_of(page, values)
    assert page.stat().st_size < 10_000_000
    assert unpacked(stream["buckets"]["high"])[777_777 // stream["buckets"]["size"]] == 500
    assert 777_777 in [peak["row"] for peak in stream["incidents"]]


@pytest.mark.parametrize(
    ("times", "kind", "title", "edges"),
    [
        (["30/01/1970", "31/01/1970", "01/02/1970"], "date", "time", [29 * DAY, 30 * DAY, 31 * DAY]),
        ([f"1970-01-01T0{hour}:00:00+01:00" for hour in (1, 2, 3)], "date", "time", [0, 3600, 7200]),
        (
            [datetime.date(1970, 1, 2), None, datetime.date(1970, 1, 4)],
            "date",
            "time",
            [DAY, 2 * DAY, 3 * DAY],
        ),
        (
            [1_700_000_000_000, 1_700_000_001_000, 1_700_000_003_000],
            "date",
            "time",
            1.7e9 + np.array([0, 1, 3]),
        ),
        (["23:59:00", "00:00:00", "00:01:00"], "clock", "time", [DAY - 60, DAY, DAY + 60]),
        ([2, 2.5, 4], "number", "time", [2, 2.5, 4]),
        ([7, 7, 7], "row", UNREAD, [0, 1, 2]),
        (["a", "b", "c"], "row", UNREAD, [0, 1, 2]),
        (None, "row", "row", [0, 1, 2]),
    ],
)
def test_the_axis_is_in_the_times_that_the_tracker_read(page, times, kind, title, edges):
    stream = stream_of(page, [1, 2, 3], time=times)
    assert (stream["axis"]["kind"], stream["axis"]["title"]) == (kind, title)
    np.testing.assert_array_equal(unpacked(stream["buckets"]["edges"])[:3], edges)


@pytest.mark.parametrize("stray", ["swapped", "future"])
@pytest.mark.parametrize("learn", [True, False])
def test_a_stray_time_moves_no_other_row(page, stray, learn):
    times, tracker = minutes(1200), sb.Tracker(timescale=1)
    tracker.update_many(cycles(400))
    times[[500, 501]] = times[[501, 500]] if stray == "swapped" else times[[500, 501]] + [10**7, 0]
    edges = unpacked(stream_of(page, cycles(), tracker=tracker, time=times, learn=learn)["buckets"]["edges"])
    assert set(np.flatnonzero(edges[:-1] != minutes(1200).astype("M8[s]").astype(float))) <= {500, 501}


def test_the_offsets_follow_summer_time(page):
    first = datetime.datetime(2024, 3, 30, tzinfo=datetime.UTC)
    times = [(first + datetime.timedelta(hours=at)).astimezone(ZoneInfo("Europe/Paris")) for at in range(48)]
    offsets = stream_of(page, calm(48), time=times, blocks=5)["axis"]["offsets"]
    assert offsets == [[first.timestamp(), 3600], [first.timestamp() + 25 * 3600, 7200]]


@pytest.mark.parametrize(
    ("shift", "kind", "gaps"), [(3 * 1440, "date", ["2.17 days"]), (-3 * 1440, "row", [])]
)
def test_a_second_recording_comes_after_a_gap_or_makes_the_axis_one_of_rows(page, shift, kind, gaps):
    tracker, report = sb.Tracker(timescale=1), Report()
    for times in (minutes(1200), minutes(50) + shift):
        tracker.restart()
        report.add(tracker.update_many(cycles(len(times)), time=times))
    report.write(page, {None: tracker})
    stream = read(page)["streams"][0]
    assert (stream["axis"]["kind"], [gap["length"] for gap in stream["gaps"]]) == (kind, gaps)
    assert all(("label" in event) == (kind == "row") for event in stream["events"])


def test_a_short_earlier_recording_that_is_only_scored_keeps_its_width(page):
    tracker, report = sb.Tracker(timescale=1), Report()
    tracker.update_many(cycles())
    for times in (minutes(1200), minutes(50) - 5000):
        tracker.restart()
        report.add(tracker.update_many(cycles(len(times)), time=times, learn=False))
    report.write(page, {None: tracker})
    assert (np.diff(unpacked(read(page)["streams"][0]["buckets"]["edges"])) > 0).all()


@pytest.mark.parametrize("blocks", [1, 7])
def test_no_bucket_spans_a_gap(page, blocks):
    values, times = calm(100_000), minutes(100_000, gap_at=50_001)
    values[50_001:] += 100
    stream = stream_of(page, values, time=times, blocks=blocks)
    (gap,), buckets = stream["gaps"], stream["buckets"]
    assert [gap["from"], gap["to"]] == times[50_000:50_002].astype("M8[s]").astype(float).tolist()
    assert gap["length"] == "15 days"
    assert buckets["size"] > 1
    assert (unpacked(buckets["high"]) - unpacked(buckets["low"])).max() <= 2


def test_empty_rows_are_a_gap_without_times(page):
    values = calm(1200)
    values[400:700] = np.nan
    (gap,) = stream_of(page, values, tracker=sb.Tracker(max_gap=50), blocks=12)["gaps"]
    assert (gap["from"], gap["to"], gap["length"]) == (400, 700, "300 rows")


def test_of_too_many_gaps_the_longest_are_kept(page):
    steps = np.where(np.arange(30_000) % 10, 1, 100)
    steps[50] = 10**6
    stream = stream_of(page, calm(30_000), time=np.cumsum(steps), tracker=sb.Tracker(max_gap=50), blocks=9)
    assert len(stream["gaps"]) < stream["gapCount"] == 2999
    assert max(gap["to"] - gap["from"] for gap in stream["gaps"]) == 10**6


@pytest.mark.parametrize("earlier", [0, 400])
def test_shares_are_of_the_pages_time_without_its_gaps(page, earlier):
    """The high regime has half the rows, at a third of the pace."""
    values, tracker = cycles(earlier + 1200), sb.Tracker(timescale=1, max_gap="1h")
    steps = np.where(np.arange(len(values)) // 200 % 2, 3, 1)
    steps[-500] = 50_000
    times = minutes(1)[0] + np.cumsum(steps)
    tracker.update_many(values[:earlier], time=times[:earlier])
    cards = stream_of(page, values[earlier:], time=times[earlier:], tracker=tracker)["cards"]
    assert [card["share"] for card in cards] == pytest.approx([0.75, 0.25], abs=0.01)
    assert [card["usual"] for card in cards] == [
        lasting(one.usual_time, in_words=True) for one in tracker.regimes[::-1]
    ]


def test_an_incident_has_its_channel_and_what_was_then_expected(page):
    """The spike is well within the range of its drifting channel."""
    rows = np.column_stack([cycles(3000), np.linspace(0, 300, 3000) + calm(3000)])
    rows[1100, 1] -= 60
    (found,) = [one for one in stream_of(page, rows)["incidents"] if one["row"] == 1100]
    assert (found["channel"], found["value"]) == (1, pytest.approx(rows[1100, 1]))
    assert found["expected"] == pytest.approx(150, abs=15)


def test_flicker_that_the_plot_cannot_show_comes_after_other_incidents(page):
    values = np.zeros(4000)
    values[[600, 900]], values[2000:2100] = 2, 2000 + calm(100)
    assert [one["row"] for one in stream_of(page, values)["incidents"]][:2] == [2000, 600]


def test_the_demos_page_and_terminal_give_the_same_figures(page):
    said = CliRunner().invoke(main, ["demo", "--report", str(page)]).output
    cards = read(page)["streams"][0]["cards"]
    assert len(cards) > 1
    for card in cards:
        figures = (card["id"], f"{card['share']:.1%}", card["visits"], card["usual"] or "-")
        assert " ".join(map(str, figures)) in " ".join(said.replace(" idle ", " ").split())


def test_a_long_incident_is_one_entry_and_hides_no_other(page):
    values = calm(6000)
    values[3000:3030], values[1500] = 100 * 2.0 ** np.arange(30), 70
    rows = [anomaly["row"] for anomaly in stream_of(page, values, blocks=400)["incidents"]]
    assert 1500 in rows
    assert sum(3000 <= row < 3030 for row in rows) == 1


def test_a_channel_that_stops_is_an_open_incident(page):
    rows = np.column_stack([calm(3000), calm(3000, 1), calm(3000, 2)])
    rows[2000:, 1], rows[2500:, 2] = np.nan, 40.0
    assert [(one["channel"], one["words"], one["remarks"]) for one in stream_of(page, rows)["incidents"]] == [
        (1, " was missing", ["still open"]),
        (2, " was stuck at 40", ["still open"]),
    ]


def test_incidents_that_start_at_one_row_are_told_apart(page):
    rows = np.column_stack([calm(3000), calm(3000, 1), calm(3000, 2)])
    rows[1000:1040, 2] = rows[2000:2300, 1:] = np.nan
    rows[2000:2300, 0] = 500
    found = [one for one in stream_of(page, rows)["incidents"] if one["row"] == 2000]
    assert sorted(one["raised"] or 0 for one in found) == [0, 2048, 2048, 2096]
    assert {one["lasted"] for one in found if one["raised"]} == {"300 rows"}


@pytest.mark.parametrize("quantiles", [None, [0.1, 0.9]])
def test_the_band_is_what_the_rows_were_judged_against(page, quantiles):
    tracker = sb.Tracker()
    run = tracker.update_many(cycles(300, width=2), quantiles=quantiles)
    run.report(page, tracker)
    buckets = read(page)["streams"][0]["buckets"]
    assert np.isfinite(run.expected[20:]).all()
    for field, spreads in (("expectedLow", -2), ("expectedHigh", 2)):
        np.testing.assert_array_equal(
            unpacked(buckets[field]), (run.expected + spreads * run.spread).T.ravel()
        )


def test_with_inputs_the_band_has_their_effect(page):
    frame = pl.DataFrame({"load": cycles()[:, 0], "heat": 5 * cycles()[:, 0] + calm(1200)})
    stream = stream_of(page, frame, tracker=sb.Tracker(inputs=["load"]))
    low, high = (unpacked(stream["buckets"][field])[600:] for field in ("expectedLow", "expectedHigh"))
    assert (
        np.mean((low < (heat := frame["heat"].to_numpy()[600:])) & (heat < high)) > 0.9
        and (high - low).mean() < 20
    )
    assert "with load held" in stream["levelsNote"]


def test_returns_do_not_crowd_out_an_early_new_regime(page):
    stream = stream_of(page, 3 * cycles(200_000, visit=40), blocks=9)
    assert len(stream["events"]) < stream["eventCount"]
    assert stream["events"][0]["kind"] == "new" and stream["events"][0]["row"] < 100
    assert stream["events"][-1]["row"] == 199_960


def test_names_cannot_open_or_close_an_element(page):
    name, tracker = "</script><!--<b>$title", sb.Tracker()
    run = tracker.update_many(pl.DataFrame({name: cycles()[:, 0]}))
    tracker.name(0, name)
    report = Report(name)
    report.add(run, name)
    report.write(page, {name: tracker})
    stream = read(page)["streams"][0]
    assert "<!--<b>" not in page.read_text("utf-8")
    assert read(page)["channels"][0] == [stream["key"]] == [stream["names"]["0"]] == [name]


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
        ({"mean": [0, 0.3]}, {}, ["is higher"]),
        ({"period": 41}, {"period": 40}, []),
        ({"rising": 0.9}, {}, ["rises more often"]),
        ({"roughness": 0.3}, {}, ["is smoother"]),
        ({"roughness": 4, "covariance": [[1, 0], [0, 16]]}, {}, ["varies more"]),
    ],
)
def test_a_trait_names_a_difference_of_shape_feature(here, elsewhere, expected):
    found = traits(regime(**here), [regime(**elsewhere)])
    assert [trait[:2] for trait in found] == [((1,), verdict) for verdict in expected]
