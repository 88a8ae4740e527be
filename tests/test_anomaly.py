"""The anomaly score, as rates over seeds."""

import numpy as np
import pytest
from streams import autoregressive, noise, rate, visiting

import seenbefore as sb


def track(rows):
    return sb.Tracker().update_many(rows)


@pytest.mark.parametrize("make", [noise, autoregressive])
@pytest.mark.parametrize("at", [500, 5000])
def test_a_lone_spike_is_flagged_and_harmless(make, at):
    def holds(seed):
        clean = make(at + 200, seed=seed)
        spiked = clean.copy()
        spiked[at] += 50 * clean.std()
        before, after = track(clean), track(spiked)
        loss = (before.log_density - after.log_density)[at + 1 : at + 101].mean()
        return after.events == before.events and np.nanargmax(after.anomaly) == at and loss < 0.05

    assert rate(holds, 10) >= 0.8


def test_the_first_rows_of_new_regimes_do_not_make_a_later_spike_look_common():
    def holds(seed):
        rows = visiting([0, 30, 0, 30, 15, 0], 300, seed=seed)
        rows[1650] = 22
        return track(rows).anomaly[1650] > 3

    assert rate(holds) >= 0.8


def test_a_glitch_within_a_smooth_channels_range_is_flagged():
    def holds(seed):
        values = np.sin(np.arange(5000) / 50) + 0.01 * noise(5000, seed=seed)
        values[4000] *= 0.5
        return track(values).anomaly[4000] > 3

    assert rate(holds, 10) >= 0.8


@pytest.mark.parametrize("width", [1, 4])
def test_anomaly_is_calibrated_and_routine_returns_are_not_anomalous(width):
    anomaly = np.array([track(visiting([0, 5, 10, 5] * 25, 200, width, seed)).anomaly for seed in range(5)])
    place = np.arange(anomaly.shape[1]) % 200
    assert 0.005 < np.mean(anomaly[:, place > 10] > 2) < 0.02
    assert 0.0003 < np.mean(anomaly[:, place > 10] > 3) < 0.002
    assert anomaly[:, place == 0][:, 10:].mean() < 0.7


def test_without_learning_a_lasting_fault_stays_anomalous():
    lowest, afterwards = [], []
    for seed in range(10):
        tracker = sb.Tracker()
        tracker.update_many(visiting([0, 5, 0], 300, width=2, seed=seed))
        before, usual = tracker.regimes, tracker.forecast(10_000).mean
        run = tracker.update_many(noise(1000, 2, seed=seed + 100) + np.array([12, 0]), learn=False)
        assert all(event.kind != "new" for event in run.events)
        for old, new in zip(before, tracker.regimes, strict=True):
            np.testing.assert_array_equal(
                [old.rows, old.visits, *old.mean], [new.rows, new.visits, *new.mean]
            )
        np.testing.assert_allclose(tracker.forecast(10_000).mean, usual, atol=0.05)
        lowest.append(run.anomaly.min())
        afterwards.append(np.median(tracker.update_many(noise(200, 2, seed=seed + 200), learn=False).anomaly))
    assert np.mean(lowest) > 2.5
    assert np.mean(afterwards) < 0.5
