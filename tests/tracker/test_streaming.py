"""However a stream is cut up, saved or resumed, the results are the same."""

import datetime
import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import live, noise, rhythms, visiting

import seenbefore as sb
from seenbefore.state.memory import State

OPTIONS = st.sampled_from(
    [
        {},
        {"remember": 0},
        {"covariance": "full", "lags": 1, "timescale": 3},
        {"covariance": 1.0, "switch_rate": 0.01},
    ]
)


def stream(seed):
    """Long enough for regimes to mature, with gaps and, for odd seeds, drift."""
    rows = visiting([0] * 14 + [5, 0, 9, 5, 0, 0, 5, 9, 0], width=2, seed=seed)
    rows += seed % 2 * noise(len(rows), 2, seed=seed + 1).cumsum(axis=0)
    return np.where(noise(*rows.shape, seed=seed + 2) > 2.3, np.nan, rows)


def details(events):
    return [
        (event, event.start_time, event.detected_time, event.last_seen_time, event.channels)
        for event in events
    ]


@given(st.integers(0, 99), st.lists(st.integers(0, 2300), max_size=6), OPTIONS, st.booleans())
def test_any_split_with_or_without_saving_equals_the_unbroken_run(seed, cuts, options, saves):
    rows = stream(seed)
    times = np.datetime64("2024-01-01T00:00:00") + np.arange(len(rows))
    whole, tracker, runs = sb.Tracker(**options), sb.Tracker(**options), []
    expected = whole.update_many(rows, time=times)
    for start, end in itertools.pairwise([0, *sorted(cuts), len(rows)]):
        runs.append(tracker.update_many(rows[start:end], time=times[start:end]))
        tracker = sb.Tracker.from_bytes(tracker.to_bytes()) if saves else tracker
    np.testing.assert_array_equal(np.concatenate([live(run) for run in runs]), live(expected))
    assert details(event for run in runs for event in run.events) == details(expected.events)
    assert tracker.to_bytes() == whole.to_bytes()


def recordings(seed):
    """Stretches of rhythms and levels, each with whether a recording begins there and whether it teaches."""
    generator = np.random.default_rng(seed)
    rows = rhythms(generator.choice([9, 31, 70], 10), 700, seed) + generator.choice([0, 0, 3], 10).repeat(700)
    rows[generator.random(len(rows)) < 0.01] = np.nan
    edges = [0, *np.sort(generator.integers(1000, len(rows), 4)).tolist(), len(rows)]
    plan = [(False, True), *(generator.random((4, 2)) < [0.5, 0.7]).tolist()]
    return rows, [(*span, *flags) for span, flags in zip(itertools.pairwise(edges), plan, strict=True)]


def follow(rows, stretches, step, saves):
    tracker, runs = sb.Tracker(), []
    for start, end, restarts, learn in stretches:
        if restarts:
            tracker.restart()
        for first, last in itertools.pairwise([*range(start, end, step), end]):
            tracker = sb.Tracker.from_bytes(tracker.to_bytes()) if saves else tracker
            runs.append(tracker.update_many(rows[first:last], time=range(first, last), learn=learn))
    return tracker, np.concatenate(list(map(live, runs))), [event for run in runs for event in run.events]


@pytest.mark.parametrize("saves", [True, False])
def test_splits_change_nothing_across_scales_restarts_and_frozen_rows(saves):
    rescaled = coarse = 0
    for seed in range(40):
        rows, stretches = recordings(seed)
        whole, expected, events = follow(rows, stretches, len(rows), saves=False)
        split, found, split_events = follow(rows, stretches, 211, saves)
        np.testing.assert_array_equal(found, expected)
        assert split_events == events
        assert split.stream.state.dump() == whole.stream.state.dump()
        rescaled += any(event.kind == "rescale" for event in events)
        coarse += whole.stream.state.regimes()["timescale"] >= 16
    assert rescaled >= 5 and coarse >= 5


def test_splits_across_scales_keep_the_times_of_events():
    for seed in range(20):
        rows, stretches = recordings(seed)
        whole, _, events = follow(rows, stretches, len(rows), saves=False)
        split, _, split_events = follow(rows, stretches, 211, saves=True)
        assert details(split_events) == details(events)
        assert split.to_bytes() == whole.to_bytes()


def test_after_a_restart_the_regime_is_soon_known_at_a_coarse_scale():
    successes = 0
    for seed in range(20):
        tracker = sb.Tracker(timescale=16)
        first = tracker.update_many(rhythms([31, 9] * 2, 2003, seed)).hindsight[1000]
        tracker.restart()
        run = tracker.update_many(rhythms([31], 100, seed + 99))
        successes += [(event.kind, event.regime, event.start) for event in run.events] == [
            ("return", first, 4 * 2003)
        ]
    assert successes >= 18


