"""One scale's candidates: the filter's regimes, merged a pair at a time by Ward's rule, and refitted."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.events.visits import Wholes
from seenbefore.segmentation import hmm
from seenbefore.segmentation.hmm import Gaussians, Labels, Moments
from seenbefore.segmentation.scales import Blocks

# The numbers of regimes that are tried, beside the filter's own.
_TRIED = (*range(2, 9), 10, 12, 16)
MOST_REGIMES = 32
# The merging starts from the first number of clusters. Past the second, the filter's rarest regimes are one.
_FIRST_CLUSTERS, _MOST_CLUSTERS = 48, 64
# Clusters are made of pieces, whose means are steadier than single blocks are.
_LEAST_PIECES, _PIECES_A_VISIT, _BLOCKS_A_PIECE = 24, 2, 3
# A regime's variance counts this many blocks of the pooled one.
_POOLED_BLOCKS = 10.0
# Parts of a summary's variance that are added to each regime's: always, and where the summary drifts.
_LEAST_VARIANCE, _DRIFT_VARIANCE = 0.0003, 0.05
_REFITS = 2
# Neighbouring blocks are not independent, so a change costs this many times its log odds.
_STICKINESS = 2.0


class Fit(NamedTuple):
    blocks: Blocks
    labels: Labels
    moments: Moments
    is_stable: bool
    """Whether a refit keeps every regime. One made of the blocks around a change would be dropped."""

    @property
    def regimes(self) -> int:
        return len(self.moments.counts)


def changes(labels: Labels) -> int:
    return int(np.count_nonzero(labels[1:] != labels[:-1]))


def cost_of_change(labels: Labels) -> float:
    return _STICKINESS * math.log(len(labels) / (changes(labels) + 1) * max(int(labels.max()), 1))


def moments_of(blocks: Blocks, labels: Labels) -> Moments:
    return hmm.moments(blocks.values, labels, int(labels.max()) + 1)


def whiteness(blocks: Blocks, labels: Labels, moments: Moments) -> Floats:
    """Von Neumann's ratio for each summary's residuals: one for noise, and near zero for drift."""
    steps, errors = hmm.squared_steps_and_errors(blocks.values, labels, moments.sums / moments.counts.clip(1))
    return np.asarray((steps / (2 * errors + 1e-9)).clip(max=1))


def _means_and_scatters(blocks: Blocks, moments: Moments) -> tuple[Floats, Floats]:
    means = moments.sums / moments.counts.clip(1)
    return means, moments.squares - means * moments.sums + blocks.floors * moments.counts


def gaussians(blocks: Blocks, moments: Moments) -> Gaussians:
    means, scatters = _means_and_scatters(blocks, moments)
    pooled = scatters.sum(axis=0) / moments.counts.sum(axis=0)
    variances = ((scatters + _POOLED_BLOCKS * pooled) / (moments.counts + _POOLED_BLOCKS)).T.copy()
    return Gaussians(blocks.weights, means.T.copy(), 1 / variances, np.log(variances))


def distances(blocks: Blocks, moments: Moments) -> Floats:
    """Between each two regimes' means, squared and in units of the pooled variance. Infinite to itself."""
    means, scatters = _means_and_scatters(blocks, moments)
    points = means * np.sqrt(blocks.weights * moments.counts.sum(axis=0) / scatters.sum(axis=0))
    products = points @ points.T
    found = (products.diagonal() + products.diagonal()[:, None] - 2 * products).clip(min=0)
    np.fill_diagonal(found, np.inf)
    return np.asarray(found)


def _first_labels(blocks: Blocks, wanted: int) -> Labels:
    """The filter may have missed changes or joined regimes, so its visits are cut, and its regimes split."""
    places = np.arange(len(blocks.values))
    labels = blocks.path.at(places * blocks.size + blocks.size // 2)
    pieces = max(_LEAST_PIECES, _PIECES_A_VISIT * len(blocks.path.starts), 2 * wanted)
    pieces = min(pieces, len(places) // _BLOCKS_A_PIECE)
    starts = np.flatnonzero(np.diff(labels, prepend=0.5) != 0)
    starts = np.union1d(starts, np.arange(pieces) * len(places) // pieces)
    lengths = np.diff(starts, append=len(places))
    means = np.add.reduceat(np.nan_to_num(blocks.values), starts) / lengths[:, None] * np.sqrt(blocks.weights)
    labels = np.unique(labels[starts], return_inverse=True)[1]
    ranks = np.argsort(np.argsort(-np.bincount(labels, lengths), kind="stable"))
    labels = ranks.clip(max=_MOST_CLUSTERS - 1)[labels]

    def split(cluster: int) -> tuple[float, Wholes]:
        """The scatter of its pieces in the summary where that is greatest, and the pieces above the mean."""
        own = np.flatnonzero(labels == cluster)
        errors = means[own] - lengths[own] @ means[own] / lengths[own].sum()
        scatters = lengths[own] @ errors**2
        return float(scatters.max()), own[errors[:, scatters.argmax()] > 0]

    splits = [split(cluster) for cluster in range(labels.max() + 1)]
    while len(splits) < _FIRST_CLUSTERS:
        widest = max(range(len(splits)), key=lambda cluster: splits[cluster][0])
        if splits[widest][0] < 1e-9:
            break
        labels[splits[widest][1]] = len(splits)
        splits[widest] = split(widest)
        splits.append(split(len(splits)))
    return labels.astype(np.uint8).repeat(lengths)


def _refitted(blocks: Blocks, labels: Labels, moments: Moments) -> Fit:
    """Segmental k-means. A step that would leave a regime empty is not taken."""
    for _ in range(_REFITS):
        path = hmm.viterbi(blocks.values, gaussians(blocks, moments), cost_of_change(labels))
        found = hmm.moments(blocks.values, path, len(moments.counts))
        if not found.counts.any(axis=1).all():
            return Fit(blocks, labels, moments, False)
        if np.array_equal(path, labels):
            break
        labels, moments = path, found
    return Fit(blocks, labels, moments, True)


def _merged(blocks: Blocks, labels: Labels, moments: Moments) -> tuple[Labels, Moments]:
    sizes = np.maximum(moments.counts.max(axis=1), 1)
    costs = distances(blocks, moments) / (1 / sizes + 1 / sizes[:, None])
    kept, retired = sorted(divmod(int(costs.argmin()), len(sizes)))
    places = np.insert(np.arange(len(sizes) - 1, dtype=np.uint8), retired, kept)
    found = np.array(moments)
    found[:, kept] += found[:, retired]
    return places[labels], Moments(*np.delete(found, retired, axis=1))


def candidates(blocks: Blocks, wanted: int | None) -> Iterator[Fit]:
    """Those with ever fewer regimes, or the one that has as nearly as it can the number that is wanted."""
    labels, own = _first_labels(blocks, wanted or 0), len(np.unique(blocks.path.regimes))
    moments = moments_of(blocks, labels)
    # A drift stays close to a line, so without a floor it could be cut into any number of narrow regimes.
    drift = (1 - whiteness(blocks, labels, moments)) ** 2
    blocks = blocks._replace(floors=_LEAST_VARIANCE + _DRIFT_VARIANCE * drift)
    tried = {*_TRIED, min(own, MOST_REGIMES), wanted}
    for count in range(len(moments.counts), 1, -1):
        if count in tried:
            fit = _refitted(blocks, labels, moments)
            labels, moments = fit.labels, fit.moments
            if count <= (wanted or MOST_REGIMES):
                yield fit
                if wanted:
                    return
        labels, moments = _merged(blocks, labels, moments)
