"""The compiled recursions, against sums and maxima over every path."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import matthews_corrcoef
from streams import noise, visiting

import seenbefore as sb
from seenbefore.events.visits import Path
from seenbefore.segmentation import choice, hmm
from seenbefore.segmentation.scales import Blocks, scales_for


@given(st.integers(0, 999), st.integers(1, 6), st.integers(2, 3), st.floats(0, 5))
def test_against_every_path(seed, length, regimes, cost):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((length, 2)) < 0.2, np.nan, rng.uniform(-1, 1, (length, 2)))
    weights, means, variances = (
        rng.random(2),
        rng.uniform(-1, 1, (2, regimes)),
        rng.uniform(0.2, 2, (2, regimes)),
    )
    gaussians = hmm.Gaussians(weights, means, 1 / variances, np.log(variances))
    logs = np.nansum(weights[:, None] * norm.logpdf(values[..., None], means, variances**0.5), axis=1)
    logs = (logs - logs.max(axis=1, keepdims=True)).clip(-hmm.MOST_EVIDENCE)

    def score(path):
        return logs[np.arange(length), path].sum() - cost * np.count_nonzero(np.diff(path))

    paths = np.array(list(itertools.product(range(regimes), repeat=length)))
    scores = np.array(list(map(score, paths)))
    smoothed = np.einsum("p,pbr->br", np.exp(scores), np.eye(regimes)[paths]) / np.exp(scores).sum()
    assert hmm.evidence(values, gaussians) == pytest.approx(logs.T)
    assert score(hmm.viterbi(values, gaussians, cost).astype(int)) == pytest.approx(scores.max())
    assert hmm.forward_backward(np.exp(logs), cost) == pytest.approx(smoothed)


def test_agreement_is_the_correlation_of_pairs_summed_over_scales():
    paths = [Path(np.array([0, 20, 45]), np.array([3, -7, 3])), Path(np.array([0, 9, 30]), np.arange(3))]
    panel = choice.Panel([Blocks(1, None, None, path, None) for path in paths], 60)
    labels, pairs = np.repeat([0, 1, 2], [4, 7, 4]).astype(np.uint8), np.triu_indices(60, 1)

    def together(labels):
        return (labels[:, None] == labels)[pairs]

    expected = [
        matthews_corrcoef(together(labels.repeat(4)), together(one.at(np.arange(60)))) for one in paths
    ]
    assert panel.agreement(labels, 4) == pytest.approx(sum(expected))


def test_the_blocks_are_those_that_the_tracker_saw():
    rows = visiting([0, 5] * 20, 50) + noise(2000, 1, seed=9)
    for blocks in scales_for(rows, "auto")[1:]:
        tracker, levels = sb.Tracker(timescale=blocks.size), []
        for start in range(0, len(blocks.values) * blocks.size, blocks.size):
            tracker.update_many(rows[start : start + blocks.size])
            levels.append(tracker.stream.state["labels.summaries.value"][0])
        assert blocks.values[:, 0] == pytest.approx((levels - np.mean(levels)) / np.std(levels))