def test_times_are_pruned_seldom_and_stay_bounded(monkeypatch):
    calls, rows_in_play = [], State.rows_in_play
    monkeypatch.setattr(State, "rows_in_play", lambda state: calls.append(1) or rows_in_play(state))
    tracker, most = sb.Tracker(), 0
    for at, row in enumerate(visiting([0, 9, 20] * 10, 300)):
        tracker.update(row, time=at)
        most = max(most, len(tracker.stream.clock.times))
    assert 0 < len(calls) < 90 and most < 500


@pytest.mark.parametrize("form", [np.array, list, lambda row: dict(zip(("x0", "x1"), row, strict=True))])
def test_a_row_at_a_time_equals_the_whole_array(form):
    rows, tracker = stream(1), sb.Tracker()
    steps = [tracker.update(form(row), time=f"t{at}") for at, row in enumerate(rows)]
    expected = sb.Tracker().update_many(rows, time=[f"t{at}" for at in range(len(rows))])
    np.testing.assert_array_equal([step[:4] for step in steps], live(expected))
    assert details(event for step in steps for event in step.events) == details(expected.events)
    assert all(event.start_time == f"t{event.start}" for event in expected.events)


@given(st.integers(0, 99), st.integers(1, 2300))
def test_later_rows_never_change_an_earlier_output(seed, length):
    whole, part = (sb.Tracker().update_many(stream(seed)[:end]) for end in (None, length))
    np.testing.assert_array_equal(live(whole)[:length], live(part))
    assert [event for event in whole.events if event.detected < length] == part.events


@given(st.integers(0, 99), OPTIONS)
def test_the_regime_changes_only_at_an_event_and_ids_are_never_reused(seed, options):
    run = sb.Tracker(**options).update_many(stream(seed))
    expected, used, retired = np.zeros(len(run), int), {0}, set()
    for event in run.events:
        assert event.start <= event.detected
        if event.is_change:
            assert event.previous == expected[event.detected]
        if event.is_change or event.previous == expected[event.detected]:
            expected[event.detected :] = event.regime
        assert event.regime not in retired and (event.kind != "new" or event.regime > max(used))
        used.add(event.regime)
        if event.kind == "merge":
            retired.add(event.previous)
    np.testing.assert_array_equal(run.regime, expected)


def test_more_events_than_the_queue_holds_are_all_reported():
    run = sb.Tracker().update_many(visiting([0, 10] * 100, 30))
    assert [event.start for event in run.events] == list(range(30, 6000, 30))


def test_the_state_is_small_and_bounded():
    tracker = sb.Tracker()
    tracker.update_many(noise(10))
    assert len(tracker.to_bytes()) < 40_000
    tracker.update_many(visiting(30 * np.random.default_rng(0).integers(0, 20, 300), 300))
    assert len(tracker.regimes) > 5
    assert len(tracker.to_bytes()) < 130_000


@pytest.mark.parametrize(
    "time",
    [
        "01/02/24",
        17,
        1.5,
        datetime.date(2024, 1, 2),
        datetime.datetime.now(datetime.UTC),
        datetime.timedelta(3),
    ],
    ids=lambda time: type(time).__name__,
)
def test_files_and_pickles_keep_names_channels_and_times(time, tmp_path):
    tracker = sb.Tracker(remember=5)
    tracker.update({"a": 1, "b": 2}, time=time)
    tracker.name(0, "idle")
    tracker.save(tmp_path / "state")
    for loaded in (sb.Tracker.load(tmp_path / "state"), pickle.loads(pickle.dumps(tracker))):
        (regime,) = loaded.regimes
        assert (loaded.channels, loaded.options["remember"]) == (("a", "b"), 5)
        assert (regime.name, regime.last_seen_time) == ("idle", time)


@pytest.mark.parametrize("time", ["when", "hour"])
def test_dicts_in_any_order_and_with_gaps_equal_the_same_dicts_at_once(time):
    random, dicts = np.random.default_rng(0), []
    for at, (flow, heat) in enumerate(random.normal(np.repeat([[0, 0], [9, 9]], 150, 0)).tolist()):
        stamp = at % 24 if time == "hour" else f"2024-01-01 {at // 60:02}:{at % 60:02}"
        items = [(time, stamp), ("flow", flow), ("heat", None if at % 7 == 6 else heat), ("id", 1)]
        dicts.append(dict(items[place] for place in random.permutation(4)[: 4 if at < 50 or at % 5 else 2]))
    together, apart = sb.Tracker(), sb.Tracker()
    for tracker in (together, apart):
        tracker.update_many(dicts[:50], channels=["flow", "heat"])
    run, steps = together.update_many(dicts[50:]), [apart.update(row) for row in dicts[50:]]
    np.testing.assert_array_equal([step.log_density for step in steps], run.log_density)
    assert apart.timeline.to_json() == together.timeline.to_json()
    times = [event.detected_time for step in steps for event in step.events]
    assert times and times == [event.detected_time for event in run.events]
