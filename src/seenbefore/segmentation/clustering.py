"""One scale's candidates: the filter's regimes, merged a pair at a time by Ward's rule, and refitted."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore.segmentation import hmm, ward
from seenbefore.segmentation.hmm import Gaussians, Labels, Sums
from seenbefore.segmentation.scales import Blocks

# The numbers of regimes that are tried, beside the filter's own.
_TRIED = (*range(2, 9), 10, 12, 16)
MOST_REGIMES = 32
# The merging starts from the first number of clusters. Past the second, the filter's rarest regimes are one.
_FIRST_CLUSTERS, _MOST_CLUSTERS = 48, 64
# Clusters are made of pieces, whose means are steadier than single blocks are.
_LEAST_PIECES, _PIECES_A_VISIT, _BLOCKS_A_PIECE = 24, 2, 3
# Parts of a summary's variance that are added to each regime's: always, and where the summary drifts.
_LEAST_VARIANCE, _DRIFT_VARIANCE = 0.0003, 0.05
_REFITS = 2
# Neighbouring blocks are not independent, so a change costs this many times its log odds.
_STICKINESS = 2.0


class Fit(NamedTuple):
    blocks: Blocks
    labels: Labels
    sums: Sums
    is_stable: bool
    """Whether a refit keeps every regime. One made of the blocks around a change would be dropped."""

    @property
    def regimes(self) -> int:
        return len(self.sums.counts)


def changes(labels: Labels) -> int:
    return int(np.count_nonzero(labels[1:] != labels[:-1]))


def cost_of_change(labels: Labels) -> float:
    return _STICKINESS * math.log(len(labels) / (changes(labels) + 1) * max(int(labels.max()), 1))


def whiteness(blocks: Blocks, labels: Labels, sums: Sums) -> Floats:
    """Von Neumann's ratio for each summary's residuals: one for noise, and near zero for drift."""
    steps, errors = hmm.squared_steps_and_errors(blocks.values, labels, sums.values / sums.counts.clip(1))
    return np.asarray((steps / (2 * errors + 1e-9)).clip(max=1))


def gaussians(blocks: Blocks, sums: Sums) -> Gaussians:
    return hmm.gaussians(sums, blocks.weights, blocks.floors)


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
    ward.split(means, lengths.astype(float), labels, int(labels.max()) + 1, _FIRST_CLUSTERS)
    return labels.astype(np.uint8).repeat(lengths)


def _refitted(blocks: Blocks, labels: Labels, sums: Sums) -> Fit:
    """Segmental k-means. A step that would leave a regime empty is not taken."""
    for _ in range(_REFITS):
        path = hmm.viterbi(blocks.values, gaussians(blocks, sums), cost_of_change(labels))
        found = hmm.sums_of(blocks.values, path, len(sums.counts))
        if not found.counts.any(axis=1).all():
            return Fit(blocks, labels, sums, False)
        if np.array_equal(path, labels):
            break
        labels, sums = path, found
    return Fit(blocks, labels, sums, True)


def _merged(blocks: Blocks, labels: Labels, sums: Sums, count: int) -> tuple[Labels, Sums]:
    tables = np.array(sums)
    places = ward.merge(Sums(*tables), blocks.weights, blocks.floors, count)
    return places.take(labels), Sums(*tables[:, :count])


def candidates(blocks: Blocks, wanted: int | None) -> Iterator[Fit]:
    """Those with ever fewer regimes, or the one that has as nearly as it can the number that is wanted."""
    labels, own = _first_labels(blocks, wanted or 0), len(np.unique(blocks.path.regimes))
    sums = hmm.sums_of(blocks.values, labels, int(labels.max()) + 1)
    # A drift stays close to a line, so without a floor it could be cut into any number of narrow regimes.
    drift = (1 - whiteness(blocks, labels, sums)) ** 2
    blocks = blocks._replace(floors=_LEAST_VARIANCE + _DRIFT_VARIANCE * drift)
    tried = {*_TRIED, min(own, MOST_REGIMES), wanted}
    for count in filter(tried.__contains__, range(len(sums.counts), 1, -1)):
        _, labels, sums, _ = fit = _refitted(blocks, *_merged(blocks, labels, sums, count))
        if count <= (wanted or MOST_REGIMES):
            yield fit
            if wanted:
                return
