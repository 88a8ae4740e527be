"""Shares and durations in time, outages, and streams that are logged on change."""

import datetime

import envelopes
import numpy as np
import pytest
from streams import live, noise, rate, visiting
from timed import START, duty, every, fridge, of_kind, on_change

import seenbefore as sb

MINUTE = datetime.timedelta(minutes=1)


def tracked(values, times, **options):
    tracker = sb.Tracker(**options)
    return tracker, tracker.update_many(values, time=times)


def test_even_times_change_no_output():
    values = np.r_[visiting([0, 9] * 8), visiting([0], 400, seed=1)]
    (timed, run), (untimed, expected) = tracked(values, every(10, len(values))), tracked(values, None)
    np.testing.assert_array_equal(live(run), live(expected))
    assert run.events == expected.events
    assert of_kind(run.events, "overdue")[0].description.endswith("so far, usually 16.7m")
    for regime, other in zip(timed.regimes, untimed.regimes, strict=True):
        assert regime.usual_time.total_seconds() == pytest.approx(10 * other.usual_duration)
        assert regime.share == pytest.approx(other.share, abs=1e-3)
        assert (other.share, other.usual_time) == (other.rows / len(values), None)


@pytest.mark.parametrize("timescale", [1, 16])
def test_shares_and_lengths_are_of_time(timescale):
    steps = np.tile(np.repeat([1.0, 3.0], 320), 8)
    tracker, _ = tracked(visiting([0, 9] * 8, 320), steps.cumsum() - steps, timescale=timescale)
    assert [regime.share for regime in tracker.regimes] == pytest.approx([0.25, 0.75], abs=0.02)
    assert [regime.usual_time for regime in tracker.regimes] == pytest.approx([320, 960], rel=0.05)


def test_a_visit_is_overdue_by_its_time_and_not_its_rows():
    steps = np.r_[np.ones(1200), np.full(100, 4.0)]
    _, run = tracked(visiting([0, 9] * 6 + [0]), steps.cumsum())
    (event,) = of_kind(run.events, "overdue")
    assert event.detected < 1250 and 150 < event.elapsed < 160


