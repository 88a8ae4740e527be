"""The anomaly score, as rates over seeds."""

import copy

import envelopes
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
        is_over = np.median(after.anomaly[at + 10 : at + 50]) < 1
        return after.events == before.events and np.nanargmax(after.anomaly) == at and loss < 0.05 and is_over

    assert rate(holds, 10) >= 0.8


def test_a_value_between_the_regimes_is_flagged_though_larger_steps_are_routine():
    def holds(seed):
        rows = visiting([0, 30, 0, 30, 15, 0] * 3, 300, seed=seed)
        rows[5250] = 22.5
        return track(rows).anomaly[5250] > 4

    assert rate(holds) >= 0.8


def test_a_glitch_within_a_smooth_channels_range_is_flagged_beside_a_bursty_one():
    def holds(seed):
        values = np.sin(np.arange(5000) / 50) + 0.01 * noise(5000, seed=seed)
        values[4000] *= 0.5
        return track(np.c_[np.exp(2 * noise(5000, seed=seed + 50)), values]).anomaly[4000] > 4

    assert rate(holds, 10) >= 0.9


def test_a_lasting_shift_is_flagged_though_no_row_of_it_is_odd():
    def holds(seed):
        values = noise(3100, seed=seed)
        values[3000:] = (values[3000:] + 2).clip(None, 2.5)
        return track(values).anomaly[3000:].max() > 3

    assert rate(holds) >= 0.85


@pytest.mark.parametrize("width", [8, 200])
def test_one_channel_of_many_is_found_and_named(width):
    def holds(seed):
        rows, channel = noise(2600, width, seed=seed), width - 1 - seed
        rows[2500, channel] = 12
        run = sb.Tracker(covariance="diag", lags=0, timescale=1).update_many(rows)
        (found,) = [one for one in run.explanations if one.row == 2500]
        is_explained = (found.channel, found.value) == (f"x{channel}", 12) and abs(found.expected) < 2
        return run.anomaly[2500] > 4 and is_explained and 6 < found.size < 16

    assert rate(holds, 5) == 1


def test_every_high_row_is_explained_and_no_other():
    tracker = sb.Tracker()
    tracker.update_many(noise(100, 3))
    run = tracker.update_many(noise(20_000, 3, seed=1))
    high = run.first_row + np.flatnonzero(run.anomaly >= 2)
    assert len(high) > 100 and [one.row for one in run.explanations] == high.tolist()


QUIET = {
    "gaussian": lambda random, rows: random.normal(size=rows),
    "wide": lambda random, rows: random.normal(size=(rows, 12)),
    "heavy tails": lambda random, rows: random.standard_t(2, rows),
    "lognormal": lambda random, rows: random.lognormal(0, 1.5, rows),
    "mostly zero": lambda random, rows: random.exponential(size=rows) * (random.random(rows) < 0.05),
    "held": lambda random, rows: random.normal(size=rows // 10).repeat(10),
    "with gaps": lambda random, rows: np.where(
        random.random((rows, 2)) < 0.3, np.nan, random.normal(size=(rows, 2))
    ),
}


@pytest.mark.parametrize("family", QUIET)
def test_the_score_is_a_frequency(family):
    anomaly = np.array(
        [track(QUIET[family](np.random.default_rng(seed), 50_000)).anomaly for seed in range(4)]
    )
    anomaly = anomaly[~np.isnan(anomaly)]
    for level in (1, 2, 3):
        assert 0.3 < np.mean(anomaly > level) * 10**level < 1.6
    assert np.mean(anomaly > 3.5) < 7e-4


def test_a_return_is_as_odd_as_it_is_rare():
    def returns(length):
        anomaly = np.array([track(visiting([0, 20] * 50, length, seed=seed)).anomaly for seed in range(5)])
        return np.median(anomaly[:, 60 * length :: length])

    assert 1 < returns(10) + 0.5 < returns(600) < 3


def test_units_make_no_difference():
    rows = np.c_[autoregressive(5000), np.exp(noise(5000, seed=1))]
    expected = track(rows).anomaly
    for moved in (rows * [2.0**-200, 2.0**200], 1e4 - rows):
        assert np.mean(np.abs(track(moved).anomaly - expected) < 1e-3) > 0.99


@pytest.mark.parametrize("at", [0, 1, 5, 10, 11, 1000])
def test_an_error_code_does_not_blind_it(at):
    def holds(seed):
        values = 20 + noise(4001, seed=seed)
        values[at], values[4000] = 3.4e38, 30
        return track(values).anomaly[4000] > 4

    assert rate(holds, 10) >= 0.9


def test_a_constant_channel_that_begins_to_vary_is_soon_ordinary():
    anomaly = np.array([track(np.r_[np.zeros(3000), noise(3000, seed=seed)]).anomaly for seed in range(10)])
    assert (anomaly[:, 3000] > 4).all() and np.mean(anomaly[:, 4000:] > 4) < 0.002


def test_the_step_over_a_break_is_not_odd():
    def scores(seed):
        values = np.sin(np.arange(8000) / 50) + 0.01 * noise(8000, seed=seed)
        emptied, tracker = values.copy(), sb.Tracker()
        emptied[7000:7100] = np.nan
        timed = sb.Tracker().update_many(np.delete(values, np.s_[7000:7100]), time=np.r_[:7000, 7100:8000])
        tracker.update_many(values[:7000])
        tracker.restart()
        beside = track(np.c_[emptied, noise(8000, seed=seed + 50)])
        return timed.anomaly[7000], beside.anomaly[7100], tracker.update_many(values[7100:]).anomaly[0]

    assert np.max([scores(seed) for seed in range(5)]) < 4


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


def test_without_learning_healthy_rows_stay_ordinary():
    def share(seed):
        tracker = sb.Tracker()
        tracker.update_many(noise(2000, 4, seed=seed))
        return np.mean(tracker.update_many(noise(20_000, 4, seed=seed + 50), learn=False).anomaly > 4)

    assert np.mean([share(seed) for seed in range(10)]) < 2e-4


def test_a_tracker_rebuilt_from_what_it_learned_scores_alike():
    tracker, later = sb.Tracker(), np.exp(noise(3000, 10, seed=1))
    tracker.update_many(np.exp(noise(5000, 10)))
    header, body = envelopes.unpack(tracker.to_bytes())
    rebuilt = sb.Tracker.from_bytes(envelopes.pack(header | {"model": "another"}, body))
    exact, found = (copy.copy(one).update_many(later, learn=False).anomaly for one in (tracker, rebuilt))
    assert np.mean(np.abs(found - exact)[200:] < 0.1) > 0.95


@pytest.mark.parametrize("width", [2, 7, 11])
def test_channels_that_never_move_are_never_odd(width):
    scores = sb.Tracker().update_many(np.ones((6000, width))).anomaly
    assert (scores < 0.01).all()
