"""Which candidate to give: the one that the filter's scales agree with most."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled
from seenbefore.events.visits import Wholes
from seenbefore.segmentation import clustering, ward
from seenbefore.segmentation.clustering import Fit
from seenbefore.segmentation.hmm import Labels
from seenbefore.segmentation.scales import Blocks

_SAMPLED_ROWS = 2048
# Unasked, regimes need as much support as two scales that agree with them, or less if they are plain.
_LEAST_SUPPORT = 2.0
_WHITE = 0.9


class Candidate(NamedTuple):
    fit: Fit
    agreement: float
    is_real: bool
    gain: float


def _pairs(counts: Wholes) -> Floats:
    return np.asarray(counts * (counts - 1) / 2)


@compiled
def _contingency(own: Labels, regimes: int, theirs: Wholes, others: int) -> Wholes:
    """How many rows have each of our labels and each of theirs, which are by row and scale."""
    table = np.zeros((regimes, others), np.int64)
    for row in range(len(own)):
        for label in theirs[row]:
            table[own[row], label] += 1
    return table


class Panel:
    """The filter's labels at every scale, on a sample of the rows."""

    def __init__(self, scales: Sequence[Blocks], length: int) -> None:
        rows = np.random.default_rng(0).choice(length, min(length, _SAMPLED_ROWS), replace=False)
        labels = [np.unique(blocks.path.at(rows), return_inverse=True)[1] for blocks in scales]
        ends = np.cumsum([one.max() + 1 for one in labels])
        self._rows, self._firsts, self._count = rows, np.append(0, ends[:-1]), int(ends[-1])
        self._labels = np.column_stack(labels) + self._firsts  # No two scales share a number.
        self._together = np.add.reduceat(_pairs(np.bincount(self._labels.ravel())), self._firsts)

    def agreement(self, labels: Labels, size: int) -> float:
        """Hubert's Γ, summed over the scales: the correlation in which pairs of rows share a regime."""
        own = labels.take(self._rows // size, mode="clip")
        table = _contingency(own, int(own.max()) + 1, self._labels, self._count)
        both = np.add.reduceat(_pairs(table).sum(axis=0), self._firsts)
        together = _pairs(np.bincount(own)).sum()
        chance = together * self._together / (pairs := math.comb(len(own), 2))
        spreads = np.sqrt(chance * (pairs - together) * (pairs - self._together) / pairs)
        return float(((both - chance) / spreads.clip(1e-9)).sum())


def _gain(fit: Fit) -> float:
    """The nats saved over one regime, less the cost of the changes and the BIC's for the means."""
    (blocks, labels, sums, _), others = fit, fit.regimes - 1
    log_variances = clustering.gaussians(blocks, sums).log_variances - np.log1p(blocks.floors)[:, None]
    saved = -0.5 * blocks.weights @ (sums.counts.T * log_variances).sum(axis=1)
    visits = clustering.changes(labels) + 1
    of_changes = visits * (math.log(len(labels) / visits * others) + 1)
    return float(saved - of_changes - 0.5 * others * blocks.weights.sum() * math.log(len(labels)))


def _whiteness(fit: Fit) -> float:
    return float(np.average(clustering.whiteness(*fit[:3]), weights=fit.blocks.weights))


def _plainness(fit: Fit) -> float:
    """Pieces of a drift or of a cycle are far apart too, but what they leave is not noise."""
    squares = ward.distances(fit.sums, fit.blocks.weights, fit.blocks.floors)
    return _whiteness(fit) * math.log1p(squares[np.tri(fit.regimes, k=-1, dtype=bool)].min())


def _judged(fit: Fit, panel: Panel) -> Candidate:
    agreement, gain = panel.agreement(fit.labels, fit.blocks.size), _gain(fit)
    is_real = gain > 0 and (agreement > _LEAST_SUPPORT or agreement * (1 + _plainness(fit)) > _LEAST_SUPPORT)
    return Candidate(fit, agreement, is_real, gain)


def ranked(scales: Sequence[Blocks], panel: Panel, wanted: int | None) -> list[Candidate]:
    """Each scale's best, best first. One with too few blocks for the regimes that are wanted comes last."""

    def rank(one: Candidate) -> tuple[int, bool, float]:
        return one.fit.regimes if wanted else one.is_real, one.fit.is_stable, one.agreement

    found = []
    for blocks in scales:
        if own := [_judged(fit, panel) for fit in clustering.candidates(blocks, wanted)]:
            likeliest = max(own, key=lambda one: (one.fit.is_stable, one.gain))
            best = max(own, key=rank)
            # If single rows leave nothing but noise, the model is true, and the BIC can count the regimes.
            is_true = blocks.size == 1 and _whiteness(likeliest.fit) > _WHITE
            found.append(best._replace(fit=likeliest.fit) if is_true else best)
    return sorted(found, key=rank, reverse=True)
