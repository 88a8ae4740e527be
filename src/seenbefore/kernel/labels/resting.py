"""Most blocks of a long stream say nothing new, so a scale that knows its current regime well skips them.

A block is calm if it lies well within the regime, and nearer to it than to any other. One calm block in
eight is taken in full, and stands for the rest in what is learned.
"""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import regimes, visit_statistics
from seenbefore.kernel.labels.records import are_inside, bank_of, in_use, probability, summaries_of
from seenbefore.kernel.row import SAMPLING, is_sampled
from seenbefore.kernel.simd.beam import only
from seenbefore.kernel.simd.lanes import WIDTH, at_most, is_number, lanes, smallest, total, where
from seenbefore.kernel.simd.memory import Record, view
from seenbefore.kernel.simd.spans import vector_at

# A regime is well known after this many blocks, and surely the current one at this probability.
_MATURE, _SURE = 100.0, 0.98
# After a block that is not calm, this many are taken in full.
_WAKING_BLOCKS = 3
# Recent errors add up with this discount, which shows a shift too small for one block to show.
_DRIFT_KEEP = 0.8


@inlined
def _bound(freedom: float) -> float:
    """Three standard deviations, by Fisher's approximation to chi-squared."""
    return 0.5 * (3 + math.sqrt(max(2 * freedom - 1, 1))) ** 2


@inlined
def _nearest_gap(labels: Record, scale: Record) -> float:
    """The squared distance from the current regime to the nearest other."""
    banks, summaries, slot, nearest = in_use(scale), summaries_of(labels, scale), scale.visits.current, np.inf
    for index in range(1, len(banks)):
        squares = lanes(0.0)
        for at in range(len(summaries)):
            gap = lanes(view(summaries[at].means)[index].value) - summaries[at].expected
            squares += where(is_number(gap), at_most(gap * gap, 1e270) * summaries[at].precision, 0.0)
        squares = where(only(slot % WIDTH if index == bank_of(slot) else -1), np.inf, squares)
        nearest = min(nearest, smallest(where(lanes(banks[index].weight) > 0.0, squares, np.inf)))
    return nearest


@outlined
def _begin(labels: Record, scale: Record) -> None:
    """Note what the current regime expects."""
    summaries, levels, slot = summaries_of(labels, scale), view(scale.levels), scale.visits.current
    bank, lane, freedom = view(scale.banks)[bank_of(slot)], slot % WIDTH, 0.0
    for index in range(len(summaries)):
        summary, variance = summaries[index], summaries[index].variance
        if index < len(levels):
            own = view(bank.moments)[index]
            narrow = regimes.narrowing(levels[index], lanes(own.level_step[lane]), lanes(bank.count[lane]))
            variance = max(smallest(narrow) * variance, own.level_variance[lane])
        summary.expected, summary.drift = regimes.mean_of(summary, WIDTH + slot), 0.0
        summary.precision = summary.weight / variance if summary.weight else 0.0
        freedom += summary.weight
    scale.drift_bound = _bound(freedom) / (1 - _DRIFT_KEEP**2)
    scale.distance_bound = min(_bound(freedom), max(freedom - 1, 0.0) + _nearest_gap(labels, scale) / 4)


@inlined
def consider(labels: Record, scale: Record, is_tuned: bool) -> None:
    """After a block taken in full: may the next be skipped?"""
    slot = scale.visits.current
    is_sure = probability(scale) > _SURE and view(scale.banks)[bank_of(slot)].count[slot % WIDTH] > _MATURE
    # Short visits are dated badly from rest.
    is_sure &= scale.blocks > _MATURE * visit_statistics.changes(scale.visits)
    scale.awake = max(scale.awake - 1, 0)
    was_resting, scale.is_resting = scale.is_resting, is_sure and scale.awake == 0
    if scale.is_resting and (is_tuned or not was_resting):
        _begin(labels, scale)


@inlined
def importance(labels: Record, scale: Record) -> float:
    """How many blocks this one stands for. Zero if it is to be skipped."""
    if not scale.is_resting:
        return 1.0
    summaries, distance, drift = summaries_of(labels, scale), lanes(0.0), lanes(0.0)
    for first in range(0, len(summaries), WIDTH):
        eight = vector_at(summaries, first)
        error = eight.value - eight.expected
        counts = are_inside(summaries, first) & is_number(error)
        eight.drift = where(counts, _DRIFT_KEEP * eight.drift + error, eight.drift)
        distance += where(counts, eight.precision * error * error, 0.0)
        drift += where(counts, eight.precision * eight.drift * eight.drift, 0.0)
    if total(distance) > scale.distance_bound or total(drift) > scale.drift_bound:
        scale.is_resting, scale.awake = False, _WAKING_BLOCKS
        return 1.0
    return SAMPLING if is_sampled(scale.blocks) else 0.0
