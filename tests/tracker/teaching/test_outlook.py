"""The rest of a visit, and what it does to forecasts."""

import datetime

import numpy as np
import pytest
from streams import noise, rate, visiting

import seenbefore as sb
from seenbefore.forecast.durations import Chain, Lengths


def cycles(lengths, seed=0):
    """Off and on in turn."""
    return np.repeat(np.arange(len(lengths)) % 2 * 100.0, lengths) + noise(sum(lengths), seed=seed)


@pytest.mark.parametrize("shape", [1, 4, 50])
def test_the_range_covers_the_end_as_often_as_it_says(shape):
    covered = []
    for seed in range(30):
        generator, tracker = np.random.default_rng(seed), sb.Tracker(timescale=1)
        lengths = 15 + generator.gamma(shape, 100 / shape, 40).astype(int)
        rows, ends = cycles(lengths, seed), lengths.cumsum()
        for stop in np.sort(generator.choice(np.arange(ends[15], ends[-1]), 15, replace=False)):
            tracker.update_many(rows[tracker.rows : stop + 1])
            low, high = tracker.outlook().remaining_range or (0, 0)
            covered.append(low <= ends[ends > stop][0] - stop <= high)
    assert 0.68 < np.mean(covered) < 0.9


def test_it_counts_down_in_rows_and_in_time_and_survives_saving(reopened):
    rows, tracker = cycles([200, 100] * 8)[:-60], sb.Tracker(timescale=1)
    tracker.update_many(rows, time=np.datetime64("2024-01-01T00:00") + np.arange(len(rows)))
    tracker.name(1, "on")
    before, outlook = tracker.to_bytes(), reopened(tracker).outlook()
    assert (outlook.regime, outlook.name, outlook.following) == (1, "on", {0: 1})
    assert outlook.remaining == pytest.approx(61, abs=1)
    assert outlook.remaining_time / datetime.timedelta(minutes=1) == pytest.approx(61, abs=1)
    assert outlook.remaining_time_range[0] < outlook.remaining_time < outlook.remaining_time_range[1]
    assert tracker.outlook(0.99).remaining_range[1] > outlook.remaining_range[1]
    assert tracker.to_bytes() == before


def test_one_freak_visit_moves_it_little():
    tracker = sb.Tracker(timescale=1)
    tracker.update_many(cycles([200, 100] * 6 + [200, 3000, 200, 10]))
    assert tracker.outlook().remaining_range == pytest.approx((91, 91), abs=15)


def test_an_overdue_visit_still_has_a_rest():
    tracker = sb.Tracker(timescale=1)
    tracker.update_many(cycles([200, 100] * 15 + [5000]))
    low, high = tracker.outlook().remaining_range
    assert 0 < low < high < np.inf


def test_after_a_restart_the_visit_may_be_at_any_stage():
    tracker = sb.Tracker(timescale=1)
    tracker.update_many(cycles([200, 100] * 8))
    tracker.restart()
    tracker.update_many(noise(20))
    assert tracker.outlook().remaining_range == pytest.approx((18, 162), abs=3)


def test_a_first_visit_has_no_outlook_and_no_row_is_refused():
    tracker = sb.Tracker()
    with pytest.raises(sb.InputError, match="rows first"):
        tracker.outlook()
    tracker.update_many(visiting([0]))
    assert tracker.outlook() == sb.Outlook(0, None, None, None, None, None, {})
    with pytest.raises(sb.InputError, match="between 0 and 1"):
        tracker.outlook(80)


def test_the_chain_agrees_with_a_simulation_of_it():
    lengths = [Lengths(1000, 60.0, 15.0**2, 1.0), Lengths(1000, 30.0, 5.0**2, 1.0)]
    staying, later = Chain([0, 1], np.array([[0, 9], [9, 0]]), lengths, 0, 0.0, False).occupancy(
        np.arange(1.0, 300)
    )
    spreads = np.sqrt(np.log1p([1 / 16, 1 / 36] * 10))
    draws = np.random.default_rng(0).standard_t(4, (4000, 20)) * 1.5**0.5
    ends = ([60, 30] * 10 * np.exp(spreads * draws - spreads**2 / 2)).cumsum(axis=1)
    simulated = [np.mean((ends <= row).sum(axis=1) % 2) for row in range(1, 300)]
    np.testing.assert_allclose(later[:, 1], simulated, atol=0.05)
    np.testing.assert_allclose(staying + later.sum(axis=1), 1)


def test_the_forecast_knows_a_visit_that_has_just_begun_from_one_that_is_about_to_end():
    def holds(seed):
        lengths = (np.array([200, 100] * 10) + 5 * noise(20, seed=seed)).astype(int)
        rows, tracker, chances = cycles(lengths, seed), sb.Tracker(), []
        for age in (15, 80):
            tracker.update_many(rows[tracker.rows : lengths[:-1].sum() + age])
            chances.append(np.mean(tracker.forecast(50).sample(1000, seed=0) > 50))
        return chances[0] > 0.85 and chances[1] < 0.2

    assert rate(holds) >= 0.9


def test_a_path_follows_the_cycle_and_ends_as_one_forecast_does():
    rows, tracker = cycles([200, 100] * 11), sb.Tracker(timescale=1)
    tracker.update_many(rows[:2950])
    path = tracker.forecast_many(300, [0.5])
    assert np.mean((path["x0_q0.5"].to_numpy() > 50) == (rows[2950:3250] > 50)) > 0.9
    assert tracker.forecast(120).mean[0] == pytest.approx(path["x0_mean"][119])
