"""Without its economies, the density filter is the exact algorithm of `GaussianMPP`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from streams import noise, visiting

import seenbefore as sb
from seenbefore.mpp import GaussianMPP
from twin import density
from twin.posterior import Noise, Posterior, Regression

COVARIANCE = np.array([[1, 0.4], [0.4, 0.8]])
# A fresh candidate has a flat prior for its mean, which is the limit of this one.
BREADTH = 1e8


class ExactTwin(density.DensityTwin):
    def _as_wide_as_the_stream(self):
        """The exact algorithm's prior, which is given and Gaussian."""
        regression = Regression(2, order=0)
        regression.count = 1 / BREADTH
        return Posterior(regression, Noise(2, "full", COVARIANCE))


@pytest.mark.parametrize("switch_rate", [0.0, 0.05, 0.5])
def test_with_a_birth_at_each_row_and_no_pruning_the_twin_mixes_with_the_start_vector(
    monkeypatch, switch_rate
):
    for name, value in {
        "BIRTH_INTERVAL": 1,
        "CANDIDATES": np.inf,
        "FIRST_OUTLIER_RATE": 0,
        "RATE_NUDGE": 0,
    }.items():
        monkeypatch.setattr(density, name, value)
    twin = ExactTwin(2, remember=0, covariance=COVARIANCE, lags=0, switch_rate=switch_rate)
    for row in ([0, 0], [1, 1]):  # Nothing is scored until the channels have varied.
        twin.update(row)
    # Steps of this size leave it in doubt for some rows whether there was a switch.
    rows = visiting([0, 3, -1, 5], 10, width=2)
    exact = GaussianMPP(COVARIANCE, 0, BREADTH * COVARIANCE, mixing="start", switch_rate=switch_rate)
    assert_allclose(
        [twin.update(row) for row in rows], exact.update_many(rows).log_density, rtol=0, atol=1e-4
    )


def test_with_no_switches_the_tracker_is_the_static_algorithm_but_for_its_outliers():
    differences = []
    for seed in range(40):
        rows = noise(200, 2, seed=seed) @ np.linalg.cholesky(COVARIANCE).T
        found = sb.Tracker(covariance=COVARIANCE, lags=0, switch_rate=0.0).update_many(rows).log_density[2:]
        exact = GaussianMPP(COVARIANCE, 0, BREADTH * COVARIANCE, mixing="static").update_many(rows[2:])
        differences.append(np.abs(found - exact.log_density)[1:])
    assert np.mean(differences) < 0.005  # The outliers' first rate.
