"""Incidents that come back are recognised, and can be named, muted and shared."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from streams import noise, rate

import seenbefore as sb
from seenbefore.alerts.patterns import MOST_UNNAMED, Signature

CHANNELS = ["requests", "latency", "errors"]
SLOW, STORM = [0, 25, 0], [-15, 0, 30]
TIMES = np.datetime64("2025-03-01T00:00") + np.arange(8000) * np.timedelta64(1, "m")


def host(planted, seed=0):
    values = 100 + noise(8000, 3, seed=seed)
    for start, (rows, move) in planted.items():
        values[start : start + rows] += move
    return values


def run_of(values, tracker=None, first=0):
    times = TIMES[first : first + len(values)]
    return (tracker or sb.Tracker()).update_many(values, time=times, channels=CHANNELS)


def starting(alerts, *rows):
    return [one for one in alerts.incidents if one.start in rows]


def test_each_kind_has_its_own_pattern_and_its_returns_are_counted():
    planted = {1500: (30, SLOW), 3000: (12, STORM), 4400: (50, SLOW), 6000: (20, STORM), 7300: (25, SLOW)}

    def holds(seed):
        alerts = sb.Alerts()
        alerts.update(run_of(host(planted, seed)))
        found = starting(alerts, *planted)
        ends = all(0 <= one.end - one.start - planted[one.start][0] <= 15 for one in found)
        kinds = [one.pattern == found[0].pattern for one in found]
        return (
            ends
            and kinds == [True, False] * 2 + [True]
            and [one.seen_before for one in found] == [0, 0, 1, 1, 2]
        )

    assert rate(holds) >= 0.9


def test_an_alert_says_its_name_and_when_it_was_last_seen():
    values = host({1500: (30, SLOW), 3000: (30, SLOW), 7000: (30, SLOW)})
    tracker, alerts = sb.Tracker(), sb.Alerts()
    alerts.update(run_of(values[:5000], tracker))
    alerts.name(starting(alerts, 1500)[0].pattern, "db failover")
    (alert,) = [one for one in alerts.update(run_of(values[5000:], tracker, 5000)) if one.row == 7000]
    assert alert.description.endswith("; db failover, seen 2 times before, last on 3 March")
    assert [one.name for one in starting(alerts, 1500, 3000, 7000)] == ["db failover"] * 3


def test_a_muted_pattern_is_recorded_and_alerts_only_when_it_is_far_worse():
    values = host({1500: (30, SLOW), 3000: (30, SLOW), 4500: (20, STORM), 6000: (30, [0, 110, 0])})
    tracker, alerts = sb.Tracker(), sb.Alerts()
    alerts.update(run_of(values[:2000], tracker))
    alerts.mute(starting(alerts, 1500)[0].pattern)
    rows = [alert.row for alert in alerts.update(run_of(values[2000:], tracker, 2000))]
    assert [row for row in rows if row // 100 in (30, 45, 60)] == [4500, 6000]
    assert [one.is_muted for one in starting(alerts, 3000, 4500, 6000)] == [True, False, False]


def test_hosts_that_share_patterns_know_each_others():
    patterns = sb.Patterns()
    first, second = sb.Alerts(patterns=patterns), sb.Alerts(patterns=patterns)
    first.update(run_of(host({1500: (30, SLOW)})))
    patterns.name(starting(first, 1500)[0].pattern, "db failover")
    second.update(run_of(3 * host({4000: (20, SLOW)}, seed=1)))
    assert [(one.name, one.seen_before) for one in starting(second, 4000)] == [("db failover", 1)]


def test_patterns_are_bounded_and_keep_those_with_names():
    patterns = sb.Patterns()
    for index in range(200):
        pattern, _ = patterns.match(Signature({f"x{index}": 1.0}, 5, 5), None, is_over=True)
        patterns.name(pattern.id, "first" if index == 0 else None)
    assert len(patterns) == MOST_UNNAMED + 1 and patterns[0].name == "first" and 199 in patterns


@pytest.mark.parametrize(("pattern", "name"), [(7, "a"), ("0", "a"), (0, " "), (0, 3)])
def test_an_unknown_pattern_or_an_empty_name_is_refused(pattern, name):
    alerts = sb.Alerts()
    alerts.update(run_of(host({1500: (30, SLOW)})[:2000]))
    with pytest.raises(sb.InputError, match="pattern"):
        alerts.name(pattern, name)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 8000) | st.integers(1498, 1545) | st.integers(4990, 5110), max_size=8))
def test_any_split_and_resuming_give_the_same_incidents(cuts):
    values = host({1500: (30, SLOW), 3000: (400, STORM), 6000: (2, SLOW), 7990: (10, SLOW)})
    values[5000:5100, 0] = np.nan
    whole, tracker, saved, alerts = sb.Alerts(), sb.Tracker(), sb.Alerts().to_json(), sb.Alerts()
    whole.update(run_of(values))
    for first, end in zip([0, *sorted(cuts)], [*sorted(cuts), 8000], strict=True):
        alerts = sb.Alerts()
        alerts.resume(saved)
        alerts.update(run_of(values[first:end], tracker, first))
        saved = json.loads(json.dumps(alerts.to_json(), allow_nan=False))
    assert len(whole.incidents) >= 5 and whole.incidents[-1].end is None
    assert json.dumps(alerts.to_json()) == json.dumps(whole.to_json())


@pytest.mark.parametrize("cuts", [[], [2000], [2001, 2020], [2048], [2049], range(1990, 2320)])
@pytest.mark.parametrize(("reason", "value"), [("missing", np.nan), ("stuck", 100.0)])
def test_a_fault_starts_at_its_first_row_however_the_stream_is_split(reason, value, cuts):
    values = host({})[:2400]
    values[1990, 1] = values[2000:2100, 1] = values[2103:2300, 1] = value
    values[2010:2013, 1] = np.nan
    tracker, alerts, raised = sb.Tracker(), sb.Alerts(), []
    for first, end in zip([0, *cuts], [*cuts, 2400], strict=True):
        saved, alerts = json.dumps(alerts.to_json(), allow_nan=False), sb.Alerts(on=reason)
        alerts.resume(json.loads(saved))
        raised += alerts.update(run_of(values[first:end], tracker, first))
    found = [one for one in alerts.incidents if one.reason == reason]
    assert [(one.start, one.end) for one in found] == [(2000, 2100), (2103, 2300)]
    assert [one.start_time for one in found] == TIMES[[2000, 2103]].tolist()
    assert [(one.row, one.incident.start) for one in raised] == [(2048, 2000), (2200, 2103)]


def test_a_fault_starts_no_earlier_than_the_rows_that_the_alerts_have_followed():
    values = host({2000: (500, [np.nan, 0, 0])})
    tracker, alerts = sb.Tracker(), sb.Alerts(on="missing")
    alerts.update(run_of(values[:1000], tracker))
    run_of(values[1000:2020], tracker, 1000)
    (alert,) = alerts.update(run_of(values[2020:], tracker, 2020))
    assert (alert.incident.start, alert.incident.start_time) == (2020, TIMES[2020].item())
