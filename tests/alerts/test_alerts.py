import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seenbefore as sb
from seenbefore.simulate import recurring


def eventful():
    """Off and on in turn, with a spike, a run that goes on too long, and a level never seen before."""
    levels = np.tile(np.repeat([0.0, 20.0], [80, 40]), 25)
    levels[2000:2280] = 20
    levels[2700:] = -30
    values = np.random.default_rng(0).normal(size=(len(levels), 2))
    values[:, 0] += levels
    values[[1000, 1030], 1] = 40, 35
    values[990:995, 0] = np.nan
    values[1400:1500, 1] = np.nan
    values[2850:2950, 1] = 0.5
    return values


def alerts_of(values, **settings):
    run = sb.Tracker().update_many(values, channels=["power", "heat"], time=np.arange(len(values)) * 10)
    return sb.Alerts(**settings).update(run)


def test_a_spike_names_its_time_and_channel_and_is_followed_by_quiet():
    (alert,) = [alert for alert in alerts_of(eventful()) if 1000 <= alert.row <= 1100]
    assert (alert.reason, alert.row, alert.time) == ("spike", 1000, 10_000)
    assert (alert.channels[0].channel, alert.channels[0].after) == ("heat", 40)
    assert abs(alert.channels[0].before) < 1
    assert 1030 in [alert.row for alert in alerts_of(eventful(), quiet=29)]
    assert 1030 not in [alert.row for alert in alerts_of(eventful(), quiet=30)]


def test_the_other_reasons_need_no_spike():
    missing, overdue, new, stuck = alerts_of(eventful(), threshold=1000)
    assert (missing.reason, stuck.reason) == ("missing", "stuck")
    assert overdue.reason == "overdue" and 2040 < overdue.row < 2200
    assert new.reason == "new regime" and 2700 <= new.row < 2800
    assert new.channels[0].channel == "power"


def test_a_clearly_worse_spike_breaks_the_quiet_period_and_a_like_one_does_not():
    def rows_after(second):
        values = np.random.default_rng(0).normal(size=2200)
        values[[2000, 2050]] = 7, second
        return [
            alert.row for alert in sb.Alerts().update(sb.Tracker().update_many(values)) if alert.row >= 2000
        ]

    assert rows_after(7.5) == [2000] and rows_after(300) == [2000, 2050]


@pytest.mark.parametrize("on", ["spike", ["missing"], ("stuck", "overdue"), {"new regime"}])
def test_on_chooses_the_reasons(on):
    assert {alert.reason for alert in alerts_of(eventful(), on=on)} == (
        {on} if isinstance(on, str) else set(on)
    )


