"""Splitting and merging, against the scatter worked out from the blocks themselves."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seenbefore.segmentation import hmm, ward


def scatter(values, labels):
    return sum(
        ((values[labels == id] - values[labels == id].mean(axis=0)) ** 2).sum(axis=0) for id in set(labels)
    )


@given(st.integers(0, 999), st.integers(3, 7))
def test_each_merge_adds_the_least_scatter(seed, regimes):
    rng = np.random.default_rng(seed)
    labels = np.arange(40, dtype=np.uint8) % regimes
    values, weights = rng.normal(size=(40, 3)) + rng.normal(size=(regimes, 3))[labels], rng.random(3)
    sums = hmm.sums_of(values, labels, regimes)
    found = ward.merge(sums, weights, np.zeros(3), 2)[labels]
    while len(ids := sorted(set(labels))) > 2:
        joined = [np.where(labels == other, one, labels) for one, other in itertools.combinations(ids, 2)]
        units = weights / scatter(values, labels)
        labels = min(joined, key=lambda each, units=units: scatter(values, each) @ units)
    assert found.tolist() == np.unique(labels, return_inverse=True)[1].tolist()
    assert np.array(sums)[:, :2] == pytest.approx(np.array(hmm.sums_of(values, found, 2)))


def test_the_widest_cluster_is_cut_at_its_mean_until_none_varies():
    means, lengths = np.array([[0, 0], [0, 1], [9, 0], [9, 0], [20, 0.0]]), np.array([1, 1, 1, 1, 10.0])
    for most, expected in ((2, [0, 0, 0, 0, 1]), (3, [0, 0, 2, 2, 1]), (9, [0, 3, 2, 2, 1])):
        ward.split(means, lengths, labels := np.zeros(5, np.int64), 1, most)
        assert labels.tolist() == expected
