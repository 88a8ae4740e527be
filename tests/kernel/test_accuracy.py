"""A quick gate on simulated streams. Each bound is on a mean over seeds, with slack for other seeds."""

from functools import cache

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import seenbefore as sb
from seenbefore.simulate import recurring

SEEDS = range(16)
OPENING_ROWS = 50

STREAMS = {
    "one channel": {"channels": 1, "duration": 50},
    "short visits": {"channels": 2, "duration": 20},
    "close regimes": {"channels": 2, "duration": 100, "separation": 2.0},
    "eight channels": {"channels": 8, "duration": 200},
}


@cache
def scores(name):
    """Means over the seeds. Regret is the nats a row lost against the true model."""
    found = []
    for seed in SEEDS:
        stream = recurring(5000, seed=seed, **STREAMS[name])
        run, forgetful = (
            sb.Tracker(**options).update_many(stream.values) for options in ({}, {"remember": 0})
        )
        regrets = [(stream.log_density - each.log_density)[OPENING_ROWS:].mean() for each in (run, forgetful)]
        agreements = [adjusted_rand_score(stream.labels, labels) for labels in (run.hindsight, run.regime)]
        found.append(regrets + agreements)
    return dict(zip(["regret", "forgetful regret", "hindsight", "live"], np.mean(found, axis=0), strict=True))


@pytest.mark.parametrize(
    ("name", "most", "most_without_memory"),
    [
        ("one channel", 0.15, 0.22),
        ("short visits", 0.295, 0.65),
        ("close regimes", 0.1, 0.185),
        ("eight channels", 0.15, 0.44),
    ],
)
def test_regret(name, most, most_without_memory):
    assert 0 < scores(name)["regret"] < most
    assert scores(name)["regret"] < scores(name)["forgetful regret"] < most_without_memory


@pytest.mark.parametrize(
    ("name", "least_in_hindsight", "least_live"),
    [
        ("one channel", 0.99, 0.92),
        ("short visits", 0.99, 0.85),
        ("close regimes", 0.98, 0.93),
        ("eight channels", 0.99, 0.97),
    ],
)
def test_adjusted_rand_index(name, least_in_hindsight, least_live):
    assert scores(name)["hindsight"] > least_in_hindsight
    assert scores(name)["live"] > least_live
