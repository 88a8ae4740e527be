"""Incidents that no single row gives away, routine that must stay quiet, and the truth of what alerts say."""

import numpy as np
import pytest
from streams import DAY_ROWS as DAY
from streams import noise, rate, traffic

import seenbefore as sb

HOUR = DAY // 24


def followed(values, times=None, channels=None, **settings):
    alerts = sb.Alerts(**settings)
    return alerts.update(sb.Tracker().update_many(values, time=times, channels=channels)), alerts.incidents


@pytest.mark.parametrize("kind", ["held", "fading"])
def test_lost_traffic_alerts_once_before_it_ends_and_its_recovery_is_no_alert(kind):
    def holds(seed):
        values, times = traffic(seed)
        start = (21 + seed % 5) * DAY + (2 if kind == "held" else 10) * HOUR
        end = start + 9 * HOUR
        if kind == "held":
            values[start:end] = values[start - HOUR : start].mean() * (
                1 + 0.04 * noise(end - start, seed=seed)
            )
        else:
            values[start:end] *= np.interp(np.arange(end - start), [0, 4 * HOUR], [1, 0.25])
        alerts, incidents = followed(values, times)
        found = [alert for alert in alerts if start <= alert.row < end + 3 * HOUR]
        ends = [one.end for one in incidents if start <= one.start < end]
        is_true = len(found) == 1 and found[0].channels[0].after < found[0].channels[0].before
        return is_true and found[0].row < end - HOUR and abs(ends[-1] - end) <= HOUR

    assert rate(holds) >= 0.9


def with_jobs(seed):
    """A load with ten minutes of work each night, and a backup each Sunday."""
    _, times = traffic(seed, 49)
    rows = np.arange(len(times))
    is_nightly, is_backup = rows % DAY // 2 == 19, (rows // DAY % 7 == 6) & (rows % DAY // HOUR == 6)
    is_open = (rows // DAY % 7 < 5) & (abs(rows % DAY / HOUR - 13) < 5)
    return 10 + 30 * is_open + 25 * is_nightly + 50 * is_backup + noise(len(rows), seed=seed), times


def test_a_short_job_a_weekly_backup_and_mondays_start_become_routine():
    late = [sum(alert.row > 21 * DAY for alert in followed(*with_jobs(seed))[0]) for seed in range(20)]
    assert np.mean(late) / 4 < 0.2  # A week. The threshold allows that many.


def test_a_backup_that_does_not_run_is_an_incident():
    def holds(seed):
        values, times = with_jobs(seed)
        start = 41 * DAY + 6 * HOUR
        values[start : start + HOUR] -= 50
        return any(start <= alert.row < start + HOUR for alert in followed(values, times)[0])

    assert rate(holds, 10) >= 0.9


def test_channels_that_break_their_relation_alert_though_each_is_in_its_range():
    def holds(seed):
        load = 2 * np.sin(np.arange(6000) / 17) + noise(6000, seed=seed)
        values = np.c_[load, load + 0.1 * noise(6000, seed=seed + 50)]
        values[5000:5040, 1] = 0.5 * values[5000:5040, 1]
        return any(5000 <= alert.row < 5040 for alert in followed(values)[0])

    assert rate(holds, 10) >= 0.9


def test_a_lasting_change_alerts_once_and_closes_as_the_new_normal():
    def holds(seed):
        values = noise(6000, seed=seed) + 12 * (np.arange(6000) >= 3000)
        alerts, incidents = followed(values)
        (incident,) = [one for one in incidents if one.start == 3000]
        found = [alert.row for alert in alerts if 3000 <= alert.row < 4000]
        return found == [3000] and incident.is_new_normal and incident.description.endswith("the new normal")

    assert rate(holds) >= 0.9


def lathe(seed, wear):
    """120 days at five minutes, cutting and idle in turn."""
    rows = np.arange(120 * DAY)
    is_cutting = np.repeat(np.arange(4000) % 2, np.random.default_rng(seed).integers(10, 60, 4000))[rows]
    power = 2 + 9 * is_cutting + 0.3 * noise(len(rows), seed=seed + 1)
    level = np.where(is_cutting, 2 * (1 + wear * rows / len(rows)), 0.3)
    return np.c_[power, level * (1 + 0.1 * noise(len(rows), seed=seed + 2))]


@pytest.mark.parametrize("wear", [0, 1])
def test_vibration_that_doubles_within_a_regime_is_one_drift(wear):
    def holds(seed):
        alerts, _ = followed(lathe(seed, wear), channels=["power", "vibration"])
        drifts = [alert.description for alert in alerts if alert.reason == "drift"]
        return len(drifts) == wear and all(
            one.startswith("drift: vibration has crept from") for one in drifts
        )

    assert rate(holds, 10) >= 0.9


def test_a_fault_in_vibration_is_not_blamed_on_power():
    def holds(seed):
        values = lathe(seed, 0)[:9000]
        start = 8000 + int(np.argmax(np.convolve(values[8000:, 0] > 6, np.ones(20), "valid") == 20))
        values[start : start + 20, 1] *= 2.5
        found = [one for one in followed(values, channels=["power", "vibration"])[0] if one.row >= start]
        return found and found[0].row < start + 20 and found[0].channels[0].channel == "vibration"

    assert rate(holds, 10) >= 0.9


def test_words_have_the_digits_that_tell_a_value_from_its_expectation():
    values = 50 + 0.001 * noise(2000)
    values[1500] = 50.03
    (alert,) = [one for one in followed(values, channels=["hz"])[0] if one.row == 1500]
    assert alert.description == "spike: hz is 50.03, where 50 was expected"


def test_an_alert_gives_the_value_of_its_own_row():
    values, times = traffic(3)
    for day in (15, 18, 23):
        values[day * DAY + 120 : day * DAY + 170] *= np.linspace(1, 0.2, 50)
    alerts, _ = followed(values, times, on=["spike", "shift"])
    assert len(alerts) >= 3 and all(alert.channels[0].after == values[alert.row] for alert in alerts)


def test_a_step_on_day_100_of_daily_data_alerts():
    def holds(seed):
        values = 100 + 3 * noise(200, seed=seed) + 40 * (np.arange(200) >= 100)
        alerts, _ = followed(values, np.datetime64("2024-01-01") + np.arange(200))
        return len(alerts) == 1 and 100 <= alerts[0].row <= 102

    assert rate(holds) >= 0.9
