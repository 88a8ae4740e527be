"""Incidents that the default alerts must catch, and streams on which they must stay quiet."""

import numpy as np
import pytest
from streams import DAY_ROWS as DAY
from streams import noise, rate, traffic

import seenbefore as sb


def alerts_of(values, frozen_from=None, times=None):
    """With `frozen_from`, the alerts begin only there, as they do for a state that was learned earlier."""
    tracker = sb.Tracker()
    if frozen_from is None:
        return sb.Alerts().update(tracker.update_many(values, time=times))
    tracker.update_many(values[:frozen_from])
    return sb.Alerts().update(tracker.update_many(values[frozen_from:], learn=False))


def within(alerts, start, rows, reason=None):
    return [one for one in alerts if start <= one.row <= start + rows and reason in (None, one.reason)]


@pytest.mark.parametrize("frozen_from", [None, 1000])
@pytest.mark.parametrize("others", [0, 3])
def test_an_error_count_that_was_always_zero(frozen_from, others):
    rows = np.c_[noise(2000, others), np.zeros(2000)]
    rows[1500:, -1] = 1e6
    (alert,) = within(alerts_of(rows, frozen_from), 1500, 0, "spike")
    assert alert.channels[0][:3] == (f"x{others}", 0, 1e6)


def test_traffic_halved_for_an_afternoon():
    def holds(seed):
        values, times = traffic(seed)
        start = (21 + seed % 5) * DAY + 156
        values[start : start + 48] /= 2
        found = within(alerts_of(values, times=times), start, 5)
        return found and 1.6 < found[0].channels[0].before / found[0].channels[0].after < 2.4

    assert rate(holds) >= 0.9


@pytest.mark.parametrize("left", [0, 0.02])
def test_each_of_four_outages(left):
    def holds(seed):
        values, times = traffic(seed)
        starts = np.array([15, 18, 23, 29]) * DAY + np.random.default_rng(seed).integers(100, 230, 4)
        for start in starts:
            values[start : start + 24] *= left
        alerts = alerts_of(values, times=times)
        return all(within(alerts, start, 5) for start in starts)

    assert rate(holds) >= 0.9


@pytest.mark.parametrize("blip", [8, 100, 1e4])
def test_a_blip_does_not_swallow_a_lasting_shift(blip):
    def holds(seed):
        values = noise(2500, seed=seed)
        values[2000] += blip
        values[2040:] += 100
        alerts = alerts_of(values)
        return len(within(alerts, 2000, 39)) == 1 and within(alerts, 2040, 4)

    assert rate(holds) >= 0.9


@pytest.mark.parametrize("frozen_from", [None, 1500, 2000])
@pytest.mark.parametrize("others", [0, 9])
@pytest.mark.parametrize("reason", ["missing", "stuck"])
def test_a_dead_or_stuck_channel_is_named_once(frozen_from, others, reason):
    rows = noise(3000, others + 1)
    rows[2000:, -1] = np.nan if reason == "missing" else rows[1999, -1]
    (alert,) = [one for one in alerts_of(rows, frozen_from) if one.reason in ("missing", "stuck")]
    assert alert.reason == reason and 2000 < alert.row < 2070
    assert alert.description == f"{reason}: x{others}"


@pytest.mark.parametrize("period", [50, DAY])
@pytest.mark.parametrize("left", [0, 0.05])
def test_a_frozen_cycle(period, left):
    """If noise goes on, it is not stuck but in a new regime, which the labels take about a cycle to tell."""

    def holds(seed):
        rows, start = np.arange(6000), 4000 + 37 * seed
        values = np.sin(2 * np.pi * np.minimum(rows, start) / period)
        values += np.where(rows < start, 0.05, left) * noise(6000, seed=seed)
        return within(alerts_of(values), start, max(1.25 * period, 100) if left else 100)

    assert rate(holds, 10) >= 0.8


def test_a_flickering_thermometer_hides_no_spike():
    caught, others = [], []
    for seed in range(5):
        values, spikes = np.round(20.3 + 0.2 * noise(21_000, seed=seed)), np.arange(1, 21) * 1000
        values[spikes] += np.random.default_rng(seed).integers(8, 16, 20)
        rows = [alert.row for alert in alerts_of(values)]
        caught.append(np.isin(spikes, rows).mean())
        others.append(np.count_nonzero(~np.isin(rows, spikes)))
    assert np.mean(caught) >= 0.85 and np.mean(others) <= 3


def washer(seed):
    """Idle at zero for anything up to days, between washes."""
    random = np.random.default_rng(seed)
    idle = random.lognormal(6.5, 1, 40).astype(int) + 100
    return np.concatenate([np.r_[np.zeros(rows), random.normal(300, 20, 100)] for rows in idle])


def test_an_idle_machine_is_neither_stuck_nor_overdue():
    found = [[alert.reason for alert in alerts_of(washer(seed))] for seed in range(10)]
    assert np.mean([reasons.count("stuck") + reasons.count("overdue") for reasons in found]) <= 0.5


def test_a_machines_cycle_becomes_routine_unless_it_is_named():
    def late_alerts(seed, name):
        random = np.random.default_rng(seed)
        washes = [
            np.r_[np.zeros(rows), random.normal(300, 20, 300)] for rows in random.integers(5000, 9000, 30)
        ]
        tracker, alerts = sb.Tracker(), sb.Alerts()
        alerts.update(tracker.update_many(np.concatenate(washes[:20])))
        for pattern in alerts.patterns:
            alerts.name(pattern, name)
        return len(alerts.update(tracker.update_many(np.concatenate(washes[20:]))))

    assert np.mean([late_alerts(seed, None) for seed in range(4)]) < 1
    assert np.mean([late_alerts(seed, "wash") for seed in range(4)]) > 5


def test_a_machine_that_idles_can_still_stick_while_it_runs():
    def holds(seed):
        values = washer(seed)
        return within(alerts_of(np.r_[values, np.full(200, values[-1])]), len(values), 100, "stuck")

    assert rate(holds, 10) == 1


def test_slow_and_stepwise_channels_soon_stop_alerting():
    rows = noise(30_000, 3)
    rows[np.arange(len(rows)) % 200 > 0, 1] = np.nan
    rows[:, 2] = rows[::600, 2].repeat(600)
    assert all(alert.row < 4000 for alert in alerts_of(rows) if alert.reason in ("missing", "stuck"))


@pytest.mark.parametrize("width", [1, 8])
def test_noise_raises_about_as_many_alerts_as_the_threshold_says(width):
    assert np.mean([len(alerts_of(noise(20_500, width, seed=seed))) for seed in range(20)]) < 4  # It says 2.


def test_many_channels_with_heavy_tails_raise_no_more_than_a_few():
    def count(seed):
        rows = np.random.default_rng(seed).standard_t(3, (10_000, 100))
        return len(sb.Alerts().update(sb.Tracker(covariance="diag", lags=0, timescale=1).update_many(rows)))

    assert np.mean([count(seed) for seed in range(4)]) < 10