def test_a_new_regime_soon_after_another_alerts_only_if_asked_for():
    values = np.random.default_rng(0).normal(size=(3600, 2))
    values[:, 0] += np.repeat([0, 20, 40], [3000, 300, 300])
    assert [alert.row // 100 for alert in alerts_of(values, threshold=1000)] == [30]
    assert [alert.row // 100 for alert in alerts_of(values, on="new regime")] == [30, 33]


def test_entering_a_named_regime_alerts_each_time_whatever_came_just_before():
    values = np.tile(np.repeat([0.0, 20.0], [200, 100]), 8) + np.random.default_rng(0).normal(size=2400)
    values[1990] = -50
    tracker = sb.Tracker()
    tracker.update_many(values[:1500])
    tracker.name([regime.id for regime in tracker.regimes if regime.mean[0] > 10], "outage")
    found = sb.Alerts(on=["spike", "enter:outage"]).update(tracker.update_many(values[1500:]))
    entries = [alert for alert in found if alert.reason == "enter:outage"]
    assert [(alert.row // 10, alert.name) for alert in entries] == [
        (row, "outage") for row in (170, 200, 230)
    ]
    assert 1990 in [alert.row for alert in found]


def test_a_gap_alerts_only_if_asked_for():
    run = sb.Tracker().update_many(np.random.default_rng(0).normal(size=1000), time=np.r_[:800, 5000:5200])
    assert [alert.row for alert in sb.Alerts(on="gap").update(run)] == [800]
    assert "gap" not in [alert.reason for alert in sb.Alerts().update(run)]


def test_channels_that_fail_together_share_an_alert():
    values = np.random.default_rng(0).normal(size=(1000, 40))
    values[800:, 1:] = np.nan
    (alert,) = sb.Alerts(on="missing").update(sb.Tracker().update_many(values))
    assert [(move.channel, move.before) for move in alert.channels] == [
        (f"x{at}", values[799, at]) for at in range(1, 40)
    ]


def test_alerts_pickled_by_the_first_release_keep_their_quiet_period():
    alerts = sb.Alerts.__new__(sb.Alerts)
    settings = {"threshold": 3.5, "quiet": 100, "warm_up": 500}
    alerts.__setstate__(settings | {"_last_alert": 950, "_baseline": np.zeros((32, 2))})
    rows = [
        alert.row for alert in pickle.loads(pickle.dumps(alerts)).update(sb.Tracker().update_many(eventful()))
    ]
    assert rows and min(rows) > 1050


def test_nothing_is_raised_during_the_warm_up():
    assert alerts_of(eventful(), warm_up=1000)[0].row == 1000
    assert alerts_of(eventful(), warm_up=1001)[0].row > 1000


def test_routine_returns_raise_few_alerts():
    assert len(alerts_of(recurring(50_000).values)) < 50  # Of 250 changes.


def test_a_lasting_fault_alerts_once_and_stays_open_while_nothing_is_learned():
    values = np.random.default_rng(0).normal(size=(1600, 3))
    values[1000:, 2] += 30
    tracker, alerts = sb.Tracker(), sb.Alerts()
    alerts.update(tracker.update_many(values[:1000]))
    found = alerts.update(tracker.update_many(values[1000:], learn=False))
    assert [(alert.row, alert.channels[0].channel) for alert in found] == [(1000, "x2")]
    assert [(one.start, one.end) for one in alerts.open_incidents] == [(1000, None)]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 3000) | st.integers(995, 1015), max_size=8), st.sampled_from([1.0, 3.5]))
def test_any_split_and_resuming_give_the_same_alerts(cuts, threshold):
    tracker, found, place = sb.Tracker(), [], sb.Alerts().to_json()
    for part in np.split(eventful(), sorted(cuts)):
        alerts = sb.Alerts(threshold=threshold)
        alerts.resume(json.loads(json.dumps(place, allow_nan=False)))
        found += alerts.update(tracker.update_many(part))
        place = alerts.to_json()
    assert found == sb.Alerts(threshold=threshold).update(sb.Tracker().update_many(eventful()))


@pytest.mark.parametrize(
    "bad",
    [{"threshold": 0}, {"threshold": np.nan}, {"quiet": -1}, {"warm_up": 1.5}]
    + [{"on": on} for on in ([], ["spikes"], "enter: ", 3, [["spike"]])],
)
def test_bad_settings(bad):
    with pytest.raises(sb.InputError):
        sb.Alerts(**bad)


def test_with_inputs_a_new_regime_is_told_in_the_rows_own_values():
    random = np.random.default_rng(0)
    load = 50 + 40 * np.sin(np.arange(3200) / 9) + random.normal(0, 5, 3200)
    heat = 100 + 3 * load + random.normal(size=3200) + 25 * (np.arange(3200) >= 3000)
    run = sb.Tracker(inputs=["load"]).update_many(np.c_[load, heat], channels=["load", "heat"])
    (alert,) = sb.Alerts(on="new regime").update(run)
    assert alert.channels[0].after == heat[alert.row]
    assert alert.channels[0].before == pytest.approx(100 + 3 * load[alert.row], abs=5)
