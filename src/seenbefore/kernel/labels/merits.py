"""How well a scale's regimes have predicted its blocks, beside rivals that know of no regimes."""

import math

import numpy as np

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.labels import regimes
from seenbefore.kernel.labels.records import summaries_of
from seenbefore.kernel.labels.regimes import DEGREES
from seenbefore.kernel.labels.summaries import LEVEL
from seenbefore.kernel.simd.beam import only
from seenbefore.kernel.simd.elementary import empty_product, log_product, power_of_two, times_moderate
from seenbefore.kernel.simd.lanes import WIDTH, at_least, at_most, lane_numbers, lanes, smallest, store, where
from seenbefore.kernel.simd.memory import Record, view

# A summary's guesses are moving averages whose rates halve from lane to lane, so the first is the last
# value. Then come the median and the mean of all, and the leading regime's mean.
_MEDIAN, _MEAN, _REGIMES = 5, 6, 7
_FARTHEST = 1e4


@outlined
def compare(labels: Record, scale: Record, importance: float) -> None:
    """Add the block's loss under the leading regime and under each rival, before any has learned it."""
    summaries, merits, tails, factors = summaries_of(labels, scale), scale.merits, empty_product(), 0
    for index in range(len(summaries)):
        summary = summaries[index]
        if summary.weight and summary.value == summary.value:
            mean = regimes.mean_of(summary, scale.leader)
            guesses = where(lane_numbers() < _MEDIAN, lanes(summary.guesses), summary.centre)
            if summary.kind == LEVEL:
                sample = view(labels.reservoir.samples)[index]
                middles = sample.ordered[sample.count // 2] + sample.ordered[max(sample.count - 1, 0) // 2]
                guesses = where(only(_MEDIAN), 0.5 * middles, guesses)
            error = summary.value - where(only(_REGIMES), mean if mean == mean else summary.centre, guesses)
            squares = at_most(error * error * (1 / (DEGREES * summary.variance)), _FARTHEST)
            factors += 1
            tails = times_moderate(tails, 1.0 + summary.weight * squares, factors)
    store(merits.losses, lanes(merits.losses) + importance * 0.5 * (DEGREES + 1) * log_product(tails))


@inlined
def note_change(labels: Record, scale: Record) -> None:
    """Add the logarithm of the squared distance between the two regimes."""
    summaries, squares = summaries_of(labels, scale), 1.0
    for index in range(len(summaries)):
        summary = summaries[index]
        gap = regimes.mean_of(summary, WIDTH + scale.visits.current) - summary.before
        if summary.weight and gap == gap:
            squares += summary.weight * min(gap * gap / summary.variance, _FARTHEST)
    scale.merits.contrast += math.log(squares)
    scale.merits.changes += 1


@inlined
def guess(labels: Record, scale: Record) -> None:
    """Let the rivals learn the block, whether or not it was skipped."""
    summaries = summaries_of(labels, scale)
    rates = at_least(power_of_two(0.0 - lane_numbers()), 1 / (scale.blocks + 1))
    for index in range(len(summaries)):
        summary = summaries[index]
        if summary.value == summary.value:
            guesses = lanes(summary.guesses)
            store(
                summary.guesses,
                guesses + (rates if summary.count > 1 else lanes(1.0)) * (summary.clipped - guesses),
            )


@inlined
def losses(scale: Record) -> tuple[float, float, float]:
    """Those of the regimes, of the better constant, and of the best rival of all."""
    found = scale.merits.losses
    best = smallest(where(only(_REGIMES), np.inf, lanes(found)))
    return found[_REGIMES], min(found[_MEAN], found[_MEDIAN]), best
