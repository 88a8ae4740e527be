"""Small regimes beside large ones, short visits, and regimes that differ only in their noise."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from streams import noise, rate

import seenbefore as sb


def track(rows, **options):
    return sb.Tracker(**options).update_many(rows)


@pytest.mark.parametrize("timescale", [1, "auto"])
def test_quiet_levels_stay_apart_beside_noisy_ones(timescale):
    means, spreads = np.array([[0.3, 4, 18, 27], [0.05, 0.2, 1, 1.3]])

    def holds(seed):
        rng = np.random.default_rng(seed)
        labels = (rng.integers(1, 4, 80).cumsum() % 4).repeat(rng.integers(20, 120, 80))
        found = track(rng.normal(means[labels], spreads[labels]), timescale=timescale).hindsight
        return adjusted_rand_score(labels, found) > 0.9

    assert rate(holds, 20) >= 0.8


def test_a_pump_is_not_taken_for_off_beside_a_heater():
    def holds(seed):
        rng = np.random.default_rng(seed)
        labels = np.tile([0, 1, 2, 1, 2, 1], 8).repeat(
            rng.integers([2000, *[80] * 5], [5000, *[300] * 5], (8, 6)).ravel()
        )
        found = track(
            rng.normal(np.array([0, 90, 2100])[labels], np.array([0, 6, 20])[labels]).round()
        ).hindsight
        return np.isin(found[labels == 1], found[labels == 0][1000]).mean() < 0.1

    assert rate(holds, 10) >= 0.9


def test_ten_plain_visits_of_ten_rows_are_found():
    labels = np.repeat(np.arange(10) % 2, 10)

    def holds(seed):
        return adjusted_rand_score(labels, track(5 * labels + noise(100, seed=seed)).hindsight) > 0.8

    assert rate(holds, 40) >= 0.85


def test_a_fault_in_one_channel_is_never_merged_into_normal_running():
    """The fault is small beside the swings in power, which is the same in both."""

    def holds(seed):
        labels = np.tile([0, 1], 100).repeat(100)
        labels[6000:9000] *= 2
        means = np.array([[0, 0.1], [20, 2], [20, 3]])
        rows = means[labels] + np.array([[0.05, 0.02], [1, 0.2], [1, 0.2]])[labels] * noise(
            len(labels), 2, seed=seed
        )
        return adjusted_rand_score(labels[labels > 0], track(rows).hindsight[labels > 0]) > 0.8

    assert rate(holds, 10) >= 0.9


def test_turbulent_returns_are_not_called_calm():
    labels = np.repeat(np.arange(12) % 2, np.tile([700, 200], 6))

    def holds(seed):
        run = track(np.where(labels, 3.0, 1.0) * noise(len(labels), seed=seed))
        is_calm = run.regime[1800:] == np.bincount(run.regime[1800:]).argmax()
        return adjusted_rand_score(labels, run.hindsight) > 0.8 and np.mean(is_calm[labels[1800:] == 1]) < 0.3

    assert rate(holds) >= 0.8
