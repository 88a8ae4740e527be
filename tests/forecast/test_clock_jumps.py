"""Seasonal forecasts from a seasonal history whose clock has jumped."""

import numpy as np
import pytest
from seasonal import band, course, office

import seenbefore as sb

HOUR, DAY = 3600, 86_400


def miss(step, since, length, shift, seeds=3):
    """The next day's error, when `length` rows are stamped `shift` seconds off, from `since` rows ago."""
    misses = []
    for seed in range(seeds):
        (values, times), ahead = office(seed, 32 + seed, step), DAY // step
        given, tracker = times[:-ahead].copy(), sb.Tracker()
        given[-since:][:length] += shift
        tracker.update_many(values[:-ahead], time=given)
        misses.append(np.abs(band(tracker, ahead)[1] - course(times[-ahead:])).mean())
    return np.mean(misses)


@pytest.mark.slow
@pytest.mark.parametrize("step", [300, 900])
@pytest.mark.parametrize("hours", [14, 60, 300])
@pytest.mark.parametrize("shift", [-2 * HOUR, -7 * HOUR, -365 * DAY, -9000 * DAY - 5000, 3000 * DAY + 5000])
def test_the_seasons_go_on_when_the_clock_is_set(step, hours, shift):
    assert miss(step, hours * HOUR // step, None, shift) < 0.7


@pytest.mark.slow
@pytest.mark.parametrize(("since", "length"), [(1, 1), (2, 1), (50, 1), (50, 5), (300, 200), (10**6, 5)])
@pytest.mark.parametrize("shift", [-19_700 * DAY, -5 * HOUR, 90 * DAY, 27_000 * DAY])
def test_a_clock_that_is_wrong_for_a_while_leaves_no_mark(since, length, shift):
    assert miss(900, since, length, shift) < 0.7


def test_an_older_recording_keeps_to_its_own_clock():
    (values, times), tracker = office(0, 70), sb.Tracker()
    tracker.update_many(values[700:1600], time=times[700:1600])
    tracker.restart()
    tracker.update_many(values[5:96], time=times[5:96])
    assert np.abs(band(tracker, 72)[1] - course(times[96:168])).mean() < 1
