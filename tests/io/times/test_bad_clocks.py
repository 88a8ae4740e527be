"""Whatever the clock does, each distinct row is tracked once."""

import io
import itertools
from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from streams import noise, rate, visiting
from timed import FAULTS, START, every, fridge, of_kind, spoil

import seenbefore as sb
from seenbefore.cli import main

VALUES, TIMES = visiting([0, 9] * 15)[:, 0], every(60, 3000)


@st.composite
def feeds(draw, ties=(1, 1, 3, 50), keys=1, least_overlap=1):
    """A frame whose `x` tells its rows apart, and exports of it that overlap."""
    length, tie = draw(st.sampled_from([300, 900, 4000])), draw(st.sampled_from(ties))
    parts = []
    for key in range(keys):
        times = START + 60 * (np.arange(length) // tie)
        for fault, row in draw(
            st.lists(st.tuples(st.sampled_from(FAULTS), st.integers(0, length - 6)), max_size=4)
        ):
            spoil(times, fault, row)
        values = noise(length, seed=draw(st.integers(0, 99)) + 100 * key)
        parts.append(pl.DataFrame({"time": times.astype("M8[ms]"), "key": f"k{key}", "x": values}))
    frame = pl.concat(parts)[np.arange(keys * length).reshape(keys, -1).T.ravel()]
    ends = [*sorted(draw(st.sets(st.integers(40 * keys, len(frame) - 1), max_size=3))), len(frame)]
    overlaps = st.sampled_from([0, least_overlap, 2, 30, 700, len(frame)])
    starts = [0, *(max(end - draw(overlaps), 0) for end in ends[:-1])]
    frame = frame if keys > 1 else frame.drop("key")
    return frame, [frame[start:end] for start, end in zip(starts, ends, strict=True)]


@settings(max_examples=150)
@given(st.data(), st.sampled_from(["calls", "saved", "one call", "rows"]))
def test_arrays(data, how):
    # Only the opening of a call tells an overlap of one row from a repeated line.
    frame, exports = data.draw(feeds(least_overlap=1 if how in ("calls", "saved") else 2))
    tracker, tracked = sb.Tracker(), []
    for export in [pl.concat(exports)] if how == "one call" else exports:
        values, times = export["x"].to_numpy(), export["time"].to_numpy()
        if how == "rows" and not frame["time"].is_duplicated().any():
            tracked += [
                x for x, time in zip(values, times, strict=True) if tracker.update(x, time=time).regime >= 0
            ]
        else:
            tracked += tracker.update_many(values, time=times).values[:, 0].tolist()
        tracker = sb.Tracker.from_bytes(tracker.to_bytes()) if how == "saved" else tracker
    assert tracked == frame["x"].to_list()


@given(feeds(keys=3))
def test_fleets(feed):
    (frame, exports), fleet = feed, sb.Fleet()
    tracked = pl.concat(export.filter(fleet.update_many(export, by="key").kept) for export in exports)
    assert tracked.equals(frame)


def through_command(exports, source, flags):
    """The rows of every run's `--output`."""
    with TemporaryDirectory() as folder, chdir(folder):
        names = [f"{number}.csv" for number in range(len(exports))]
        for name, export in zip(names, exports, strict=True):
            export.write_csv(name)
        runs = {"files": [[name] for name in names], "one run": [names], "pipes": [["-"]] * len(names)}[
            source
        ]
        found = []
        for files, export in zip(runs, exports, strict=False):
            arguments = ["track", *files, "--state", "s", "-o", "-", *flags.split()]
            result = CliRunner().invoke(main, arguments, input=export.write_csv(), catch_exceptions=False)
            assert result.exit_code == 0, result.output
            found += [pl.read_csv(io.StringIO(result.stdout), infer_schema=False)] if result.stdout else []
    return pl.concat(found).with_columns(pl.col("time").str.to_datetime(time_unit="ms"))


SOURCES = st.sampled_from(["files", "one run", "pipes"])


@given(st.one_of(feeds(), feeds(keys=2)), SOURCES)
def test_files_and_pipes(feed, source):
    frame, exports = feed
    # Unasked, a file whose rows all share one stamp has no time.
    found = through_command(exports, source, "--time time" + " --by key" * ("key" in frame.columns))
    assert found.select(frame.drop("x").columns).equals(frame.drop("x"))


@pytest.mark.slow
@given(st.one_of(feeds(ties=(1,)), feeds(ties=(1,), keys=2)), st.sampled_from(["files", "pipes"]))
def test_a_grid_at_the_streams_own_step(feed, source):
    frame, exports = feed
    by = "--by key" if "key" in frame.columns else ""
    whole, parts = (through_command(given, source, f"--every 1m {by}") for given in ([frame], exports))
    assert parts.equals(whole)
    assert frame.drop("x").join(whole, on=frame.drop("x").columns, how="anti").is_empty()


@given(feeds(ties=(1,)), SOURCES)
def test_long_tables(feed, source):
    frame, exports = feed
    tags = pl.DataFrame({"tag": ["a", "b"]})
    long = [
        one.join(tags, how="cross", maintain_order="left_right").rename({"x": "value"}) for one in exports
    ]
    found = through_command(long, source, "--pivot tag")
    assert found["time"].sort().equals(frame["time"].sort())


def test_a_new_tag_joins_a_resumed_feed():
    rows = [(time, tag, np.sin(row)) for row, time in enumerate(TIMES[:400].tolist()) for tag in "abc"]
    long = pl.DataFrame(rows, ["time", "tag", "value"], orient="row")
    with TemporaryDirectory() as folder, chdir(folder):
        for part in (long[:600].filter(pl.col("tag") != "c"), long[600:]):
            CliRunner().invoke(main, "track - --pivot tag --state s", input=part.write_csv())
        assert (sb.Tracker.load("s").channels, sb.Tracker.load("s").rows) == (("a", "b", "c"), 400)


def clocks():
    twelve_hours = START + 60 * (np.arange(3000) // 1440 * 1440 + np.arange(3000) % 720)
    yield pytest.param(twelve_hours, 2, id="12-hour clock")
    yield pytest.param(np.arange(3000) % 1700, 1, id="uptime")
    yield pytest.param(spoil(spoil(TIMES.copy(), "wild", 450), "late", 452), 0, id="wild, then late")
    for fault, set_back in {"reset": 1, "step back": 1, "set back": 1, "wild": 0, "year ahead": 0}.items():
        yield pytest.param(spoil(TIMES.copy(), fault, 1450), set_back, id=fault)
    for row in (0, 1450):
        yield pytest.param(spoil(TIMES.copy(), "boot", row), int(row > 0), id=f"boot at {row}")


@pytest.mark.parametrize(("times", "set_back"), list(clocks()))
def test_a_jump_is_reported_once_and_spoils_no_share(times, set_back, caplog):
    tracker = sb.Tracker()
    run = tracker.update_many(VALUES, time=times)
    assert run.skipped == 0 and len(run.set_back) == set_back
    assert caplog.text.count("set back") == min(set_back, 1)
    assert len(of_kind(run.events, "gap")) == (not set_back)
    assert [regime.share for regime in tracker.regimes] == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize("fault", ["wild", "boot", "reset"])
@pytest.mark.parametrize("row", [0, 900, 1995, 1999])
def test_a_jump_spoils_no_forecast(fault, row):
    times = every(1800, 2048)
    load = 100 + 30 * np.sin(2 * np.pi * np.arange(2048) / 48) + noise(2048)
    row = min(row, 1995) if fault == "boot" else max(row, 900) if fault == "reset" else row
    given, tracker = spoil(times.copy(), fault, row), sb.Tracker()
    end = 2000 if (fault, row) != ("boot", 1995) else 2001
    tracker.update_many(load[:end], time=given[:end])
    path = tracker.forecast_many(2048 - end)
    expected = given if fault == "reset" and row < 1999 else times - 1800 * (fault == "reset")
    np.testing.assert_array_equal(path["time"], expected[end:])
    assert np.abs(path["x0_mean"].to_numpy() - load[end:]).mean() < (
        4 if (fault, row) == ("reset", 1999) else 2
    )


@pytest.mark.parametrize(("decimals", "start"), [(9, 50), (9, 70), (9, 100), (1, 50), (1, 70)])
def test_an_overlap_may_begin_and_end_inside_a_stamp(decimals, start):
    values, times, tracker = noise(1000).round(decimals), START + np.arange(1000) // 50, sb.Tracker()
    tracker.update_many(values[:101], time=times[:101])
    assert tracker.update_many(values[start:], time=times[start:]).skipped == 101 - start


@pytest.mark.parametrize("tie", [1, 50])
@pytest.mark.parametrize("size", [1, 7, 5000])
def test_equal_rows_of_an_idle_machine_are_all_tracked(tie, size):
    watts, tracker = fridge(cycles=6)[0], sb.Tracker()
    times = START + np.arange(len(watts)) // tie
    for start in range(0, len(watts), size):
        tracker.update_many(watts[start : start + size], time=times[start : start + size])
    assert tracker.rows == len(watts)


@pytest.mark.parametrize(
    "make", [lambda seed: fridge(seed)[0], lambda seed: 1.0 * (noise(8000, seed=seed) > 1)]
)
def test_another_trial_that_opens_alike_loses_no_row(make):
    def holds(seed):
        tracker, trials = sb.Tracker(), (make(seed), make(seed + 99))
        return not any(tracker.update_many(one, time=np.arange(len(one))).skipped for one in trials)

    assert rate(holds) >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("values", [noise(8000), fridge()[0][:8000], np.zeros(8000)])
@pytest.mark.parametrize(("start", "size"), [(0, 1), (0, 300), (0, 8000), (2345, 8000), (5500, 300)])
def test_an_overlap_is_skipped_however_far_back_it_goes(values, start, size):
    times, tracker = every(10, 8000), sb.Tracker()
    tracker.update_many(values[:6000], time=times[:6000])
    for first in range(start, 8000, size):
        tracker.update_many(values[first : first + size], time=times[first : first + size])
    assert tracker.rows == 8000


@pytest.mark.parametrize("decimals", [1, 9])
def test_a_revised_or_added_row_in_an_overlap_is_tracked_alone(decimals):
    values, tracker = VALUES.round(decimals), sb.Tracker()
    tracker.update_many(np.delete(values[:2000], 1700), time=np.delete(TIMES[:2000], 1700))
    values[[1600, 1999]] += 1
    run = tracker.update_many(values[1500:], time=TIMES[1500:])
    assert (1500 + np.flatnonzero(run.kept)).tolist() == [1600, 1700, *range(1999, 3000)]


@pytest.mark.parametrize("by", [{}, {"by": ["a"] * 3000}])
def test_a_revision_among_forgotten_rows_is_refused_whole(by):
    model, revised = sb.Fleet() if by else sb.Tracker(), VALUES.copy()
    model.update_many(VALUES, time=TIMES, **by)
    before, revised[1001] = model.to_bytes(), 3
    with pytest.raises(sb.InputError, match="revised"):
        model.update_many(revised, time=TIMES, **by)
    assert model.to_bytes() == before


def test_a_line_that_comes_twice_running_is_tracked_twice():
    rows = np.r_[:400, 399:900, 899, 899:1000]
    assert sb.Tracker().update_many(VALUES[rows], time=TIMES[rows]).skipped == 0


def test_a_growing_log_that_repeats_lines_can_be_given_again():
    rows = np.r_[:400, 398:900, 850:3000]
    tracker = sb.Tracker()
    for end in (2500, len(rows)):
        tracker.update_many(VALUES[rows[:end]], time=TIMES[rows[:end]])
    assert tracker.rows == 3000


def test_the_history_grows_with_the_logarithm_of_the_rows():
    tracker, sizes = sb.Tracker(timescale=512), []
    for start, end in itertools.pairwise([0, 10**4, 10**6]):
        tracker.update_many(noise(end - start), time=np.arange(start, end))
        sizes.append(len(str(tracker.timeline.to_json())))
    assert sizes[1] < 1.3 * sizes[0] < 70_000


def test_a_first_row_from_before_a_reset_is_skipped_when_given_again():
    tracker, times = sb.Tracker(), spoil(TIMES[:50].copy(), "reset", 1)
    tracker.update_many(VALUES[:40], time=times[:40])
    steps = [tracker.update(value, time=time) for value, time in zip(VALUES, times, strict=False)]
    assert [step.regime >= 0 for step in steps] == [False] * 40 + [True] * 10


def test_a_few_faults_among_shared_stamps_are_no_shuffle():
    times = START + 60 * (np.arange(300) // 50)
    for fault, row in [("late", 48), ("late", 98), ("wild", 20), ("reset", 170), ("reset", 260)]:
        spoil(times, fault, row)
    assert len(sb.Tracker().update_many(VALUES[:300], time=times)) == 300
