"""Clusters split and merged by their scatter, as in Ward's method."""

import math
from typing import NamedTuple

import numpy as np

from seenbefore._utils.checks import Floats
from seenbefore._utils.compiler import compiled, inlined
from seenbefore.events.visits import Wholes
from seenbefore.segmentation.hmm import Labels, Sums, mean_and_scatter, pooled_variance

_LEAST_SCATTER = 1e-9


class _Spread(NamedTuple):
    """Of one cluster's pieces, by summary."""

    centre: Floats
    scatters: Floats


@inlined
def _widest(
    means: Floats, lengths: Floats, labels: Wholes, cluster: int, spread: _Spread
) -> tuple[float, int]:
    """Fill in a cluster's spread. Gives its greatest scatter, and the summary that has it."""
    (centre, scatters), total = spread, 0.0
    for summary in range(len(centre)):
        centre[summary] = scatters[summary] = 0.0
    for piece in range(len(labels)):
        if labels[piece] == cluster:
            own, length, total = means[piece], lengths[piece], total + lengths[piece]
            for summary in range(len(centre)):
                gap = own[summary] - centre[summary]
                centre[summary] += length / total * gap
                scatters[summary] += length * gap * (own[summary] - centre[summary])
    widest = 0
    for summary in range(len(centre)):
        widest = summary if scatters[summary] > scatters[widest] else widest
    return scatters[widest], widest


@compiled
def split(means: Floats, lengths: Floats, labels: Wholes, clusters: int, most: int) -> None:
    """Cut the widest cluster of pieces at its mean, until there are `most`."""
    scatters, spread = (
        np.zeros(max(clusters, most)),
        _Spread(np.empty(means.shape[1]), np.empty(means.shape[1])),
    )
    for cluster in range(clusters):
        scatters[cluster] = _widest(means, lengths, labels, cluster, spread)[0]
    for new in range(clusters, most):
        old = int(scatters.argmax())
        scatter, summary = _widest(means, lengths, labels, old, spread)
        if scatter < _LEAST_SCATTER:
            break
        for piece in range(len(labels)):
            if labels[piece] == old and means[piece, summary] > spread.centre[summary]:
                labels[piece] = new
        for cluster in (old, new):
            scatters[cluster] = _widest(means, lengths, labels, cluster, spread)[0]


@compiled
def distances(sums: Sums, weights: Floats, floors: Floats) -> Floats:
    """From each regime's mean to each earlier one's, squared and in units of the pooled variance."""
    regimes = len(sums.counts)
    found, means = np.zeros((regimes, regimes)), np.empty(regimes)
    for summary in range(len(weights)):
        precision = weights[summary] / pooled_variance(sums, summary, floors[summary])
        for regime in range(regimes):
            mean = means[regime] = mean_and_scatter(sums, regime, summary, floors[summary])[0]
            own = found[regime]
            for other in range(regime):
                own[other] += precision * (mean - means[other]) ** 2
    return found


@inlined
def _nearest(squares: Floats, sizes: Floats) -> tuple[int, int]:
    """The two regimes whose joining would add the least scatter."""
    least, pair = math.inf, (0, 1)
    for regime in range(len(squares)):
        for other in range(regime):
            cost = squares[regime, other] / (1 / sizes[regime] + 1 / sizes[other])
            if cost < least:
                least, pair = cost, (other, regime)
    return pair


@inlined
def _join(table: Floats, kept: int, retired: int) -> None:
    """Add one row to another, and move the later ones up."""
    for summary in range(table.shape[1]):
        table[kept, summary] += table[retired, summary]
    for regime in range(retired, len(table) - 1):
        for summary in range(table.shape[1]):
            table[regime, summary] = table[regime + 1, summary]


@compiled
def merge(sums: Sums, weights: Floats, floors: Floats, wanted: int) -> Labels:
    """Join regimes in place, until the first `wanted` hold all. Gives each one's new place."""
    places, sizes = np.empty(len(sums.counts), np.uint8), np.ones(len(sums.counts))
    for at in range(len(places)):
        places[at] = at
    for count in range(len(places), wanted, -1):
        held = Sums(sums.counts[:count], sums.values[:count], sums.squares[:count])
        for regime in range(count):
            sizes[regime] = max(held.counts[regime].max(), 1.0)
        kept, retired = _nearest(distances(held, weights, floors), sizes)
        for table in held:
            _join(table, kept, retired)
        for at in range(len(places)):
            places[at] = kept if places[at] == retired else places[at] - (places[at] > retired)
    return places
