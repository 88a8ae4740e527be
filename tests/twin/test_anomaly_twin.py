"""The compiled anomaly score against its slow twin."""

import numpy as np
import pytest

import seenbefore as sb
from twin import anomaly


def eventful(width, seed):
    """Shifts, spikes, a wild value and gaps, in channels that are smooth, skewed or counts."""
    random = np.random.default_rng(seed)
    rows = random.normal(size=(900, width))
    rows[:, 1::3] = np.exp(rows[:, 1::3])
    rows[:, 2::3] = rows[:, 2::3].cumsum(axis=0)
    rows[400:550, 0] += 12
    rows[random.integers(50, 900, 6), random.integers(0, width, 6)] *= 40
    rows[700, -1] = 1e9
    rows[random.random(rows.shape) < 0.02 * (seed % 2)] = np.nan
    return rows


@pytest.mark.parametrize("width", [1, 3, 11])
@pytest.mark.parametrize("seed", range(4))
def test_the_score_is_its_twins(width, seed):
    rows = eventful(width, seed)
    np.testing.assert_allclose(sb.Tracker().update_many(rows).anomaly, anomaly.scores(rows), atol=1e-6)
