"""Rows that come twice, late, backwards or in no order."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import live, noise, rate, visiting
from timed import START, awkward, every, of_kind

import seenbefore as sb

VALUES, TIMES = visiting([0, 9] * 5), every(60, 1000)
FRAME = pl.DataFrame({"time": TIMES.astype("M8[ms]"), "x": VALUES[:, 0]})


def details(events):
    return [(one, one.start_time, one.detected_time, one.last_seen_time, one.elapsed) for one in events]


@given(st.integers(0, 999), st.lists(st.integers(700, 1500), max_size=6), st.booleans())
def test_any_split_or_resume_gives_the_same(seed, cuts, saves):
    values, times = awkward(seed)
    whole, tracker, runs = sb.Tracker(), sb.Tracker(), []
    expected = whole.update_many(values, time=times)
    for start, end in itertools.pairwise([0, seed % 300, *sorted(cuts), len(values)]):
        runs.append(tracker.update_many(values[start:end], time=times[start:end]))
        tracker = sb.Tracker.from_bytes(tracker.to_bytes()) if saves else tracker
    assert of_kind(expected.events, "gap") or seed % 3 == 0  # Those are logged on change.
    np.testing.assert_array_equal(np.concatenate([live(run) for run in runs]), live(expected))
    assert details(event for run in runs for event in run.events) == details(expected.events)
    assert tracker.to_bytes() == whole.to_bytes()


@given(st.integers(0, 999))
def test_a_row_at_a_time_gives_the_same(seed):
    values, times = awkward(seed)
    whole, tracker = sb.Tracker(), sb.Tracker()
    expected = whole.update_many(values, time=times)
    steps = [tracker.update(value, time=time) for value, time in zip(values, times, strict=True)]
    assert [step.regime != -1 for step in steps] == expected.kept.tolist()
    np.testing.assert_array_equal([step[:4] for step in steps if step.regime != -1], live(expected))
    assert details(event for step in steps for event in step.events) == details(expected.events)
    assert tracker.to_bytes() == whole.to_bytes()


@given(st.integers(0, 999), st.integers(1, 1200))
def test_later_rows_change_no_earlier_output(seed, length):
    values, times = awkward(seed)
    whole, part = (sb.Tracker().update_many(values[:end], time=times[:end]) for end in (None, length))
    np.testing.assert_array_equal(live(whole)[: len(part)], live(part))
    assert details(event for event in whole.events if event.detected < len(part)) == details(part.events)


@given(st.integers(100, 900), st.integers(1, 100), st.sampled_from([1, 3, 50]))
def test_overlapping_calls_give_their_union(end, overlap, repeats):
    times = START + np.arange(1000) // repeats
    start = max(end - overlap - repeats, 0) // repeats * repeats
    whole, tracker = sb.Tracker(), sb.Tracker()
    expected = whole.update_many(VALUES, time=times)
    first = tracker.update_many(VALUES[:end], time=times[:end])
    second = tracker.update_many(VALUES[start:], time=times[start:])
    assert (second.skipped, len(second)) == (end - start, 1000 - end)
    assert details(first.events + second.events) == details(expected.events)
    assert tracker.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize(
    "form", [lambda frame: frame, pl.DataFrame.to_arrow, lambda frame: frame.to_pandas().set_index("time")]
)
def test_a_frame_of_results_holds_the_rows_that_were_tracked(form, caplog):
    tracker = sb.Tracker()
    tracker.update_many(form(FRAME[:600]))
    found = tracker.update_many(form(FRAME[500:])).to_frame()
    np.testing.assert_array_equal(found.index if hasattr(found, "iloc") else found["time"], TIMES[600:])
    assert "skipping 100 rows" in caplog.text
    assert len(tracker.update_many(form(FRAME[500:])).to_frame()) == 0


def test_a_fleet_skips_by_key_and_answers_every_row():
    frame = FRAME.with_columns(key=np.tile(["a", "b"], 500))
    whole, fleet = sb.Fleet(), sb.Fleet()
    expected = whole.update_many(frame, by="key")
    fleet.update_many(frame[:601], by="key")
    run = fleet.update_many(frame[500:], by="key")
    assert run.skipped == 101 and (run.regime[:101] == -1).all() and np.isnan(run.anomaly[:101]).all()
    np.testing.assert_array_equal(live(run)[run.kept], live(expected)[601:])
    assert fleet.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME.reverse(), "newest first"),
        (FRAME.sample(fraction=1, shuffle=True, seed=0), "shuffled"),
    ],
)
@pytest.mark.parametrize("is_fleet", [False, True])
def test_refusals_change_nothing(rows, message, is_fleet):
    model = sb.Fleet() if is_fleet else sb.Tracker()

    def track(frame, **how):
        return model.update_many(frame, **how, **({"by": ["a"] * len(frame)} if is_fleet else {}))

    track(FRAME[500:800])
    before = model.to_bytes()
    with pytest.raises(sb.InputError, match=message):
        track(rows)
    assert model.to_bytes() == before
    if message != "newest first":
        assert np.isfinite(track(rows, learn=False).anomaly).all()
    model.restart()
    assert track(FRAME).skipped == 0


@pytest.mark.parametrize("rows", [30, 1000])
def test_shuffled_rows_are_called_shuffled(rows):
    def is_refused(seed):
        try:
            sb.Tracker().update_many(noise(rows), time=np.random.default_rng(seed).permutation(rows))
        except sb.InputError as error:
            return "shuffled" in str(error)

    assert rate(is_refused, 50) >= 0.9


def test_jitter_that_swaps_rows_loses_none():
    def holds(seed):
        run = sb.Tracker().update_many(noise(2000), time=np.arange(2000) + noise(2000, seed=seed))
        return run.skipped == 0 and run.events == []

    assert rate(holds) >= 0.95


def test_a_stamp_from_the_far_future_loses_no_row():
    times = TIMES.copy()
    times[450] = np.datetime64("2099-01-01")
    tracker = sb.Tracker()
    assert tracker.update_many(VALUES, time=times).skipped == 0
    assert [regime.share for regime in tracker.regimes] == pytest.approx([0.5, 0.5], abs=0.03)


def test_a_refused_row_is_not_taken_for_seen():
    tracker = sb.Tracker()
    tracker.update_many(VALUES[:50], time=range(50))
    before = tracker.to_bytes()
    with pytest.raises(sb.InputError, match="out of range"):
        tracker.update(np.inf, time=1000)
    assert tracker.to_bytes() == before


def test_a_guessed_part_of_a_date_is_only_shown():
    tracker = sb.Tracker()
    steps = [tracker.update({"hour": row % 24, "x": value}) for row, value in enumerate(VALUES[:, 0], 5)]
    assert min(step.regime for step in steps) == 0
    assert (tracker.regimes[1].last_seen_time, tracker.regimes[1].usual_time) == (1004 % 24, None)


def test_times_that_go_round_lose_no_row():
    hours = pl.DataFrame({"hour": (5 + np.arange(1000)) % 24, "x": VALUES[:, 0]})
    clocks = [f"{hour}:00" for hour in hours["hour"]]
    for rows, times in ((hours, None), (VALUES, clocks), (VALUES, np.arange(1000) % 250)):
        run = sb.Tracker().update_many(rows, time=times)
        assert run.skipped == 0 and not of_kind(run.events, "gap")


@pytest.mark.parametrize(
    ("zone", "day"), [("Europe/Berlin", "2024-10-26"), ("America/New_York", "2023-11-04")]
)
@pytest.mark.parametrize("step", ["5min", "30min"])
def test_the_repeated_hour_keeps_its_order(zone, day, step):
    local = pd.date_range(day, periods=1000, freq=step, tz=zone).tz_localize(None)
    frame, expected = pd.DataFrame({"time": local, "x": VALUES[:, 0]}), sb.Tracker().update_many(VALUES)
    run = sb.Tracker().update_many(frame)
    np.testing.assert_array_equal(live(run), live(expected))
    assert run.events == expected.events
    np.testing.assert_array_equal(sb.track(frame, time="time")["log_density"], expected.log_density)


def test_an_hour_given_twice_on_another_night_is_an_overlap():
    rows = np.r_[:180, 120:1000]
    assert sb.Tracker().update_many(VALUES[rows], time=TIMES[rows]).skipped == 60