def test_coarse_stamps_raise_no_overdue():
    _, run = tracked(visiting([0, 9] * 30, 50), np.arange(3000) // 700)
    assert of_kind(run.events, "overdue") == of_kind(run.events, "gap") == []


def test_a_fridge_logged_on_change_has_the_duty_of_one_that_is_polled():
    def holds(seed):
        watts, times = fridge(seed)
        tracker, run = tracked(*on_change(watts, times))
        return abs(duty(tracker) - np.mean(watts > 0)) < 0.015 and not of_kind(run.events, "gap")

    assert rate(holds) >= 0.9


def test_a_logger_that_is_busy_until_it_falls_silent_has_no_outages():
    def holds(seed):
        watts, times = fridge(seed)
        watts = (watts + noise(len(watts), seed=seed)) * (watts > 0)
        tracker, run = tracked(*on_change(watts, times, deadband=1e-9))
        return abs(duty(tracker) - np.mean(watts > 0)) < 0.015 and not of_kind(run.events, "gap")

    assert rate(holds) >= 0.9


@pytest.mark.parametrize("form", ["absent", "empty", "empty without times"])
def test_an_outage_is_one_event_and_counts_towards_nothing(form):
    def holds(seed):
        watts, times = fridge(seed)
        first = 2500 + 37 * seed
        is_lost = (np.arange(len(watts)) >= first) & (np.arange(len(watts)) < first + 2160)
        if form == "absent":
            tracker, run = tracked(watts[~is_lost], times[~is_lost])
        else:
            tracker, run = tracked(np.where(is_lost, np.nan, watts), times if form == "empty" else None)
        (gap,) = of_kind(run.events, "gap")
        assert (gap.start, gap.detected) == (first - 1, first + 2160 * (form != "absent"))
        assert gap.elapsed == (None if "without" in form else datetime.timedelta(seconds=21_610))
        assert sum(regime.rows for regime in tracker.regimes) == np.count_nonzero(~is_lost)
        (before,) = (visit for visit in run.visits if visit.end == first)
        (after,) = (visit for visit in run.visits if visit.start == gap.detected)
        assert not before.complete and not after.complete and before.end_time == gap.start_time
        is_right = abs(duty(tracker) - np.mean(watts[~is_lost] > 0)) < 0.01
        return is_right and not of_kind(run.events, "overdue")

    assert rate(holds) >= 0.9


def test_certainty_fades_with_the_time_passed():
    values = np.r_[visiting([0, 9] * 4), np.full((2000, 1), np.nan)]
    probability = tracked(values, every(1, len(values)))[1].probability[800:]
    assert probability[0] > 0.95 and (np.diff(probability) <= 0).all()
    assert probability[-1] == pytest.approx(0.5, abs=0.01)


def test_another_regime_is_less_surprising_after_an_outage():
    def gain(seed):
        values, times = visiting([0, 9] * 4 + [0], seed=seed)[:801], np.arange(801.0)
        plain = tracked(values, times)[1].log_density[-1]
        return tracked(values, times + 5000 * (times == 800))[1].log_density[-1] - plain

    assert rate(lambda seed: gain(seed) > 1) >= 0.9


@pytest.mark.parametrize("steps", ["jitter", "random", "bursts"])
def test_uneven_streams_seldom_have_gaps(steps):
    def holds(seed):
        generator = np.random.default_rng(seed)
        drawn = {
            "jitter": generator.uniform(0, 2, 5000),
            "random": generator.exponential(1, 5000),
            "bursts": generator.exponential(1, 5000) * np.where(np.arange(5000) % 10, 1, 100),
        }
        return not of_kind(tracked(noise(5000, seed=seed), drawn[steps].cumsum())[1].events, "gap")

    assert rate(holds) >= 0.95


def test_spikes_at_random_times_seldom_pass_for_values_that_held():
    def holds(seed):
        generator = np.random.default_rng(seed)
        values, times = generator.standard_t(2, 3000), generator.lognormal(0, 1.5, 3000).cumsum()
        timed, untimed = (tracked(values, given, max_gap=None)[1] for given in (times, None))
        return timed.events == untimed.events

    assert rate(holds) >= 0.8


def test_a_slower_pace_becomes_the_habit_and_an_outage_does_not():
    slower = np.r_[np.ones(100), np.full(100, 60)].cumsum()
    assert len(of_kind(tracked(noise(200), slower)[1].events, "gap")) == 2
    nightly = np.where(np.arange(500) % 100, 1, 1000).cumsum()
    assert [event.detected for event in tracked(noise(500), nightly)[1].events] == [100, 200, 300, 400]


@pytest.mark.parametrize(
    ("max_gap", "gaps"), [("auto", [60]), ("25s", [30, 60]), (2 * MINUTE, [60]), (None, [])]
)
def test_max_gap(max_gap, gaps):
    steps = np.full(100, 10)
    steps[30], steps[60] = 30, 600
    _, run = tracked(noise(100), START + steps.cumsum(), max_gap=max_gap)
    assert [event.detected for event in run.events] == gaps


def test_max_gap_holds_from_the_first_step():
    tracker, run = tracked(visiting([0, 9] * 4), np.r_[0, 10**6 + np.arange(799)], max_gap=60)
    assert [(event.start, event.elapsed) for event in of_kind(run.events, "gap")] == [(0, 10**6)]
    assert [regime.share for regime in tracker.regimes] == pytest.approx([0.5, 0.5], abs=0.01)


def test_frozen_rows_add_no_time():
    tracker, _ = tracked(visiting([0, 9] * 4), np.arange(800))
    before = [(regime.share, regime.usual_time) for regime in tracker.regimes]
    tracker.update_many(visiting([0, 0, 9, 0]), time=np.arange(400), learn=False)
    assert [(regime.share, regime.usual_time) for regime in tracker.regimes] == before


def test_a_tracker_that_gains_times_converts_what_it_knew():
    tracker, _ = tracked(visiting([0, 0, 0, 9] * 4), None)
    tracker.update_many(visiting([0, 0, 0, 9], seed=1), time=every(60, 400))
    assert [regime.share for regime in tracker.regimes] == pytest.approx([0.75, 0.25], abs=0.01)
    assert [regime.usual_time / MINUTE for regime in tracker.regimes] == pytest.approx([300, 100], abs=2)


def test_a_rebuilt_tracker_keeps_its_times_and_its_habit():
    watts, times = fridge()
    tracker, _ = tracked(watts[:5000], times[:5000])
    header, body = envelopes.unpack(tracker.to_bytes())
    rebuilt = sb.Tracker.from_bytes(envelopes.pack(header | {"model": "another"}, body))
    assert [(one.share, one.usual_time) for one in rebuilt.regimes] == [
        (one.share, one.usual_time) for one in tracker.regimes
    ]
    runs = [one.update_many(watts[7000:], time=times[7000:]) for one in (tracker, rebuilt)]
    assert of_kind(runs[1].events, "gap") == of_kind(runs[0].events, "gap") != []
    assert duty(rebuilt) == pytest.approx(duty(tracker), abs=0.005)


def test_alerts_count_time():
    values = noise(1000)
    values[[300, 700, 710, 730]] = 1e2, 1e3, 1e5, 1e7
    for pieces in (1, 200):
        tracker, alerts = sb.Tracker(), sb.Alerts(threshold=5, quiet="15m", warm_up="10h")
        parts = zip(np.split(values, pieces), np.split(every(60, 1000), pieces), strict=True)
        runs = (tracker.update_many(part, time=times) for part, times in parts)
        assert [alert.row for run in runs for alert in alerts.update(run)] == [700, 730]
    with pytest.raises(sb.InputError, match="the rows have no times"):
        sb.Alerts(quiet="15m").update(sb.Tracker().update_many(values))


@pytest.mark.parametrize("is_plain", [False, True])
@pytest.mark.parametrize("rows", [1, 2, 5, 40])
def test_rows_from_1970_at_boot_end_in_an_outage(rows, is_plain):
    seconds = 60 * np.arange(3000) + START.astype(int) * (np.arange(3000) >= rows)
    tracker, run = tracked(visiting([0, 9] * 15), seconds if is_plain else seconds.astype("M8[s]"))
    assert [event.detected for event in of_kind(run.events, "gap")] == [rows]
    assert [regime.share for regime in tracker.regimes] == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize("rows", [[1], [3], [20, 24, 28, 150], [20, 21, 150]])
def test_wild_stamps_never_become_the_habit(rows):
    times = every(60, 3000)
    times[rows] += 365 * 86_400
    tracker, _ = tracked(visiting([0, 9] * 15), times)
    assert [regime.share for regime in tracker.regimes] == pytest.approx([0.5, 0.5], abs=0.01)


def test_a_leap_is_an_outage_in_a_stream_logged_on_change():
    watts, times = on_change(*fridge())
    row = np.flatnonzero(np.abs(np.diff(watts)) > 50)[-4] + 2  # The row before it has jumped.
    tracker, run = tracked(watts, times + 365 * 86_400 * (np.arange(len(times)) >= row))
    assert [event.detected for event in of_kind(run.events, "gap")] == [row]
    assert duty(tracker) == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    ("times", "gaps"),
    [
        pytest.param((np.datetime64("2000-01") + np.arange(60)).astype("M8[s]"), 0, id="months"),
        pytest.param((np.datetime64("1960") + np.arange(60)).astype("M8[s]"), 0, id="years"),
        pytest.param((np.datetime64("1790") + 10 * np.arange(24)).astype("M8[s]"), 0, id="decades"),
        pytest.param((np.datetime64("1700") + 20 * np.arange(16)).astype("M8[s]"), 2, id="scores of years"),
        pytest.param(np.r_[START - 60, every(31 * 86_400, 59)], 2, id="months after a minute"),
        pytest.param(10**9 * np.arange(60), 0, id="nanoseconds"),
        pytest.param(np.where(np.arange(60) % 10 == 9, 10**8, 10**5).cumsum() + 10**7, 0, id="microseconds"),
    ],
)
def test_long_steps_that_a_stream_makes_by_itself_are_ordinary(times, gaps):
    assert len(of_kind(tracked(noise(len(times)), times)[1].events, "gap")) == gaps
